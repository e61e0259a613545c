"""The reader of NMEA 0183, which has several sentences for each fix, and the date in only some."""

import itertools
import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from procab._util import AssumptionWarning, DroppedDataWarning, Floats, ProcabWarning, run_starts
from procab.io.cells import Column, to_numbers
from procab.io.clock import DAY_S, from_hhmmss
from procab.io.positions import from_degrees_and_minutes
from procab.io.readers.input_file import InputFile
from procab.io.table import EmptyFileError, Table

# A record for each sentence, with NaN for what it lacks. `clock` is the second of the day, and
# `midnight` the Unix time at which its date begins.
Sentences = NDArray[np.void]

KNOT_MPS = 1852 / 3600
# A longer step back in the time of day is a new day. Short ones occur because the sentences of one
# fix may come in any order, and ZDA may give only whole seconds.
MAX_STEP_BACK_S = 600
MAX_LINE_BYTES = 1000
# The place of each field in each kind of sentence. The longitude follows the latitude.
FIELDS = {
    b"RMC,": {"clock": 1, "status": 2, "lat": 3, "speed": 7, "heading": 8, "date": 9, "mode": 12},
    b"GGA,": {"clock": 1, "lat": 2, "status": 6, "accuracy": 8},
    b"GNS,": {"clock": 1, "lat": 2, "status": 6, "accuracy": 8},
    b"GLL,": {"lat": 1, "clock": 5, "status": 6, "mode": 7},
    b"ZDA,": {"clock": 1, "day": 2, "month": 3, "year": 4},
}
# A sentence of each kind that has no checksum and fewer fields than this was cut short.
MIN_FIELDS = np.array([11, 10, 10, 7, 6])
# GNS has a letter for each constellation.
NO_FIX = pa.array(["V", "0", *("N" * count for count in range(1, 8))], pa.large_string())
HEX_DIGITS = np.array(["0123456789abcdef".find(chr(byte).lower()) for byte in range(256)])
# A talker that begins with P is proprietary, as in $PGRMC.
SENTENCE_START = re.compile(rb"\$[A-OQ-Z]\w(?:RMC|GGA|GNS|GLL|ZDA|GS[AV]|VTG|TXT),")
# Signs of a table: degrees that are not part of a time, and a column of positions or ids.
COORDINATE = rb"(?<![\d.])(?<!\d:)\d{1,3}\.\d{3,}(?![\d.])"
HEADER = rb'(?im)^(?!#)(?:.*[,;\t|])?"?(?:gps_?)?(?:lat|northing|vehicle|device|imei)\w*"?[,;\t|]'


def is_nmea(head: bytes) -> bool:
    """Tell whether there is a sentence, other than in a table with positions or ids of its own."""
    head = head.replace(b"\0", b"")
    if not (found := SENTENCE_START.search(head)):
        return False
    line_start = max(head.rfind(end, 0, found.start()) for end in b"\r\n") + 1
    line = head[line_start : found.start() + MAX_LINE_BYTES].splitlines()[0]
    beside = re.sub(rb'\$[^*"]*|\[.*?\]', b"", line)
    has_header = re.search(HEADER, head[: min(line_start, MAX_LINE_BYTES)])
    is_cell = has_header and re.search(rb"[,;\t|]", beside)
    return not is_cell and len(re.findall(COORDINATE, beside)) < 2


