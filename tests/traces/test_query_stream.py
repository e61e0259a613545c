"""Queries that arrive on standard input in parts, against the same bytes as a file."""

import gzip
import itertools
import json
import select
import subprocess
import sys

import numpy as np
import pytest

from procab import InputError, Ledger, Reading
from procab.io import Source
from procab.traces import QueryReader, query_stream, read_arriving_queries

pytestmark = pytest.mark.filterwarnings("ignore::procab.AssumptionWarning")

HEADER = "from_lat,from_lon,to_lat,to_lon"
ENDS = "36.004,-40.005,35.996,-39.994"
POINTS = dict(zip(HEADER.split(","), map(float, ENDS.split(",")), strict=True))
TABLES = {
    "plain": f"{HEADER}\n{ENDS}\n1,2,3,4\n5,6,7,8".encode(),
    "from Excel": f"\ufeffTrips\r\n\r\n{HEADER}\r\n{ENDS}\r\n\r\n1,2,3,4\r\n".encode(),
    "quoted lines": f'{HEADER},note\n{ENDS},"a\nb"\n{ENDS},5" tyres\n{ENDS},c\n'.encode(),
    "late day": (
        f"{HEADER},time\n{ENDS},05/06/2024 08:00\n{ENDS},25/06/2024 08:00\n"
        f"{ENDS},07/06/2024 08:00\n"
    ).encode(),
    "unusual names": (
        f"{HEADER},leave,who\n{ENDS},2024-05-06 08:00,cab-a\n{ENDS},soon,cab-a\n"
        f"{ENDS},2024-05-07 09:00,cab-x\n"
    ).encode(),
    "JSON lines": "".join(json.dumps(POINTS | {"id": name}) + "\n" for name in "abc").encode(),
    "indented JSON": json.dumps([POINTS, POINTS], indent=1).encode(),
    "gzip": gzip.compress(f"{HEADER}\n{ENDS}\n".encode(), mtime=0),
    "UTF-16": f"{HEADER}\n{ENDS}\n{ENDS}\n".encode("utf-16"),
}


def new_reader(ledger=None):
    return QueryReader(
        Reading(), "UTC", ledger or Ledger(), timed=True, demand=False, vehicles=["cab-a"]
    )


@pytest.fixture
def arrive(monkeypatch):
    """Give a function that reads some blocks of bytes, with a pause after each."""

    class Blocks:
        has_ended = False

        def __init__(self, blocks):
            self._blocks = iter(blocks)

        def __iter__(self):
            return self._blocks

    def read(blocks, ledger=None):
        monkeypatch.setattr(query_stream, "Arrivals", lambda _: Blocks(blocks))
        return read_arriving_queries(new_reader(ledger))

    return read


def rows_of(parts):
    return [
        (
            *(column[row] for column in (part.row, part.id, part.vehicle, part.bad_time)),
            *np.nan_to_num([part.time[row], part.origins.lat[row], part.destinations.lon[row]]),
            {name: cells[row] for name, cells in part.extra_columns.items()},
        )
        for part in parts
        for row in range(len(part))
    ]


@pytest.mark.parametrize("size", [1, 70])
@pytest.mark.parametrize("name", TABLES)
def test_pauses_change_no_query(arrive, name, size):
    content = TABLES[name]
    blocks = [content[start : start + size] for start in range(0, len(content), size)]
    assert rows_of(arrive(blocks)) == rows_of([new_reader().read(Source.from_bytes(content))])


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize(
    ("head", "good", "bad"),
    [([HEADER], ENDS, f"{ENDS},5,6"), ([], json.dumps(POINTS), '{"from_lat": ')],
)
def test_an_unreadable_line_is_a_query_with_a_problem(arrive, head, good, bad, together):
    lines = [f"{line}\n".encode() for line in (*head, good, bad, good, bad)]
    parts = list(arrive([b"".join(lines)] if together else lines))
    assert [part.id.tolist() for part in parts] == [["1"], ["2"], ["3"], ["4"]]
    expected = ["", f"line {len(head) + 2}", "", f"line {len(head) + 4}"]
    assert [part.problem[:6] for part in parts] == expected


@pytest.mark.parametrize(
    ("blocks", "message"),
    [
        (["a,b\n", "1,2\n"], "from_lat"),
        ([f"{HEADER}\n"], "has no queries"),
        ([f"{HEADER}\n", f"{ENDS},5,6\n" * 21], "more than 4 cells"),
        ([f"{HEADER},time\n", f"{ENDS},05/06/2024 08:00\n"], "order of its day"),
    ],
)
def test_a_fault_of_the_whole_table_is_refused(arrive, blocks, message):
    with pytest.raises(InputError, match=message):
        list(arrive(map(str.encode, blocks)))


def test_an_unreadable_line_keeps_its_id_and_takes_no_other(arrive):
    lines = [json.dumps(POINTS | {"id": 3}), '{"id": 7}', "junk", json.dumps(POINTS)]
    parts = arrive(f"{line}\n".encode() for line in lines)
    assert [part.id.tolist() for part in parts] == [["3"], ["7"], [""], [""]]
    (part,) = arrive([f"id,{HEADER}\n".encode(), f"a,{ENDS},5,6\n".encode()])
    assert part.problem
    assert part.id.tolist() == ["a"]


def test_a_stray_quotation_mark_does_not_hold_answers_back_for_ever(arrive):
    blocks = iter([f'{HEADER},note\n{ENDS},"a\n', f"{ENDS},b\n" * 1000, "unread"])
    ledger = Ledger()
    parts = arrive(map(str.encode, blocks), ledger)
    assert 1001 in itertools.accumulate(map(len, parts))
    assert list(blocks) == ["unread"]
    assert any("quotation mark" in note for note in ledger.notes)


def test_waiting_for_the_order_of_dates_is_noted(arrive):
    ledger = Ledger()
    next(arrive(TABLES["late day"].splitlines(True), ledger))
    assert any("wait for a date" in note for note in ledger.notes)


@pytest.mark.skipif(sys.platform == "win32", reason="waits on a pipe")
def test_the_command_answers_before_its_input_ends(model_file, run):
    command = [sys.executable, "-P", "-m", "procab", "predict-route", model_file, "-", "-q"]
    lines = [f"{HEADER},note\n{ENDS},a\n", "0,0,0,0,b\n", f"{ENDS},c\n"]
    answers = []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for line in lines:
            process.stdin.write(line.encode())
            process.stdin.flush()
            assert select.select([process.stdout], [], [], 60)[0]
            answers.append(process.stdout.readline().decode())
    assert process.returncode == 0
    assert "".join(answers) == run("predict-route", model_file, "-", stdin="".join(lines)).stdout
