"""What the services share: the options that they all read, and the frame of an answer."""

from typing import Any, NamedTuple

import numpy as np

from procab._util import Ints
from procab.predict import MAX_SNAP_DISTANCE_M, SnapLimits
from procab.server.osrm.request import Request, refusal
from procab.server.responses import RefusalError

Json = dict[str, Any]


class Style(NamedTuple):
    """The options that shape an answer, but do not change its routes."""

    steps: bool
    annotations: frozenset[str]
    geometries: str
    overview: str
    generate_hints: bool
    skip_waypoints: bool

    @classmethod
    def of(cls, request: Request) -> "Style":
        return cls._make(getattr(request, name) for name in cls._fields)


def ok(style: Style, **members: Any) -> Json:
    """Make the answer to a request that succeeded."""
    if style.skip_waypoints:
        members = {name: members[name] for name in members.keys() & {"routes", "matchings"}}
    return {"code": "Ok", **members}


def no_segment(index: int) -> RefusalError:
    # VROOM reads the index from a message that begins with exactly these words.
    return refusal(
        "NoSegment",
        f"Could not find a matching segment for coordinate {index}. It is LON,LAT, and needs an "
        f"open road within {MAX_SNAP_DISTANCE_M:.0f} m that fits its radius and its bearing.",
    )


def indices_of(given: list[int] | None, request: Request) -> Ints:
    """Return the indices that an option gives, or else those of all coordinates."""
    return np.arange(len(request.lonlat)) if given is None else np.array(given)


def limits_of(request: Request) -> SnapLimits:
    limits = SnapLimits.none(len(request.lonlat))
    if request.radiuses:
        limits.radius_m[:] = request.radiuses
    if request.bearings:
        limits.bearing[:], limits.tolerance[:] = np.transpose(request.bearings)
    return limits
