"""The options of each service, and the grammar of their values."""

import math
import re
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

Value = TypeVar("Value")

ANNOTATIONS = ("nodes", "distance", "duration", "datasources", "weight", "speed")
# This is the year 2106. A larger number is a time in milliseconds.
MAX_TIMESTAMP_S = 2**32 - 1
NUMBER = r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"


class UnsupportedValueError(ValueError):
    """OSRM takes the value, but procab has nothing like it. The argument says what it lacks."""


class Grammar(NamedTuple):
    """What an option's value looks like, in words, and a function that parses it.

    The function raises ValueError or KeyError for a malformed value.
    """

    expected: str
    parse: Callable[[str], Any]


def _boolean(text: str) -> bool:
    return {"true": True, "false": False}[text]


def _integer(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,15}", text):
        raise ValueError
    return int(text)


def _timestamp(text: str) -> int:
    if _integer(text) > MAX_TIMESTAMP_S:
        raise ValueError
    return int(text)


def _number(text: str) -> float:
    if not (re.fullmatch(NUMBER, text) and math.isfinite(float(text))):
        raise ValueError
    return float(text)


def _radius(text: str) -> float:
    return math.inf if text in ("", "unlimited") else _number(text)


def _bearing(text: str) -> tuple[int, int]:
    bearing, tolerance = map(_integer, (text or "0,180").split(","))
    return bearing, tolerance


def _word(words: tuple[str, ...], text: str) -> str:
    return words[words.index(text)]


def _each(parse: Callable[[str], Value], text: str) -> list[Value]:
    return [parse(element) for element in text.split(";")]


def _indices(text: str) -> list[int] | None:
    return None if text == "all" else _each(_integer, text)


def _alternatives(text: str) -> int:
    return int(_boolean(text)) if text.isalpha() else _integer(text)


def _words(words: tuple[str, ...], text: str) -> frozenset[str]:
    return frozenset(_word(words, each) for each in text.split(","))


def _annotations(text: str) -> frozenset[str]:
    if text in ("true", "false"):
        return frozenset(ANNOTATIONS if _boolean(text) else ())
    return _words(ANNOTATIONS, text)


def _approach(text: str) -> None:
    if _word(("", "unrestricted", "curb", "opposite"), text) in ("curb", "opposite"):
        raise UnsupportedValueError("a route may reach a point from either side of its road")


def _exclude(text: str) -> None:
    if not text:
        raise ValueError
    if text != "none":
        raise UnsupportedValueError("no class of road can be left out, but an incident closes any")


def _snapping(text: str) -> None:
    if _word(("default", "any"), text) == "any":
        raise UnsupportedValueError("a point snaps only to roads on which a route can begin")


def _one_of(*words: str) -> Grammar:
    return Grammar(f"{', '.join(words[:-1])} or {words[-1]}", partial(_word, words))


_BOOLEAN = Grammar("true or false", _boolean)
_NUMBER = Grammar("a number", _number)
_INDICES = Grammar("all, or indices with ';' between them", _indices)
_GENERAL = {
    "bearings": Grammar("BEARING,RANGE in whole degrees for each point", partial(_each, _bearing)),
    "radiuses": Grammar("metres or unlimited for each point", partial(_each, _radius)),
    "hints": Grammar("any text for each point", partial(_each, str)),
    "approaches": Grammar("unrestricted for each point", partial(_each, _approach)),
    "exclude": Grammar("none", _exclude),
    "snapping": Grammar("default", _snapping),
    "generate_hints": _BOOLEAN,
    "skip_waypoints": _BOOLEAN,
}
_ROUTE_OBJECTS = {
    "steps": _BOOLEAN,
    "annotations": Grammar(f"true, false or some of {','.join(ANNOTATIONS)}", _annotations),
    "geometries": _one_of("polyline", "polyline6", "geojson"),
    "overview": _one_of("simplified", "full", "by_legs", "false"),
    "waypoints": Grammar("indices with ';' between them", partial(_each, _integer)),
}
OPTIONS = {
    "route": {
        **_GENERAL,
        **_ROUTE_OBJECTS,
        "alternatives": Grammar("true, false or a whole number", _alternatives),
        "continue_straight": Grammar(
            "default, true or false", lambda text: None if text == "default" else _boolean(text)
        ),
    },
    "table": {
        **_GENERAL,
        "sources": _INDICES,
        "destinations": _INDICES,
        "annotations": Grammar(
            "duration, distance or both", partial(_words, ("duration", "distance"))
        ),
        "fallback_speed": _NUMBER,
        "fallback_coordinate": _one_of("input", "snapped"),
        "scale_factor": _NUMBER,
    },
    "match": {
        **_GENERAL,
        **_ROUTE_OBJECTS,
        "timestamps": Grammar("whole Unix seconds for each point", partial(_each, _timestamp)),
        "gaps": _one_of("split", "ignore"),
        "tidy": _BOOLEAN,
    },
    "nearest": {**_GENERAL, "number": Grammar("a whole number", _integer)},
}
