"""The reader of NMEA 0183, which has several sentences for each fix, and the date in only some."""

import datetime
import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from procab._util import AssumptionWarning, DroppedDataWarning, Floats, ProcabWarning, run_starts
from procab.io.clock import as_timestamps
from procab.io.readers.frames import from_rows
from procab.io.readers.input_file import InputFile
from procab.io.readers.text import decode
from procab.io.table import EmptyFileError, Table

DAY_S = 86_400.0
KNOT_MPS = 1852 / 3600
# A longer step back in the time of day is a new day. Short ones occur because the sentences of one
# fix may come in any order, and ZDA may give only whole seconds.
MAX_STEP_BACK_S = 600.0
# Some loggers write their own time, or a tag, before and after each sentence.
SENTENCE = re.compile(r"\$[A-OQ-Z][A-Z](?:RMC|GGA|GLL|ZDA),[^$*]*(?:\*[0-9A-Fa-f]{2})?")


class Sentence(NamedTuple):
    """The fields of one sentence; NaN for those that it lacks.

    Attributes:
        line: Its line number in the file.
        kind: "RMC", "GGA", "GLL", "ZDA" or "damaged".
        time_of_day: Seconds since midnight UTC.
        midnight: The Unix time at which its date begins.
        void: Whether the receiver reports that it has no fix.
        accuracy: The horizontal dilution of precision.
        speed: In metres a second.
    """

    line: int
    kind: str = "damaged"
    time_of_day: float = math.nan
    midnight: float = math.nan
    void: bool = False
    lat: float = math.nan
    lon: float = math.nan
    accuracy: float = math.nan
    speed: float = math.nan
    heading: float = math.nan


def is_nmea(text: str) -> bool:
    return bool(re.search(r"(?:^|[\0\r\n]|NMEA,)\s*\$G[A-Z]{4},", text))


def read_nmea(file: InputFile) -> Iterator[Table]:
    """Read a row for each fix, and a row without a position for each damaged sentence."""
    name = file.name
    sentences = pd.DataFrame(_parse_sentences(decode(file.read())), columns=Sentence._fields)
    kind = sentences["kind"]
    if (kind == "ZDA").all():
        raise EmptyFileError(f"{name} is NMEA without positions: it has no RMC, GGA or GLL.")
    is_timed = sentences["time_of_day"].notna() & ~sentences["void"]
    # Unlike RMC, ZDA does not say whether the receiver has learned the date yet.
    if sentences.loc[is_timed & (kind == "RMC"), "midnight"].notna().any():
        is_timed &= kind != "ZDA"
    timed = sentences[is_timed]
    times = _unix_times(timed["time_of_day"].to_numpy(), timed["midnight"].to_numpy())
    sentences["time"] = pd.Series(times, timed.index)

    fixes = _merge_into_fixes(sentences[kind != "ZDA"])
    rows = fixes[["lat", "lon", "accuracy", "speed", "heading"]].assign(
        time=as_timestamps(fixes["time"].to_numpy())
    )
    rows = rows.drop(columns=[c for c in ("accuracy", "speed", "heading") if rows[c].isna().all()])
    if fixes["void"].any():
        rows["fix"] = np.where(fixes["void"], "none", "")
    warnings: list[ProcabWarning] = []
    if len(timed) and timed["midnight"].isna().all():
        message = f"{name} gives no date, so its times are used only relative to each other."
        warnings.append(AssumptionWarning(message))
    damaged_lines = sentences.loc[kind == "damaged", "line"]
    if len(damaged_lines):
        message = (
            f"{name}, line {damaged_lines.iloc[0]} has a damaged sentence. Any such is dropped."
        )
        warnings.append(DroppedDataWarning(message))
    rows = rows.set_axis(pd.RangeIndex(1, len(rows) + 1))
    yield from_rows(name, rows, unit="fix", zone="UTC", has_crs=True, warnings=tuple(warnings))


def _merge_into_fixes(sentences: pd.DataFrame) -> pd.DataFrame:
    """Merge the sentences that have the same time into one row. They need not be consecutive."""
    run = pd.Series(np.cumsum(run_starts(sentences["time_of_day"].to_numpy())), sentences.index)
    # A run without a time gets a negative key of its own.
    key = sentences["time"].groupby(run).transform("first").round(3).fillna(-run)
    fixes = sentences.groupby(key, sort=False)
    return fixes.first().assign(void=fixes["void"].any())


def _parse_sentences(text: str) -> Iterator[Sentence]:
    import pynmea2

    # Where sentences have checksums, one without was cut short.
    has_checksums = bool(re.search(r"\*[0-9A-Fa-f]{2}", text))
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        for found in SENTENCE.findall(line):
            try:
                yield _convert_sentence(number, pynmea2.parse(found.strip(), check=has_checksums))
            except (ValueError, TypeError, AttributeError, OverflowError):
                yield Sentence(number)


def _convert_sentence(line: int, parsed: Any) -> Sentence:
    """Convert a sentence from pynmea2. A field that it left as text raises an error here."""
    kind = parsed.sentence_type
    stamp = parsed.timestamp
    time_of_day = math.nan
    if stamp is not None:
        time_of_day = 3600 * stamp.hour + 60 * stamp.minute + stamp.second + stamp.microsecond / 1e6
    if kind == "ZDA":
        day = parsed.datestamp if parsed.year else None
        return Sentence(line, kind, time_of_day, _midnight(day))
    # GGA numbers its kinds of fix: 0 is none.
    void = not parsed.gps_qual if kind == "GGA" else parsed.status == "V"
    sentence = Sentence(line, kind, time_of_day, void=void)
    if parsed.lat and parsed.lon and parsed.lat_dir in ("N", "S") and parsed.lon_dir in ("E", "W"):
        sentence = sentence._replace(lat=parsed.latitude, lon=parsed.longitude)
    if kind == "GGA":
        return sentence._replace(accuracy=_number(parsed.horizontal_dil))
    if kind == "RMC":
        speed = KNOT_MPS * _number(parsed.spd_over_grnd)
        heading = _number(parsed.true_course)
        midnight = math.nan if void else _midnight(parsed.datestamp)
        return sentence._replace(midnight=midnight, speed=round(speed, 3), heading=heading)
    return sentence


def _number(field: float | str | None) -> float:
    return math.nan if field is None or field == "" else float(field)


def _midnight(day: datetime.date | None) -> float:
    return math.nan if day is None else DAY_S * (day - datetime.date(1970, 1, 1)).days


def _unix_times(time_of_day: Floats, midnight: Floats) -> Floats:
    """Compute Unix times, from the nearest sentence with a date and the midnights in between.

    Without any date, the results are the seconds since the midnight before the log began.
    """
    steps = np.diff(time_of_day, prepend=time_of_day[:1])
    days = -np.cumsum((steps + MAX_STEP_BACK_S) // DAY_S)
    elapsed: Floats = time_of_day + DAY_S * days
    dated = np.flatnonzero(np.isfinite(midnight))
    if not dated.size:
        return elapsed
    later = np.searchsorted(dated, np.arange(len(time_of_day)))
    before = dated[np.maximum(later - 1, 0)]
    after = dated[np.minimum(later, len(dated) - 1)]
    before_is_nearer = abs(elapsed - elapsed[before]) < abs(elapsed - elapsed[after])
    nearest = np.where(before_is_nearer, before, after)
    times: Floats = midnight[nearest] + DAY_S * (days - days[nearest]) + time_of_day
    return times
