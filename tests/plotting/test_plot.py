import shlex
import subprocess
import sys
from xml.etree import ElementTree

import pandas as pd
import pytest
from sketch import along, latlon, log

import procab
from procab._util import ArgumentError
from procab.cli import plotting


def words_of(path):
    return ["".join(text.itertext()) for text in ElementTree.parse(path).findall(".//{*}text")]


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("match under-way.csv --map map.osm.pbf", ["5 matched trips", "fix", "simulated-trip-1"]),
        ("match under-way.csv --model MODEL --per-fix", ["78 of 78 fixes matched"]),
        ("predict-route MODEL queries.csv --alternatives 1", ["5 predicted routes", "alternative"]),
        ("predict-route MODEL --partial under-way.csv", ["fixes so far", "likely place"]),
        ("predict-destination MODEL under-way.csv", ["estimated end", "vehicle to its end"]),
        ("predict-turn MODEL under-way.csv", ["Next turns of 5 trips", "likeliest next road"]),
        ("flows MODEL queries.csv", ["Expected traffic"]),
        ("flows MODEL queries.csv --close 17", ["Change in the expected traffic"]),
    ],
)
def test_each_command_plots_and_answers_as_ever(
    run, model_file, sample, tmp_path, monkeypatch, command, words
):
    monkeypatch.chdir(sample)
    arguments = [model_file if word == "MODEL" else word for word in shlex.split(command)]
    assert run(*arguments, "--plot", tmp_path / "plot.svg").stdout == run(*arguments).stdout
    assert {*words, "A simulated town"} <= set(words_of(tmp_path / "plot.svg"))


def test_names_stay_text(flawed, tmp_path):
    name = "$\\x$ <b>東京\x1b"
    trips = [log(along((0, y), (500, y)), trip=label) for y, label in ((0, name), (200, "b"))]
    answers = flawed.predict_destination(trips)
    for file in ("plot.svg", "again.svg", "plot.PNG"):
        procab.plot(answers, flawed, tmp_path / file, traces=trips)
    assert name.replace("\x1b", "\N{REPLACEMENT CHARACTER}") in words_of(tmp_path / "plot.svg")
    assert (tmp_path / "plot.svg").read_bytes() == (tmp_path / "again.svg").read_bytes()
    assert (tmp_path / "plot.PNG").read_bytes().startswith(b"\x89PNG")


def test_rows_without_an_answer_leave_the_bare_map(flawed, tmp_path):
    far = log(along((50_000, 0), (51_000, 0)))
    route = flawed.predict_route(latlon(0, 0), latlon(50_000, 0))
    for answers in (procab.match(far, flawed), flawed.predict_destination(far), route):
        procab.plot(answers, flawed, tmp_path / "plot.svg")
        assert any(" 0 " in f" {words}" for words in words_of(tmp_path / "plot.svg"))
    with pytest.raises(ArgumentError, match="Plot the answers of"):
        procab.plot(pd.DataFrame({"id": ["a"]}), flawed, tmp_path / "plot.svg")


def test_trips_from_a_pipe_and_long_batches(run, model_file, sample, tmp_path, monkeypatch):
    monkeypatch.setattr(plotting, "MAX_PLOTTED_ANSWERS", 2)
    plot = tmp_path / "plot.svg"
    fixes = (sample / "under-way.csv").read_text()
    result = run("predict-turn", model_file, "-", "--plot", plot, stdin=fixes)
    assert len(result.features) == 5
    assert "first 2 of 5 answers" in result.stderr
    assert "Next turns of 2 trips" in words_of(plot)


def test_a_plot_that_cannot_be_made_is_refused_before_any_work(run, model_file, sample, tmp_path):
    routes = "predict-route", model_file, sample / "queries.csv", "--plot"
    assert ".png or .svg" in run(*routes, tmp_path / "plot.pdf", status=2).stderr
    result = run(*routes, tmp_path / "nowhere" / "plot.png", status=1)
    assert result.stdout == ""
    assert "folder does not exist" in result.stderr
    piped = "match", sample / "test.csv", "--map", "-", "--plot", tmp_path / "plot.png"
    assert "cannot come from a pipe" in run(*piped, status=2).stderr


def test_matplotlib_waits_until_something_is_drawn():
    code = "import sys, procab.api, procab.cli; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-P", "-c", code], check=False).returncode == 0
