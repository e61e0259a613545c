"""Parse and check the URL of a request, with the error codes that OSRM gives."""

import itertools
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

import numpy as np

from procab._util import Floats
from procab.server.osrm import _polylines
from procab.server.osrm.options import NUMBER, OPTIONS, UnsupportedValueError
from procab.server.responses import RefusalError

MAX_COORDINATES = {"route": 500, "table": 1000, "match": 1000, "nearest": 10}
MAX_TABLE_CELLS = 500 * 500
# With link size, each pair of points has costs of its own.
MAX_LINK_SIZE_TABLE_CELLS = 25 * 25
MAX_ALTERNATIVES = 3
MAX_NEAREST = 100
MAX_FACTOR = 10**6
OTHER_SERVICES = ("trip", "tile")
POLYLINE_DECIMALS = {"polyline": 5, "polyline6": 6}
OPTIONS_BY_COORDINATE = ("bearings", "radiuses", "hints", "approaches", "timestamps")
# A message quotes no more of a request than this.
MAX_QUOTED_CHARACTERS = 40

# A polyline may hold a question mark, which some clients do not escape.
_URL = re.compile(
    r"/(?P<service>\w+)/v(?P<version>[0-9]+)/[^/?]+/"
    r"(?:(?P<encoding>polyline6?)\((?P<polyline>[^)]*)\)(?P<suffix>[^/?]*)|(?P<pairs>[^/?]+))"
    r"(?:\?(?P<query>.*))?",
    re.DOTALL,
)
_PAIRS = re.compile(f"{NUMBER},{NUMBER}(?:;{NUMBER},{NUMBER})*")


@dataclass(frozen=True, eq=False)
class Request:
    """A service, its coordinates as rows of longitude and latitude, and OSRM's options."""

    service: str
    lonlat: Floats
    bearings: list[tuple[int, int]] | None = None
    radiuses: list[float] | None = None
    generate_hints: bool = True
    skip_waypoints: bool = False
    steps: bool = False
    annotations: frozenset[str] = frozenset()
    geometries: str = "polyline"
    overview: str = "simplified"
    waypoints: list[int] | None = None
    alternatives: int = 0
    continue_straight: bool | None = None
    sources: list[int] | None = None
    destinations: list[int] | None = None
    fallback_speed: float | None = None
    fallback_coordinate: str = "input"
    scale_factor: float = 1.0
    timestamps: list[int] | None = None
    gaps: str = "split"
    number: int = 1


def refusal(code: str, message: str) -> RefusalError:
    """Make one of the protocol's errors, which all have the status 400."""
    return RefusalError(400, code, message)


def parse_request(target: str) -> Request:
    """Parse a path and its query, as they were sent.

    Raises:
        RefusalError: The request is malformed, too big, or has an option that procab lacks.
    """
    url = _URL.fullmatch(unquote(target))
    if url is None:
        raise refusal("InvalidUrl", "The URL must be /SERVICE/v1/PROFILE/COORDINATES?OPTIONS.")
    service = url["service"]
    if service not in OPTIONS:
        code = "NotImplemented" if service in OTHER_SERVICES else "InvalidService"
        services = ", ".join(OPTIONS)
        raise refusal(code, f"procab has no service {_quote(service)}. It has {services}.")
    if url["version"] != "1":
        raise refusal("InvalidVersion", "The only version of the protocol is v1.")
    lonlat = _parse_coordinates(url)
    options = _parse_options(service, url["query"] or "")
    _check_coordinates(service, lonlat, options)
    # The other options are accepted only with values that change nothing.
    request = Request(
        service,
        lonlat,
        **{name: options[name] for name in options.keys() & Request.__annotations__},
    )
    if options:
        _check_options(request)
    _check_sizes(request)
    return request


def _quote(text: str) -> str:
    return ascii(text[:MAX_QUOTED_CHARACTERS])


def _parse_coordinates(url: re.Match[str]) -> Floats:
    text = url["pairs"] or url["suffix"]
    if text.endswith(".flatbuffers"):
        raise refusal("NotImplemented", "procab has no format 'flatbuffers'. It has json.")
    text = text.removesuffix(".json")
    if url["encoding"] and not text:
        try:
            return _polylines.decode(url["polyline"].encode(), POLYLINE_DECIMALS[url["encoding"]])
        except ValueError:
            raise refusal("InvalidQuery", "The polyline is damaged or cut short.") from None
    if url["encoding"] or not _PAIRS.fullmatch(text):
        raise refusal(
            "InvalidQuery",
            "The coordinates must be LON,LAT;LON,LAT or polyline(...) or polyline6(...), and only "
            ".json may follow them.",
        )
    return np.array(text.replace(";", ",").split(","), np.float64).reshape(-1, 2)


