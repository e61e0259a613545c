"""The errors and warnings that users see."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Our context managers are entered and left through contextlib.
OWN_MODULES = ("procab", "contextlib")

_is_muted = ContextVar("is_muted", default=False)


class ProcabError(Exception):
    """The base class of procab's errors. The message gives the cause and the remedy."""


class InputError(ProcabError):
    """A log, map, table or model file cannot be read, or holds nothing usable."""


class ArgumentError(ProcabError, ValueError):
    """An argument has a value that is not allowed, or conflicts with another argument."""


class FitError(ProcabError):
    """The input is readable, but no model or estimate can be computed from it."""


class OutputError(ProcabError):
    """A file cannot be written. An older file of that name is left as it was."""


class ServiceError(ProcabError):
    """A Dask cluster or an OpenStreetMap service does not answer, or refuses the request."""


class MissingLibraryError(ProcabError, ImportError):
    """An optional library is needed and is not installed."""


class ProcabWarning(UserWarning):
    """The base class of procab's warnings."""


class AssumptionWarning(ProcabWarning):
    """The input left something open, such as its time zone, and procab had to assume it."""


class DroppedDataWarning(ProcabWarning):
    """A part of the input that may matter was not used."""


# Tracebacks then show the names by which users import these.
for _kind in (ProcabError, ProcabWarning):
    for _public in (_kind, *_kind.__subclasses__()):
        _public.__module__ = "procab"


def warn(message: str, category: type[ProcabWarning]) -> None:
    """Issue a warning that points at the first caller outside procab."""
    if _is_muted.get():
        return
    frame = inspect.currentframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in OWN_MODULES:
        frame = frame.f_back
        level += 1
    warnings.warn(message, category, stacklevel=level)


@contextmanager
def muted_warnings() -> Iterator[None]:
    """Issue none of procab's warnings on this thread. Python's own filters hold for all threads."""
    token = _is_muted.set(True)
    try:
        yield
    finally:
        _is_muted.reset(token)
