import contextlib
import random

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import procab
from procab import InputError, Ledger
from procab.io import FIX_SCHEMA, Source, Table
from procab.io.readers import InputFile, input_file, line_blocks, read_batches
from procab.traces.stream import BadFixError, Fix, FixReader

CLEAN = """vehicle,time,lat,lon
Müller,2024-07-13T10:00:00Z,41.15,-8.61
Möller,2024-07-13T10:00:15Z,41.151,-8.611
#7,2024-07-13T10:00:30Z,41.152,-8.612
"""
HEADER, *ROWS = CLEAN.splitlines()
QUOTED = "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines())
START = 1720864800
TRUTH = [
    ("Müller", START, 41.15, -8.61),
    ("Möller", START + 15, 41.151, -8.611),
    ("#7", START + 30, 41.152, -8.612),
]


def with_cells(header, *cells):
    return "\n".join([f"{HEADER},{header}", *map(",".join, zip(ROWS, cells, strict=True))])


GUISES = {
    "carriage returns": CLEAN.replace("\n", "\r"),
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "utf-32": CLEAN.encode("utf-32"),
    "utf-16, big-endian": f"\ufeff{CLEAN}".encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "trailing NULs": CLEAN + "\0" * 99,
    "joined, with marks": f"\ufeff{HEADER}\n{ROWS[0]}\n\ufeff{HEADER}\n{ROWS[1]}\n{ROWS[2]}",
    "spaces before quotes": QUOTED.replace(",", ", "),
    "runs of spaces": " " + CLEAN.replace(",", "   ").replace("\n", " \n "),
    "closing delimiters": HEADER + "\n" + ",,\n".join([*ROWS, ""]),
    "titles": "Fleet export, July\n\n,,Position,\n" + CLEAN,
    "stated delimiter": "sep=~\n" + CLEAN.replace(",", "~"),
    "comments": "# lon,lat,time\n" + CLEAN.replace("\n", "\n# restart, 12 V\n#end\n"),
    "commented header": "# " + CLEAN.replace(",", " "),
    "break in the header": CLEAN.replace("vehicle,time", 'vehicle,"time\n(UTC)"').replace("Z", ""),
    "units": CLEAN.replace("Z", "").replace("lon\n", "lon\n,UTC,deg,deg\n"),
    "short rows": with_cells("note", "", "x", "").replace(",\n", "\n"),
    "address": with_cells("Ort,speed", ",1.5", "Ring 5, 1010, Wien,2.5", "12,Rue Haute,Paris,3"),
    "address, empty last cell": with_cells("Ort,speed,alarm", ",1.5,", "Ring, Wien,2.5,", ",3,"),
}


def as_bytes(content):
    return content if isinstance(content, bytes) else content.encode()


def in_pieces(content, size):
    return [content[start : start + size] for start in range(0, len(content), size)]


def streamed(content, size=7, **reading):
    reader = FixReader(procab.Reading(**reading), "UTC", Ledger())
    blocks = line_blocks(in_pieces(as_bytes(content), size), "feed", live_limit=1000)
    results = (reader.read(block.decode().split("\n")[:-1]) for block in blocks)
    return [fix for lines in results for fixes in lines for fix in fixes]


def listed(fixes):
    seconds = fixes["time"].map(lambda time: time.timestamp())
    return sorted(zip(fixes["vehicle"], seconds, fixes["lat"], fixes["lon"], strict=True))


@pytest.fixture
def table(tmp_path):
    def read_cells(content):
        (path := tmp_path / "log.csv").write_bytes(as_bytes(content))
        return Table.concat(list(read_batches(InputFile(Source.from_path(path), FIX_SCHEMA, None))))

    return read_cells


@pytest.mark.parametrize("guise", GUISES)
def test_files_and_streams_are_read_alike(read, guise):
    assert listed(read(GUISES[guise], ledger=Ledger())) == sorted(TRUTH)
    assert [(fix.vehicle, fix.time, fix.lat, fix.lon) for fix in streamed(GUISES[guise])] == TRUTH


def test_without_a_header(read):
    text = "# logger 2\nJuly\n" + "\n".join(ROWS).replace(",", ";")
    assert listed(read(text, columns=HEADER.split(","))) == sorted(TRUTH)
    fixes = [fix for fix in streamed(text, columns=HEADER.split(",")) if isinstance(fix, Fix)]
    assert [(fix.vehicle, fix.time, fix.lat, fix.lon) for fix in fixes] == TRUTH


def test_a_line_of_a_stream_is_decoded_and_yielded_by_itself():
    blocks = iter(["é\n".encode() + b"\xe9\x81\r", b"\n" + b"x" * 99, b"x" * 99, b"\n"])
    lines = line_blocks(blocks, "feed", live_limit=10)
    assert next(lines).decode() == "é\né\x81\n"
    assert list(lines) == [b"x" * 10 + b"\n"]