def read_nmea(file: InputFile) -> Iterator[Table]:
    """Read a row for each fix, and a row without a position for each damaged sentence."""
    held: list[Sentences] = []
    warnings: list[ProcabWarning] = []
    lines = rows = 0
    # NULs pad the files of some loggers, and every character of UTF-16.
    blocks = filter(None, (block.replace(b"\0", b"") for block in file.blocks()))
    for block, following in itertools.pairwise(itertools.chain(blocks, [b""])):
        sentences, damaged_at = _parse_sentences(block + following[:MAX_LINE_BYTES], len(block))
        if damaged_at is not None and not warnings:
            line = lines + block.count(b"\n", 0, damaged_at) + 1
            message = f"{file.name}, line {line} has a damaged sentence. Any such is dropped."
            warnings.append(DroppedDataWarning(message))
        lines += block.count(b"\n")
        held.append(sentences)
        if following and np.isnan(sentences["midnight"]).all():
            continue
        sentences = np.concatenate(held)
        times = _unix_times(sentences)
        dated = np.flatnonzero(np.isfinite(sentences["midnight"] + times))
        if not following and not dated.size and np.isfinite(times).any():
            message = f"{file.name} gives no date, so its times are only relative to each other."
            warnings.append(AssumptionWarning(message))
        # The last fix with a date waits for the next block, which may go on with it or need it.
        waiting = np.argmax(times == times[dated[-1]]) if dated.size else 0
        stop = waiting if following else len(times)
        held = [sentences[stop:]]
        if len(cells := _merge_into_fixes(sentences[:stop], times[:stop])):
            yield Table.numbered(
                file.name, cells, rows, unit="fix", zone="UTC", has_crs=True, warnings=(*warnings,)
            )
        rows += len(cells)
    if not rows:
        raise EmptyFileError(f"{file.name} is NMEA without positions: no RMC, GGA, GNS or GLL.")


def _parse_sentences(text: bytes, stop: int) -> tuple[Sentences, int | None]:
    """Parse the sentences that begin before `stop`, and locate the first that is damaged."""
    data = np.frombuffer(text + b"\n" * 8, np.uint8)
    # A sentence runs from a $ to the next *, quote or byte that is not printable ASCII.
    breaks = np.flatnonzero(data.view(np.int8) <= ord("*"))
    breaks = breaks[data[breaks] != ord(" ")]
    pieces = np.flatnonzero((data[breaks] == ord("$")) & (breaks < stop))
    pieces = pieces[data[breaks[pieces] + 1] != ord("P")]
    names = data[breaks[pieces, None] + np.arange(3, 7)].view(np.uint32)
    known, kind = np.nonzero(names == np.frombuffer(b"".join(FIELDS), np.uint32))
    pieces = pieces[known]
    buffers = [None, pa.py_buffer(breaks), pa.py_buffer(data)]
    bodies = pa.Array.from_buffers(pa.large_string(), len(breaks) - 1, buffers).take(pieces)
    cells = pc.split_pattern(bodies, ",")
    offsets = np.asarray(cells.offsets)
    counts = np.diff(offsets)

    ends = breaks[pieces + 1]
    body_starts = np.frombuffer(bodies.buffers()[1], np.int64, len(bodies))
    checksum = np.bitwise_xor.reduceat(np.frombuffer(bodies.buffers()[2], np.uint8), body_starts)
    is_right = checksum ^ ord("$") == 16 * HEX_DIGITS[data[ends + 1]] + HEX_DIGITS[data[ends + 2]]
    has_checksum = data[ends] == ord("*")
    # Some receivers give checksums to only some kinds of sentence.
    may_lack_checksum = np.bincount(kind, has_checksum - 0.5)[kind] < 0
    is_whole = np.where(has_checksum, is_right, may_lack_checksum & (counts >= MIN_FIELDS[kind]))

    def field(name: str, shift: int = 0) -> Column:
        place = np.array([fields.get(name, len(data)) + shift for fields in FIELDS.values()])[kind]
        return cells.values.take(pa.array(offsets[:-1] + place, mask=~is_whole | (place >= counts)))

    def number(name: str, shift: int = 0) -> Floats:
        return to_numbers(field(name, shift))

    def angle(shift: int, letters: str) -> Floats:
        is_negative = np.asarray(pc.index_in(field("lat", shift + 1), pa.array([*letters])))
        degrees: Floats = from_degrees_and_minutes(number("lat", shift)) * (1 - 2 * is_negative)
        return degrees

    void = np.logical_or(*(pc.is_in(field(name), NO_FIX) for name in ("status", "mode")))
    is_zda = is_whole & (kind == list(FIELDS).index(b"ZDA,"))
    zda_date = 10_000 * number("day") + 100 * number("month") + number("year") % 100
    # A receiver without a fix may not know the date. ZDA has no status, so it takes the last one.
    is_lost = void[np.maximum.accumulate(np.where(is_zda, 0, np.arange(len(kind))))]
    columns = {
        "lat": angle(0, "NS"),
        "lon": angle(2, "EW"),
        "accuracy": number("accuracy"),
        "speed": (KNOT_MPS * number("speed")).round(3),
        "heading": number("heading"),
        "clock": from_hhmmss(number("clock")),
        "midnight": np.where(is_lost, np.nan, _midnights(np.fmax(number("date"), zda_date))),
        "void": void,
        "is_zda": is_zda,
    }
    types = [(name, column.dtype) for name, column in columns.items()]
    sentences = np.asarray(np.rec.fromarrays(list(columns.values()), types))
    return sentences, None if is_whole.all() else int(breaks[pieces[np.argmin(is_whole)]])