def _parse_options(service: str, query: str) -> dict[str, Any]:
    grammars = OPTIONS[service]
    options = {}
    for setting in filter(None, query.split("&")):
        name, _, text = setting.partition("=")
        if name not in grammars:
            raise refusal(
                "InvalidQuery",
                f"The service {service} has no option {_quote(name)}. "
                f"It has: {', '.join(sorted(grammars))}.",
            )
        try:
            options[name] = grammars[name].parse(text)
        except UnsupportedValueError as reason:
            message = f"procab does not have the option {name}={_quote(text)}: {reason}."
            raise refusal("InvalidValue", message) from None
        except (ValueError, KeyError):
            message = f"The option {name} takes {grammars[name].expected}, not {_quote(text)}."
            raise refusal("InvalidQuery", message) from None
    return options


def _check_coordinates(service: str, lonlat: Floats, options: dict[str, Any]) -> None:
    count = len(lonlat)
    if count < 2 and service != "nearest":
        raise refusal("InvalidOptions", f"The service {service} needs two coordinates or more.")
    for name in OPTIONS_BY_COORDINATE:
        if name in options and len(options[name]) != count:
            raise refusal(
                "InvalidOptions",
                f"The option {name} needs an element for each of the {count} coordinates, but has "
                f"{len(options[name])}.",
            )
    if (np.abs(lonlat) > (180, 90)).any():
        raise refusal("InvalidValue", "A coordinate is no longitude and latitude, in that order.")


def _check_options(request: Request) -> None:
    last = len(request.lonlat) - 1
    indices = {
        "sources": request.sources,
        "destinations": request.destinations,
        "waypoints": request.waypoints,
    }
    for name, values in indices.items():
        if values and max(values) > last:
            raise refusal("InvalidOptions", f"The indices of {name} must be from 0 to {last}.")
    if any(bearing > 360 or tolerance > 180 for bearing, tolerance in request.bearings or ()):
        raise refusal("InvalidOptions", "In bearings, a bearing is up to 360 and a range to 180.")
    if any(radius < 0 for radius in request.radiuses or ()):
        raise refusal("InvalidOptions", "The option radiuses takes no negative radius.")
    if request.number < 1:
        raise refusal("InvalidOptions", "The option number must be 1 or more.")
    factors = {"fallback_speed": request.fallback_speed, "scale_factor": request.scale_factor}
    for name, value in factors.items():
        if value is not None and not 1 / MAX_FACTOR <= value <= MAX_FACTOR:
            limits = f"from {1 / MAX_FACTOR:f} to {MAX_FACTOR}"
            raise refusal("InvalidOptions", f"The option {name} must be {limits}.")
    _check_orders(request)


def _check_orders(request: Request) -> None:
    waypoints = request.waypoints
    if waypoints and (
        (waypoints[0], waypoints[-1]) != (0, len(request.lonlat) - 1)
        or any(first >= second for first, second in itertools.pairwise(waypoints))
    ):
        message = "The indices of waypoints must rise from the first coordinate to the last."
        raise refusal("InvalidValue", message)
    if request.timestamps and request.timestamps != sorted(request.timestamps):
        raise refusal("InvalidValue", "The timestamps must not go back in time.")
    if request.service == "match" and any(each < 180 for _, each in request.bearings or ()):
        raise refusal(
            "InvalidValue",
            "procab does not have the option bearings for match: the direction of travel is "
            "taken from the order of the points.",
        )


def _check_sizes(request: Request) -> None:
    count = len(request.lonlat)
    sizes = [
        ("coordinates", count, MAX_COORDINATES[request.service]),
        ("alternatives", request.alternatives, MAX_ALTERNATIVES),
        ("nearest roads", request.number, MAX_NEAREST),
    ]
    if request.service == "table":
        rows = len(request.sources or request.lonlat)
        columns = len(request.destinations or request.lonlat)
        sizes.append(("sources or destinations", max(rows, columns), MAX_COORDINATES["table"]))
        sizes.append(("cells", rows * columns, MAX_TABLE_CELLS))
    for each in sizes:
        check_size(*each)


def check_size(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise refusal("TooBig", f"The request has {size:,} {name}, and the limit is {limit:,}.")
