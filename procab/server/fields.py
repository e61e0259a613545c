"""Read and check the fields of a request. Nothing that comes from here can be taken for a path."""

import asyncio
import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any, Self

import orjson
from aiohttp import web

from procab._util import short_list
from procab.server import limits
from procab.server.responses import RefusalError

Cell = str | float | bool | None
Record = dict[str, Cell]
End = tuple[float, float] | str

FLAG_WORDS = {"true": True, "false": False}


class Fields:
    """The members of a JSON object, or the parameters of a GET. An unknown one is refused."""

    def __init__(self, values: dict[str, Any], known: Collection[str]) -> None:
        if unknown := [repr(name[:40]) for name in values if name not in known]:
            raise RefusalError(
                400,
                "InvalidOptions",
                f"There is no field {short_list(unknown)}. The fields are: {', '.join(known)}.",
            )
        self._values = {name: value for name, value in values.items() if value is not None}

    @classmethod
    async def read(cls, request: web.Request, known: Collection[str]) -> Self:
        if request.method != "POST":
            return cls(_parameters(request), known)
        if request.query_string:
            raise RefusalError(400, "InvalidOptions", "A POST takes all its fields in the body.")
        return cls(await _read_object(request), known)

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def flag(self, name: str) -> bool:
        value = self._values.get(name, False)
        value = FLAG_WORDS.get(value.lower()) if isinstance(value, str) else value
        if not isinstance(value, bool):
            raise _invalid(name, "true or false")
        return value

    def count(self, name: str, highest: int) -> int:
        value = self._values.get(name, 0)
        text = str(value) if _is_cell(value) else ""
        if not (re.fullmatch("[0-9]{1,9}", text) and int(text) <= highest):
            raise _invalid(name, f"a whole number from 0 to {highest}")
        return int(text)

    def text(self, name: str) -> str | None:
        """Read text, for which a number may stand."""
        value = self._values.get(name)
        if isinstance(value, bool) or not _is_cell(value):
            raise _invalid(name, f"text of up to {limits.MAX_TEXT_LENGTH} characters")
        return None if value is None else str(value)

    def choice(self, name: str, choices: tuple[str, ...]) -> str:
        """Read one of some words. The first is the default."""
        value = self.text(name) or choices[0]
        if value not in choices:
            raise _invalid(name, f"one of {', '.join(choices)}")
        return value

    def end(self, name: str) -> End:
        """Read a point as `(lat, lon)`, or else the name of a link or a node."""
        value = self._values.get(name)
        if isinstance(value, str) and re.fullmatch(r"(?i)(link|node):.{1,200}", value):
            return value
        if isinstance(value, dict) and value.keys() == {"lat", "lon"} and _is_record(value):
            value = f"{value['lat']},{value['lon']}"
        # A bare pair is refused, since GeoJSON and most people order it differently.
        if isinstance(value, str):
            with suppress(ValueError):
                lat, lon = map(float, value.split(","))
                if abs(lat) <= 90 and abs(lon) <= 180:
                    return lat, lon
        raise _invalid(name, '{"lat": …, "lon": …} in degrees, "LAT,LON", "link:ID" or "node:ID"')

    def labels(self, name: str) -> dict[str, str]:
        """Read an object of names and values."""
        record = _checked_record(self._values.get(name, {}), f"`{name}`")
        return {key: str(value) for key, value in record.items() if value is not None}

    def record(self) -> Record:
        """Return all the fields, which must be plain values."""
        return _checked_record(self._values, "The body")

    def fixes(self) -> list[Record]:
        fixes = self._values.get("fixes")
        if not (isinstance(fixes, list) and fixes):
            raise _invalid("fixes", 'a list of one or more objects, such as {"lat": …, "lon": …}')
        if len(fixes) > limits.MAX_FIXES:
            raise too_big(f"A request may have {limits.MAX_FIXES:,} fixes")
        return [_checked_record(fix, "Each fix") for fix in fixes]


def too_big(limit: str, status: int = 413) -> RefusalError:
    return RefusalError(status, "TooBig", f"{limit} at most.")


def _parameters(request: web.Request) -> dict[str, Any]:
    """Collect the parameters of a URL. Each `context` is NAME=VALUE, as on the command line."""
    values: dict[str, Any] = {}
    for name, value in request.query.items():
        if name == "context":
            column, equals, label = value.partition("=")
            if not equals:
                raise _invalid(name, "NAME=VALUE")
            values.setdefault(name, {})[column] = label
        elif name in values:
            raise _invalid(name[:40], "given once")
        else:
            values[name] = value
    return values


async def _read_object(request: web.Request) -> dict[str, Any]:
    too_large = too_big(f"A body may have {limits.MAX_BODY_BYTES:,} bytes")
    if (request.content_length or 0) > limits.MAX_BODY_BYTES:
        raise too_large
    if request.headers.get("Content-Encoding", "identity") != "identity":
        raise RefusalError(400, "InvalidQuery", "The body must not be compressed.")
    try:
        async with asyncio.timeout(limits.MAX_BODY_WAIT_S):
            body = await request.read()
        content = orjson.loads(body.removeprefix(b"\xef\xbb\xbf"))
    except web.HTTPRequestEntityTooLarge:
        raise too_large from None
    except TimeoutError:
        raise RefusalError(408, "Timeout", "The body took too long to arrive.") from None
    except (orjson.JSONDecodeError, web.RequestPayloadError) as error:
        raise RefusalError(400, "InvalidQuery", f"The body is not JSON: {error}.") from None
    if not isinstance(content, dict):
        raise RefusalError(400, "InvalidQuery", "The body must be a JSON object.")
    return content


def _checked_record(value: Any, subject: str) -> Record:
    if not _is_record(value):
        raise RefusalError(
            400,
            "InvalidValue",
            f"{subject} must be an object of up to {limits.MAX_FIELDS} numbers, flags and texts "
            f"of up to {limits.MAX_TEXT_LENGTH} characters.",
        )
    record: Record = value
    return record


def _is_record(value: Any) -> bool:
    is_object = isinstance(value, dict) and len(value) <= limits.MAX_FIELDS
    return is_object and all(map(_is_cell, [*value, *value.values()]))


def _is_cell(value: Any) -> bool:
    if isinstance(value, str):
        return len(value) <= limits.MAX_TEXT_LENGTH
    return not isinstance(value, list | dict)


def _invalid(name: str, expected: str) -> RefusalError:
    return RefusalError(400, "InvalidValue", f"`{name}` must be {expected}.")