def _midnights(ddmmyy: Floats) -> Floats:
    """Convert dates to Unix times. Receivers give 1980 or earlier until they learn the date."""
    dates, index = np.unique(ddmmyy, return_inverse=True)
    text = pa.array([f"{date:06.0f}" for date in dates], pa.string())
    days = np.asarray(pc.strptime(text, "%d%m%y", "s", error_is_null=True))
    return np.where(days >= np.datetime64("1981"), days.astype(np.int64), np.nan)[index]


def _unix_times(sentences: Sentences) -> Floats:
    """Compute Unix times, from the nearest sentence with a date and the midnights in between.

    Without any date, the results are the seconds since the midnight before the log began.
    """
    has_date = np.isfinite(sentences["midnight"])
    # The date of RMC is the surer one, since it comes with a status.
    uses_zda = has_date & ~(has_date & ~sentences["is_zda"]).any()
    is_used = np.where(sentences["is_zda"], uses_zda, ~sentences["void"])
    timed = is_used & np.isfinite(sentences["clock"])
    # Unix time has no leap second, which would fall on the next fix.
    clock = np.minimum(sentences["clock"][timed], DAY_S - 0.001)
    days = -np.cumsum(np.floor((np.diff(clock, prepend=clock[:1]) + MAX_STEP_BACK_S) / DAY_S))
    seconds = clock + DAY_S * days
    if (dated := np.flatnonzero(has_date[timed])).size:
        later = np.cumsum(has_date[timed]) - has_date[timed]
        before, after = dated.take([later - 1, later], mode="clip")
        is_nearer = abs(seconds - seconds[before]) < abs(seconds - seconds[after])
        seconds += (sentences["midnight"][timed] - DAY_S * days)[np.where(is_nearer, before, after)]
    times = np.full(len(sentences), np.nan)
    times[timed] = seconds.round(3)
    return times


def _merge_into_fixes(sentences: Sentences, times: Floats) -> pa.Table:
    """Merge the sentences that have the same time into one row. They need not be consecutive."""
    rows = np.flatnonzero(~sentences["is_zda"])
    times = times[rows]
    # A sentence without a fix goes with those beside it that show the same clock.
    is_first = run_starts(sentences["clock"][rows])
    run = np.cumsum(is_first) - 1
    run_key = np.fmax(np.fmax.reduceat(times, np.flatnonzero(is_first))[run], -1e9 - run)
    keys = pa.array(np.where(np.isnan(times), run_key, times)).dictionary_encode()
    fix = np.asarray(keys.indices)

    def first(values: Floats) -> Floats:
        filled = np.flatnonzero(np.isfinite(values))
        row = np.full(len(keys.dictionary), len(values))
        np.minimum.at(row, fix[filled], filled)
        return np.take(np.append(values, np.nan), row)

    names = ("lat", "lon", "accuracy", "speed", "heading")
    cells = {name: pa.array(first(sentences[name][rows]), from_pandas=True) for name in names}
    milliseconds = np.round(1000 * first(times)).astype("datetime64[ms]")
    cells["time"] = pa.array(milliseconds, pa.timestamp("ms", "UTC"))
    cells["fix"] = pc.if_else(np.bincount(fix, sentences["void"][rows]) > 0, "none", None)
    return pa.table(cells)
