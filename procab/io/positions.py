"""Parsing two columns of coordinates as WGS 84 degrees."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from procab._util import Bools, Floats, option
from procab.io.cells import is_text, to_numbers, to_text
from procab.io.columns import normalise_name
from procab.io.crs import crs_remedy, parse_crs, to_degrees
from procab.io.table import Table

# The usual names of a column that holds only the letter of the hemisphere.
HEMISPHERE_COLUMNS = {
    "NS": r"ns|lat(?:itude)?(?:dir|direction|ns|hem|hemisphere)|(?:gps)?latituderef",
    "EW": r"ew|we|lon(?:g|gitude)?(?:dir|direction|ew|hem|hemisphere)|(?:gps)?longituderef",
}
# How many of each unit make a degree, by the pattern that names it at the end of a column's name.
# FIT's own fields are in semicircles.
UNITS_PER_DEGREE = {
    r"e\+?-?5": 1e5,
    r"e\+?-?6|micro_?degrees?": 1e6,
    r"e\+?-?7": 1e7,
    r"semicircles?|^position_(?:lat|long)": 2**31 / 180,
    r"rad(?:ians?)?": np.pi / 180,
}
# An angle such as -8.61°, 8.61W, W 8° 36.6' or 8°36'36"W. The letters stand for {0}.
ANGLE_PATTERN = (
    r"^(?P<before>[{0}+-]?) ?(?P<degrees>[\d.,]+)"
    r"(?:[°º˚: ]+(?:(?P<minutes>[\d.,]+)(?:['\x{{2032}}\x{{2019}}: ]+"
    r"(?P<seconds>[\d.,]*)[\"'\x{{2033}}\x{{201d}} ]*)?)?)?(?P<after>[{0}]?)$"
)
# Larger coordinates are projected or scaled.
MAX_DEGREES = 360
# A longitude over 180 that is further than this from the file's median is an error.
MAX_LONGITUDE_SPREAD = 10


@np.errstate(over="ignore")
def read_positions(
    table: Table, crs: str | None, prefix: str = "", *, swap_axes: bool = False
) -> tuple[Floats, Floats]:
    """Read (latitudes, longitudes) in WGS 84 degrees; NaN where a cell holds no number.

    Args:
        table: A table with the roles `lat` and `lon`.
        crs: The user's coordinate system for files that declare none. It is given for all files at
            once, so a projected one is ignored for a file that plainly holds degrees.
        prefix: A prefix of the two roles, such as "from_".
        swap_axes: Whether the two are the wrong way round. A format such as GPX cannot have that.
    """
    y, y_has_letter = _read_coordinate(table, f"{prefix}lat", "NS")
    x, x_has_letter = _read_coordinate(table, f"{prefix}lon", "EW")
    if y_has_letter or x_has_letter:
        # Beside a hemisphere, 4109.000 is degrees and minutes, as in NMEA.
        has_minutes = (np.abs(y) >= 100) | (np.abs(x) > MAX_DEGREES)
        y, x = np.where(has_minutes, from_degrees_and_minutes(np.array([y, x])), (y, x))
    if swap_axes and table.zone is None:
        y, x = x, y
    if crs and not table.has_crs:
        present = _has_position(y, x)
        system = parse_crs(crs)
        if system.is_geographic or _mostly(_exceeds_degrees(y, x), present):
            y, x = np.where(present, to_degrees(y, x, system, table.name), (y, x))
    if (np.abs(y) > 90).any() or (np.abs(x) > 180).any():
        _refuse_other_than_degrees(table, y, x, prefix)
        x = _wrap_longitudes(x, _has_position(y, x))
    return y, x


def from_degrees_and_minutes(numbers: Floats) -> Floats:
    """Convert numbers of the form DDDMM.MMMM to degrees; NaN if they have 60 minutes or more."""
    degrees, minutes = np.divmod(np.abs(numbers), 100)
    return np.where(minutes < 60, np.copysign(degrees + minutes / 60, numbers), np.nan)


def _refuse_other_than_degrees(table: Table, y: Floats, x: Floats, prefix: str) -> None:
    """Refuse coordinates that are mostly projected or scaled, or for a log swapped."""
    present = _has_position(y, x)
    too_large = _exceeds_degrees(y, x) & present
    if _mostly(too_large, present):
        role = prefix + ("lat" if abs(y[too_large][0]) > MAX_DEGREES else "lon")
        remedy = (
            f"{crs_remedy()}. If they are degrees times 10^5, 10^6 or 10^7, or semicircles, end "
            "both columns' names in _e5, _e6, _e7 or _semicircles."
        )
        if table.has_crs:
            remedy = "The file declares the wrong coordinate system: save it with the right one."
        problem = f"is not in degrees. The coordinates seem projected or scaled. {remedy}"
        table.refuse_cells(role, too_large, problem)
    beyond_pole = (np.abs(y) > 90) & present
    if not prefix and _mostly(beyond_pole, present):
        remedy = "The coordinates seem scaled: convert them to WGS 84 degrees."
        if np.median(np.abs(x[beyond_pole])) <= 90:
            remedy = f"Latitude and longitude seem swapped: give {option('swap_axes', True)}."
        table.refuse_cells("lat", beyond_pole, f"is not a latitude. {remedy}")


def _wrap_longitudes(lon: Floats, present: Bools) -> Floats:
    """Convert longitudes that count on beyond 180, as they may in a log across the antimeridian."""
    is_beyond = present & (lon > 180) & (lon <= MAX_DEGREES)
    if not is_beyond.any():
        return lon
    is_near = np.abs(lon - np.median(lon[present])) <= MAX_LONGITUDE_SPREAD
    return np.where(is_beyond & is_near, lon - 360, lon)


def _has_position(y: Floats, x: Floats) -> Bools:
    """Tell which rows have both coordinates. Loggers write 0,0 for no position."""
    present: Bools = np.isfinite(y) & np.isfinite(x) & ((y != 0) | (x != 0))
    return present


def _exceeds_degrees(y: Floats, x: Floats) -> Bools:
    return np.fmax(abs(y), abs(x)) > MAX_DEGREES


def _mostly(condition: Bools, among: Bools) -> bool:
    return bool(2 * (condition & among).sum() > among.sum())


def _read_coordinate(table: Table, role: str, letters: str) -> tuple[Floats, bool]:
    """Parse a signed coordinate, and tell whether any letters gave its hemisphere.

    `letters` name the positive and the negative hemisphere. Loggers write west as -8.61, as 8.61W,
    or with the letter in a column of its own.
    """
    column = table.column(role)
    numbers = _unscale(to_numbers(column), table.roles.get(role, ""))
    has_letter = False
    if is_text(column) and len(unread := np.flatnonzero(np.isnan(numbers))):
        text = pc.ascii_upper(to_text(column.take(unread)))
        before, *parts, after = pc.extract_regex(text, ANGLE_PATTERN.format(letters)).flatten()
        degrees, minutes, seconds = map(to_numbers, parts)
        angles = degrees + np.nan_to_num(minutes) / 60 + np.nan_to_num(seconds) / 3600
        signs = pc.binary_join_element_wise(before, after, pa.scalar("", after.type)).fill_null("")
        is_negative = np.asarray(pc.match_substring_regex(signs, f"[{letters[1]}-]"))
        angles[(minutes >= 60) | (seconds >= 60)] = np.nan
        numbers = numbers.copy()
        numbers[unread] = np.where(is_negative, -angles, angles)
        has_letter = pc.any(pc.match_substring_regex(signs, f"[{letters}]")).as_py()
    for name in table.column_names if role in ("lat", "lon") else ():
        if re.fullmatch(HEMISPHERE_COLUMNS[letters], normalise_name(name)):
            is_negative = pc.starts_with(to_text(table.cells[name]), letters[1], ignore_case=True)
            return np.where(is_negative, -np.abs(numbers), numbers), True
    return numbers, has_letter


def _unscale(numbers: Floats, column: str) -> Floats:
    """Convert from any unit that ends the column's name, as in latitudeE7, to degrees."""
    for unit, per_degree in UNITS_PER_DEGREE.items():
        if re.search(rf"(?i)(?:{unit})\W*$", column):
            # Some exports write a negative number as an unsigned one of 32 bits.
            signed = np.where(numbers >= 2**31, numbers - 2**32, numbers)
            # Converters keep the name of a column that they have turned into degrees.
            is_converted = (per_degree > 1) & (np.abs(numbers) <= MAX_DEGREES)
            return np.where(is_converted, numbers, signed / per_degree)
    return numbers