def test_unquoted_text_is_joined_and_shifts_no_cell(read):
    ledger = Ledger()
    fixes = read(GUISES["address"], ledger=ledger).sort_values("time")
    assert fixes["Ort"].tolist() == ["", "Ring 5, 1010, Wien", "12,Rue Haute,Paris"]
    assert any("column 'Ort'" in note for note in ledger.notes)
    assert [np.frombuffer(fix.numbers)[4] for fix in streamed(GUISES["address"])] == [1.5, 2.5, 3]


def test_a_position_after_unquoted_text(table):
    cells = table("time,place,lat,lon\n1,Ring,1010,Wien,48.2,16.3\n2,Ring,48.3,16.4").cells
    assert cells["lat"].to_pylist() == ["48.2", "48.3"]


@pytest.mark.parametrize(
    ("content", "line"),
    [
        (with_cells("place", "Ring", "Ring", "Ring").replace(".", ","), 2),
        (with_cells("place", "Ring, Wien", "Ring", "Ring, Wien").replace("Möller", "Möller, K"), 3),
        (CLEAN.replace("Möller", "Möller, K"), 3),
        (CLEAN.replace("-8.611\n", "-8.611"), 3),
        ("place,vehicle,time,lat,lon\nRing,Wien,van,1,48.2,16.3", 2),
    ],
    ids=["decimal commas", "two texts", "in a role", "lost line end", "beside a role"],
)
def test_other_wide_rows_are_refused(read, content, line):
    with pytest.raises(InputError, match=f"line {line}: there are more than"):
        read(content)


@pytest.mark.parametrize("end", ["", "; "])
def test_the_last_columns_may_repeat(table, end):
    def line(trip, count):
        return f"{trip}; Car" + "".join(f"; 37.9{i}; 23.7{trip}; {i}.5" for i in range(count)) + end

    lines = [f"track_id; type; lat; lon; time{end}", line(1, 4), line(2, 1), line(3, 3)]
    found = table("\n".join(lines))
    assert found.row_numbers.tolist() == [2] * 4 + [3] + [4] * 3
    assert found.cells["time"].to_pylist() == [f"{i}.5" for n in (4, 1, 3) for i in range(n)]
    assert found.cells["lon"].to_pylist() == [f"23.7{n}" for n in found.cells["track_id"]]
    with pytest.raises(InputError, match="line 2: there are more than"):
        table("\n".join(lines).replace("37.92; ", "", 1).replace("23.71; 3.5", "23.71; 3.5; 1; 1"))


@pytest.mark.parametrize("block_bytes", [50, 2**20])
def test_line_numbers_count_breaks_within_quotes(table, monkeypatch, block_bytes):
    monkeypatch.setattr(input_file, "BLOCK_BYTES", block_bytes)
    notes = ["a", "b\n\nc", 'd"', "e"] * 9
    rows = (
        f'{n},41.1,-8.6,"{note.replace(chr(34), 2 * chr(34))}"\n' for n, note in enumerate(notes)
    )
    found = table("time,lat,lon,note\n" + "".join(rows))
    assert found.cells["note"].to_pylist() == notes
    assert found.row_numbers.tolist() == [6 * n + line for n in range(9) for line in (2, 3, 6, 7)]


@pytest.mark.parametrize(
    "content",
    [
        with_cells("note", '"a', "b", "c"),
        with_cells("note", '"a', "b", 'c"'),
        with_cells("note", '"a', '"b"', '"c"'),
    ],
)
def test_a_stray_quote_swallows_no_rows(read, content):
    with pytest.raises(InputError, match="line 2: a quotation mark"):
        read(content)


def test_a_last_line_may_be_cut_off_within_quotes(read):
    fixes = read(QUOTED + '"#7","2024-07')
    assert fixes["dropped"].tolist().count("no position") == 1
    assert_frame_equal(fixes[fixes["lat"].notna()].reset_index(drop=True), read(CLEAN))


def test_files_with_unnamed_or_repeated_columns_in_one_folder(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text(CLEAN.replace("\n", ",,\n"), "utf-8")
    assert set(listed(procab.segment(tmp_path))) == set(TRUTH)
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text(with_cells("x,x", *["1,2"] * 3), "utf-8")
    with pytest.raises(InputError, match="two columns named 'x'"):
        procab.segment(tmp_path)


def test_damaged_text_gives_rows_or_an_error(table):
    rng = random.Random(0)
    repeating = "id;lat;lon;time\n" + "1" + ";37.9;23.7;0.5" * 5
    originals = [as_bytes(content) for content in (*GUISES.values(), QUOTED, repeating)]
    tables = 0
    for attempt in range(250):
        content = rng.choice(originals)
        for _ in range(rng.randint(1, 4)):
            start = rng.randint(0, len(content))
            end = start + rng.choice([0, 1, 9, 999])
            middle = rng.choice([b"", rng.randbytes(1), b'"', b",", b"\n", content[start:end] * 2])
            content = content[:start] + middle + content[end:]
        with contextlib.suppress(InputError):
            found = table(content)
            assert len(found.cells) == len(found.row_numbers)
            tables += 1
        if attempt % 10 == 0:
            with contextlib.suppress(InputError):
                assert all(isinstance(fix, Fix | BadFixError) for fix in streamed(content, 999))
    assert tables > 60
