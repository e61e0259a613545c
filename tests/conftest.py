import json
import uuid
from pathlib import Path

import pytest
from click.testing import CliRunner
from sketch import along, grid, log, way, write_map
from small_fleet import fit_small_fleet

import procab
from procab.cli import main


def pytest_make_parametrize_id(val, argname):
    """Keep bytes out of ids. An archive's hold the time, and all workers must find the same ids."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(autouse=True)
def cache_folder(tmp_path_factory, monkeypatch):
    """Each test has a cache of its own, and none touches the user's."""
    folder = tmp_path_factory.getbasetemp() / f"cache-{uuid.uuid4()}"
    monkeypatch.setenv("PROCAB_CACHE", str(folder))
    return folder


@pytest.fixture(scope="session")
def sample():
    """The simulated town that ships with the project."""
    return Path(__file__).parents[1] / "data"


@pytest.fixture(scope="session")
def model(sample):
    return procab.fit(sample / "train.csv", sample / "map.osm.pbf")


@pytest.fixture(scope="session")
def logit(sample):
    files = sample / "train.csv", sample / "map.osm.pbf"
    return procab.fit(*files, features="time,turns", offsets=False, fixed={"u-turn": 20})


@pytest.fixture(scope="session")
def model_file(model, tmp_path_factory):
    model.save(path := tmp_path_factory.mktemp("model") / "town.procab")
    return path


@pytest.fixture(scope="session")
def lively(tmp_path_factory):
    """A simulated town with planted effects, and as `town.procab` the model fitted with them."""
    folder = tmp_path_factory.mktemp("lively")
    procab.simulate_town(folder, blocks=16, vehicles=6, trips=3000, seed=1, effects=True)
    logs, incidents = (folder / "train.csv", folder / "map.osm.pbf"), folder / "incidents.csv"
    with pytest.MonkeyPatch.context() as patch:
        # Simulated drivers choose by the costs alone, so reranking gains too little to be kept.
        patch.setattr("procab.learn.reranking.MIN_GAIN", 0)
        procab.fit(*logs, context="Weather", incidents=incidents).save(folder / "town.procab")
    return folder


@pytest.fixture
def run():
    """Run the command in this process. The result gains `features`, its parsed lines."""

    def invoke(*arguments, stdin=None, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), stdin, catch_exceptions=False)
        assert result.exit_code == status, result.stderr
        if result.stdout_bytes.startswith(b'{"type":"Feature",'):
            result.features = [json.loads(line) for line in result.stdout.splitlines()]
        return result

    return invoke


@pytest.fixture(scope="session")
def office(tmp_path_factory):
    """The folder of the made-up office."""
    folder = tmp_path_factory.mktemp("office")
    procab.floorplan.simulate_office(folder, tracks=50)
    return folder


@pytest.fixture(scope="session")
def walking(office):
    return procab.floorplan.fit(office / "train.csv", office / "office.yaml")


@pytest.fixture
def read(tmp_path):
    """Segment a file with these contents."""

    def read_content(content, name="log.csv", ledger=None, **reading):
        (path := tmp_path / name).write_bytes(content.encode() if type(content) is str else content)
        return procab.segment(path, reading=procab.Reading(**reading), ledger=ledger)

    return read_content


@pytest.fixture(scope="session")
def markup():
    """A name that a careless page would run, and a careless plot would set as mathematics."""
    return "</script><img src=x onerror=alert(1)>$\\x$"


@pytest.fixture(scope="session")
def flawed(markup, tmp_path_factory):
    """A model of three vehicles, whose map lacks a bridge and has a street the wrong way round.

    One vehicle alone drives home along a lane, against another one-way street and over a field.
    """
    ways = [
        *grid(5, 3),
        way((800, 200), (1000, 200), (1400, 200), name=markup),
        way((1600, 200), (1800, 200), (2400, 200), name="Far Bank"),
        way((1800, 200), (1800, 400)),
        way((0, 0), (0, -300), name="Back Street", oneway="-1"),
        way((0, -300), (0, -900), name="South Road"),
        way((800, 400), (800, 700), name="Own Way", oneway="-1"),
        way((800, 700), (800, 1100), name="Own Lane"),
        way((800, 1300), (800, 1900), name="Own Drive"),
    ]
    shared = [[(0, 200), (2300, 200)], [(700, 0), (0, 0), (0, -800)]]
    drives = [(vehicle, corners) for vehicle in ("ann", "bob", "cyd") for corners in shared]
    drives += [("bob", [(100, 400), (800, 400), (800, 1800)])] * 4
    logs = [
        log(along(*corners, step=60), every=6, vehicle=f"car-of-{vehicle}", trip=f"trip-{number}")
        for number, (vehicle, corners) in enumerate(drives)
    ]
    return procab.fit(logs, write_map(tmp_path_factory.mktemp("flawed"), ways))


@pytest.fixture(scope="session")
def released_models():
    """The folder that holds a model file of every released format."""
    return Path(__file__).with_name("models")


@pytest.fixture(scope="session")
def small_fleet(tmp_path_factory):
    """The folder with the models of four vans and a car."""
    return fit_small_fleet(tmp_path_factory.mktemp("small-fleet"))
