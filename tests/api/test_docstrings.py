"""Every public name is easy to find and is documented, and every example runs."""

import doctest
import inspect
import json
import pydoc
import re
import shutil
import subprocess
import sys
import typing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sketch import grid, osm_xml
from stand_in import Reply, StandIn

import procab
from procab.api import downloading


def members_of(found):
    """Collect what a class defines. `Model` has most of its methods from its bases."""
    classes = found.__mro__[:-1] if found is procab.Model else [found] * inspect.isclass(found)
    return {name: value for each in classes for name, value in vars(each).items()}


def public_objects():
    """Yield each public function and class, and each public method and property of the classes."""
    for module in (
        procab,
        procab.games,
        procab.influence,
        procab.lqr,
        procab.mdp,
        procab.floorplan,
    ):
        for name in module.__all__:
            found = getattr(module, name)
            if inspect.isfunction(found) or inspect.isclass(found):
                yield f"{module.__name__}.{name}", found
            for member, value in members_of(found).items():
                is_code = inspect.isroutine(value) or isinstance(value, property)
                is_field = member in inspect.get_annotations(found)
                if is_code and not is_field and not member.startswith("_"):
                    yield f"{module.__name__}.{name}.{member}", getattr(found, member)


PUBLIC = dict(public_objects())
FUNCTIONS = [name for name, found in PUBLIC.items() if inspect.isroutine(found)]
CLASSES = [
    name
    for name, found in PUBLIC.items()
    if inspect.isclass(found) and not issubclass(found, BaseException)
]


def type_hints(name):
    found = getattr(PUBLIC[name], "fget", PUBLIC[name])
    # `procab.mdp` comes before the package that has the stand-in for pandas.
    return typing.get_type_hints(found, localns={"pd": pd} if ".mdp." in name else None)


def section(docstring, title):
    found = re.search(rf"^{title}:\n((?:    .*\n?|\n)*)", docstring, re.MULTILINE)
    return found[1] if found else ""


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_documents_its_parameters_result_and_errors(name):
    docstring, signature = inspect.getdoc(PUBLIC[name]), inspect.signature(PUBLIC[name])
    documented = re.findall(r"^    (\w+):", section(docstring, "Args"), re.MULTILINE)
    assert documented == [parameter for parameter in signature.parameters if parameter != "self"]
    assert bool(section(docstring, "Returns")) == (signature.return_annotation is not None)
    errors = re.findall(r"^    (?:procab\.)?(\w+):", section(docstring, "Raises"), re.MULTILINE)
    assert all(hasattr(procab, error) or hasattr(procab.mdp, error) for error in errors)
    assert errors or not {"traces", "queries", "path"} & set(documented)


@pytest.mark.parametrize("name", FUNCTIONS + CLASSES)
def test_there_is_an_example(name):
    assert ">>>" in section(inspect.getdoc(PUBLIC[name]), "Examples")


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_returned_type_of_ours_can_be_imported(name):
    annotation = type_hints(name).get("return")
    if getattr(annotation, "__module__", "").startswith("procab"):
        assert annotation in PUBLIC.values()


def test_every_annotation_can_be_evaluated():
    hints = {name: type_hints(name) for name in PUBLIC}
    assert pd.DataFrame in typing.get_args(hints["procab.Model.predict_route"]["zones"])


@pytest.fixture
def services(monkeypatch):
    """A stand-in on loopback takes the place of the public servers."""
    porto = {"display_name": "Porto", "boundingbox": ["41.13", "41.19", "-8.69", "-8.55"]}
    with StandIn() as server:
        server.replies += [Reply(json.dumps([porto]).encode()), Reply(osm_xml(grid(3, 3)).encode())]
        monkeypatch.setattr(downloading, "NOMINATIM_URL", f"{server.url}/search")
        monkeypatch.setattr(downloading, "OVERPASS_URL", f"{server.url}/api/interpreter")
        monkeypatch.setenv("no_proxy", "*")
        yield


@pytest.mark.usefixtures("services")
@pytest.mark.parametrize(
    "name", ["procab", *(name for name in PUBLIC if ">>>" in (PUBLIC[name].__doc__ or ""))]
)
def test_the_example_runs(name, model, sample, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(sample, "data")
    names = {"procab": procab, "model": model, "pd": pd, "np": np, "Path": Path}
    if "floorplan" in name or name in ("procab.plot_walks", "procab.plot_robot_path"):
        names["walking"] = request.getfixturevalue("walking")
        shutil.copytree(request.getfixturevalue("office"), "office")
    docstring = inspect.getdoc(PUBLIC.get(name, procab))
    if "logit." in docstring:
        names["logit"] = request.getfixturevalue("logit")
    example = doctest.DocTestParser().get_doctest(docstring, names, name, None, 0)
    report = []
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
    assert not runner.run(example, out=report.append).failed, "".join(report)


def test_dir_shows_the_api_before_anything_heavy_is_loaded():
    script = "import procab, sys; print(*dir(procab), 'numpy' in sys.modules)"
    done = subprocess.run([sys.executable, "-P", "-c", script], capture_output=True, check=True)
    *names, is_loaded = done.stdout.decode().split()
    assert {"fit", "load", "Model", "Tracker", "__version__"} <= set(names)
    assert is_loaded == "False"


def test_help_shows_the_api():
    text = pydoc.render_doc(procab, renderer=pydoc.plaintext)
    for expected in ("fit(traces", "load(path", "class Model", procab.__version__):
        assert expected in text
