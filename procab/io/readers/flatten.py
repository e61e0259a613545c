"""Turning a list of JSON objects into columns. The rules work on whole columns, for speed."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from types import NoneType
from typing import Any

import orjson
import pandas as pd
import pyarrow as pa

from procab.io.cells import Column
from procab.io.columns import VEHICLE_WORDS, has_word
from procab.io.readers.geojson import is_geometry
from procab.io.readers.text import MAX_NESTING_DEPTH

# The words in the key of a list that say what it holds.
VEHICLE_LISTS = f"{VEHICLE_WORDS} ".replace(" ", "s ") + "buses"
TRIP_LISTS = "trips journeys tracks rides drives trajectories"
FIX_LISTS = "position positions location locations points path gps track fixes breadcrumbs"
PLACE_LISTS = (
    "place places visit visits stop stops waypoints events alerts alarms geofences depots pois"
    " markers photos laps parking cell cells wifi beacons inferred planned origin destination"
)
FIELD_WORDS = f"{FIX_LISTS} {PLACE_LISTS} {TRIP_LISTS} {VEHICLE_WORDS} trip data"
# Unlike most names of fields, an id has a digit, or is one of Firebase's.
ID_KEY = re.compile(r"(?i)(?!wgs|\w*e7$)(?:-|.*\d)")
TIME_KEY = re.compile(r"1[2-9]\d{8}(?:\d{3})?$|\d{4}-\d\d-\d\d[T ]|(?P<day>\d{4}-\d\d-\d\d$)")


def flatten(cells: list[Any], name: str, depth: int) -> Iterator[tuple[str, list[Any]]]:
    """Yield (name, cells) for each column. {"position": {"lat": 1}} gives "position.lat".

    Lists and geometries stay whole, and a mapping from ids becomes a list.
    """
    if depth > MAX_NESTING_DEPTH:
        raise RecursionError
    kinds = set(map(type, cells)) - {NoneType}
    if not any(issubclass(kind, dict) for kind in kinds):
        yield name, cells
        return
    are_objects = kinds == {dict} and None not in cells
    objects = cells if are_objects else [cell if isinstance(cell, dict) else {} for cell in cells]
    first = next(filter(None, objects), {})
    pairs = zip(objects, cells, strict=True)
    if name and is_geometry(first, name):
        yield name, cells
    elif name and len(first) == 1 and re.fullmatch(r"\$\w+|value", key := str(*first)):
        # MongoDB and others wrap a value, as in {"$date": ...}.
        yield from flatten([fields.get(key, cell) for fields, cell in pairs], name, depth + 1)
    elif _is_by_columns(first):
        yield name, [_as_list(_transpose(fields)) for fields in objects]
    elif _has_ids_as_keys(first, name):
        yield name, [_as_list(fields) if fields else cell for fields, cell in pairs]
    else:
        if kinds != {dict}:
            yield name, [None if isinstance(cell, dict) else cell for cell in cells]
        for key in dict.fromkeys(chain.from_iterable(objects)):
            inner = f"{name}.{key}".removesuffix(".") if name else str(key)
            yield from flatten([fields.get(key) for fields in objects], inner, depth + 1)


def first_value(cells: Any) -> Any:
    """Return the first cell that is neither null nor an empty list; None if there is none."""
    return next((c for c in cells if (c if type(c) is list else c is not None)), None)


def cells_to_arrow(cells: list[Any]) -> Column:
    """Make a column of numbers or of booleans if that changes no value, and otherwise of text."""
    kinds = set(map(type, cells)) - {NoneType}
    for allowed, kind in (({str}, "string"), ({bool}, "bool"), ({int, float}, "float64")):
        if kinds <= allowed:
            with suppress(pa.ArrowInvalid, OverflowError):
                column = pa.array(cells, kind)
                return column.cast("int64") if kinds == {int} else column
    return pa.array(map(_spell, cells), "string")


def _spell(cell: Any) -> str | None:
    if isinstance(cell, list | dict | tuple):
        with suppress(TypeError):
            return orjson.dumps(cell, option=orjson.OPT_SERIALIZE_NUMPY).decode()
    return None if cell is None or cell is pd.NA else str(cell)


def _is_by_columns(fields: dict[Any, Any]) -> bool:
    """Tell whether an object has pandas' layout {"lat": {"0": 50.1, ...}, "lon": {...}}."""
    if len(fields) < 2 or not all(type(column) is dict and column for column in fields.values()):
        return False
    firsts = (next(iter(column.items())) for column in fields.values())
    return all(
        re.match(r"\d", str(key)) and not isinstance(cell, dict | list) for key, cell in firsts
    )


def _transpose(columns: dict[Any, Any]) -> dict[Any, Any]:
    rows: dict[Any, Any] = {}
    for name, column in columns.items():
        for index, cell in column.items() if type(column) is dict else ():
            rows.setdefault(index, {})[name] = cell
    return rows


def _has_ids_as_keys(fields: dict[Any, Any], name: str) -> bool:
    """Tell a mapping such as {"van-3": [...]} from an object with named fields."""
    inner = [first_value(value) if type(value) is list else value for value in fields.values()]
    if not (all(isinstance(value, dict | None) for value in inner) and any(inner)):
        return False
    keys = list(map(str, fields))
    if 2 * sum(bool(ID_KEY.match(key)) for key in keys) > len(keys):
        return True
    # Keys such as "anna" and "bob" need a heading, or must hold collections that are alike.
    objects = list(filter(None, inner))
    if all(type(value) is list for value in fields.values()):
        are_alike = len(set(map(frozenset, objects))) == 1
    else:
        are_alike = all(type(v) is dict and ID_KEY.match(str(k)) for k, v in objects[0].items())
    has_heading = has_word(name.rpartition(".")[2], f"{VEHICLE_LISTS} {TRIP_LISTS}")
    is_likely = has_heading or (are_alike and len(keys) > 1)
    return is_likely and not any(has_word(key, FIELD_WORDS) for key in keys)


def _as_list(mapping: dict[Any, Any]) -> list[Any]:
    """List the values of a mapping, each with its key as its id, its time or its day."""
    time = TIME_KEY.match(str(first_value(mapping)))
    field = (time.lastgroup or "t") if time else "id"
    return [{field: key, "": value} for key, value in mapping.items()]
