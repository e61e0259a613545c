"""The manual's examples, run as they are written."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import geopandas as gpd
import pytest
import shapely

import procab

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
NEED_OUTSIDE_DATA = {"walkthrough.md"}
# The simulated town stands in for the reader's own files.
STAND_INS = {
    "city.osm.pbf": "map.osm.pbf",
    "logs/train.csv": "train.csv",
    "other-logs/test.csv": "test.csv",
    "next-week/under-way.csv": "under-way.csv",
    **{name: name for name in ("test.csv", "queries.csv", "under-way.csv")},
}


def pipelines_of(page):
    """Those that begin with procab, each as the words of its commands. None downloads or serves."""
    script = "".join(re.findall(r"```sh\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
    lines = script.replace("\\\n", "").replace("|\n", "|").splitlines()
    return [
        [shlex.split(command, comments=True) for command in line.split(" |")]
        for line in lines
        if line.startswith("procab ") and not line.startswith(("procab download", "procab serve"))
    ]


@pytest.fixture
def folder(sample, model_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(sample, "data")
    shutil.copy(model_file, "city.procab")
    shutil.copy(f"{model_file}.private", "city.procab.private")
    for name, original in STAND_INS.items():
        Path(name).parent.mkdir(exist_ok=True)
        shutil.copy(sample / original, name)
    squares = shapely.buffer(shapely.points([(-40.005, 36), (-39.995, 36)]), 0.002, quad_segs=1)
    zones = gpd.GeoDataFrame({"name": ["depot", "airport"]}, geometry=squares, crs="EPSG:4326")
    zones.to_file("zones.geojson")
    Path("districts.csv").write_text("id,lat,lon\n1,36,-40.008\n2,36,-39.992\n")


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize(
    "page",
    [page for page in sorted(PAGES) if pipelines_of(page) and page.name not in NEED_OUTSIDE_DATA],
    ids=lambda page: page.name,
)
def test_the_commands_run(run, page):
    if page.name == "modelling.md":
        runpy.run_path(str(ROOT / "examples/toll_road.py"))["write_files"](Path())
    for pipeline in pipelines_of(page):
        piped = None
        for program, *words in pipeline:
            assert program == "procab"
            if "<" in words:
                *words, _, source = words
                piped = Path(source).read_bytes()
            piped = run(*words, stdin=piped).stdout_bytes
        named = [words[i + 1] for i, word in enumerate(words) if word in ("-o", "--plot")]
        if words[0] == "update":
            named.append(words[1])  # It replaces its model.
        # The town's drivers keep no rule, so a search for one rightly finds nothing.
        is_search = words[0] == "rules" and "--rule" not in words
        assert bool(piped or named) != is_search
        assert all(Path(name).exists() for name in named)


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize(("name", "printed"), [("python", "radius_m"), ("fleets", "usual_from")])
def test_the_python_examples_run(capsys, name, printed):
    page = (ROOT / f"docs/{name}.md").read_text("utf-8")
    exec("".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    assert printed in capsys.readouterr().out


def test_the_modellers_python_example_finds_the_true_value_of_time(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples/toll_road.py"))["write_files"](tmp_path)
    page = (ROOT / "docs/modelling.md").read_text("utf-8")
    exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0], names := {})
    ratio = names["full"].ratios("60*minutes/toll").iloc[0]
    assert 14 < ratio.low < 15 < ratio.high < 16


def test_the_reference_lists_every_public_name():
    page = (ROOT / "docs/reference.md").read_text("utf-8")
    assert {*re.findall(r":: procab\.(\w+)", page), "__version__"} == set(procab.__all__)


def test_every_file_that_the_architecture_names_exists():
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    named = re.findall(r"`([\w/]+(?:/|\.(?:py[ix]?|pxd|md|toml|yml)))`", page)
    assert len(named) > 50
    for name in named:
        assert (ROOT / name).exists() or any((ROOT / "procab").rglob(name)), name


def test_every_link_leads_to_a_page_and_a_heading():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
                anchors = [
                    re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings
                ]
                assert anchor in anchors, f"{page.name}: {path}#{anchor}"
