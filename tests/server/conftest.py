from contextlib import ExitStack

import pytest
from serving import TOKEN

import procab


@pytest.fixture(scope="session")
def server(model_file):
    """A local server of the town's model."""
    with procab.serve(model_file, port=0) as running:
        yield running


@pytest.fixture(scope="session")
def public(model_file):
    """A server on loopback that treats callers without the token as outsiders."""
    with procab.serve(model_file, port=0, token=TOKEN) as running:
        yield running


@pytest.fixture
def start():
    """Start servers on free ports. They are closed after the test."""
    with ExitStack() as stack:
        yield lambda model, **options: stack.enter_context(procab.serve(model, port=0, **options))
