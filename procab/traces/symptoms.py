"""The symptoms of a misread log, each with its likely causes and their remedies."""

import math
from collections.abc import Mapping
from enum import Enum

import numpy as np

from procab._util import option
from procab.io import (
    MIN_UNIX_TIME_S,
    NO_COLUMN,
    UNIT_SECONDS,
    positional_roles,
    unix_ticks_per_second,
)
from procab.traces.reading import Reading

# The spelling of each unit that messages suggest.
TIME_UNITS = ("ns", "us", "ms", "s", "min", "h", "days")
# The geometric mean of the speeds of a walk and of a motorway.
TYPICAL_SPEED_MPS = 6.5


class Symptom(Enum):
    """What is absurd about a log: the option or role that states its reading, and the message."""

    RADIANS = "crs", "the coordinates lie at sea and seem to be radians. Convert them to degrees."
    ROUNDED = "crs", "the coordinates are rounded to a kilometre or more. Export five decimals."
    TIME_UNIT = (
        "time_format",
        "the typical speed is {speed} km/h, so the times seem to be in another unit. Give it, "
        "probably {unit} (the units are {units}). If the column only counts rows, {name_time}.",
    )
    TOO_FAST = (
        "time_format",
        "the typical speed is {speed} km/h. If the coordinates are not degrees, convert them. If "
        "the times are not those of the fixes, {name_time}. {several_vehicles}",
    )
    SHARED_TIMES = (
        "time_format",
        "most fixes share their time with another. If a spreadsheet has cut off the seconds, "
        "export them. If the times are those of the upload, {name_time}. {several_vehicles}",
    )
    INTERLEAVED = (
        "vehicle",
        "a log jumps back and forth between distant places. {several_vehicles} If its clock has "
        "12 hours without AM and PM, export it with 24.",
    )
    RUNNING_TRIP = (
        "trip",
        "the trip changes in mid-drive, as a distance, a duration or a row number would. If the "
        "column is no label, give {ignore}.",
    )
    RUNNING_VEHICLE = (
        "vehicle",
        "the vehicle changes in mid-drive, as a row number or a distance would. If the column is "
        "no vehicle's id, give {ignore}.",
    )
    ALL_VOID = "fix", "the status `fix` voids nearly all of a drive. To ignore it, give {ignore}."
    ALL_UNLABELLED = "trip", "nearly all of a drive has no `trip`. To cut at stops, give {ignore}."
    ALL_VACANT = "occupied", "nearly all of a drive is vacant. To cut at stops, give {ignore}."

    def __init__(self, key: str, template: str) -> None:
        self._key = key
        self._template = template

    def describe(self, files: str, speed_mps: float, time: float, reading: Reading) -> str:
        """Compose the message, given a typical speed and time as they were read, if they matter."""
        template = self._template
        if self.is_confirmed_by(reading):
            template = template.partition(". ")[0] + "."
        return f"In {files}, " + template.format(
            speed=np.format_float_positional(3.6 * speed_mps, 2, fractional=False, trim="-"),
            unit=option("time_format", _likely_unit(speed_mps, time)),
            units=", ".join(TIME_UNITS),
            name_time=f"name the column of the true times {_naming('time', reading)}",
            several_vehicles="If it holds several vehicles, name the column that tells them apart "
            f"{_naming('vehicle', reading)}.",
            ignore=_ignoring(self._key, reading),
        )

    def may_be_real(self, time: float) -> bool:
        """Tell whether an odd but rightly read recording with this time could have the symptom."""
        if self is Symptom.TIME_UNIT:
            return time >= MIN_UNIX_TIME_S
        return self not in (Symptom.INTERLEAVED, Symptom.RADIANS)

    def is_confirmed_by(self, reading: Reading) -> bool:
        """Tell whether the reading was stated by choice, unlike a pattern or a list of columns."""
        is_pattern = self._key == "time_format" and "%" in (reading.time_format or "")
        is_listed = self._key in positional_roles(reading.columns)
        return self.is_stated_by(reading) and not (is_pattern or is_listed)

    def is_stated_by(self, reading: Reading) -> bool:
        if self._key in ("time_format", "crs"):
            return getattr(reading, self._key) is not None
        return self._key in (reading.columns or ())

    def describe_way_on(self, reading: Reading) -> str:
        """Say how to go on if the log was read rightly."""
        if self._key == "time_format":
            example = option("time_format", "s")
            return f"If the times are right, state their unit or pattern, as in {example}."
        if self._key == "crs":
            return f"If the coordinates are right, say so with {option('crs', 'EPSG:4326')}."
        return f"If the {self._key} column is right, confirm it {_naming(self._key, reading)}."


def _likely_unit(speed_mps: float, time: float) -> str:
    """Guess the unit of times that were read as seconds, by the speed that it would give."""
    factor = speed_mps / TYPICAL_SPEED_MPS
    if factor > 1 and unix_ticks_per_second(np.array(1000 * time)) == 1:
        return "s"  # These are Unix seconds, under a header that says milliseconds.
    return min(TIME_UNITS, key=lambda unit: abs(math.log(factor / UNIT_SECONDS[unit])))


def _naming(role: str, reading: Reading) -> str:
    if isinstance(columns := reading.columns or {}, Mapping):
        return f"with {option('columns', {**columns, role: 'NAME'})}"
    return f"by writing {role!r} at its place in {option('columns')}"


def _ignoring(role: str, reading: Reading) -> str:
    if isinstance(columns := reading.columns or {}, Mapping):
        return option("columns", {**columns, role: NO_COLUMN})
    return option("columns", [NO_COLUMN if listed == role else listed for listed in columns])
