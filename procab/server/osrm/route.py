"""Answer the service `route`."""

from collections.abc import Sequence

import numpy as np

from procab._util import Ints, run_starts
from procab.api import Navigator, Positions
from procab.predict import (
    Itineraries,
    Routes,
    UnanswerableError,
    UnplacedPointError,
)
from procab.server.osrm.answers import Json, Style, indices_of, limits_of, no_segment, ok
from procab.server.osrm.request import Request, refusal
from procab.server.osrm.route_objects import write_routes
from procab.server.osrm.waypoints import write_waypoints
from procab.server.responses import RefusalError


def is_plain_route(request: Request) -> bool:
    """Tell whether a request is for a route between two points that snap freely."""
    if request.service != "route" or len(request.lonlat) > 2:
        return False
    return not ((request.bearings or request.radiuses) and limits_of(request).can_bind)


def answer_plain_routes(
    navigator: Navigator, requests: Sequence[Request], style: Style, alternatives: int
) -> list[Json | RefusalError]:
    """Answer many requests for a plain route as one batch."""
    xy = navigator.project(np.concatenate([request.lonlat for request in requests]))
    ends = xy.reshape(-1, 2, 2)
    itineraries = navigator.routes(ends, alternatives)
    answers: dict[int, Json] = {}
    if len(row := itineraries.legs.row):
        routes = write_routes(navigator, itineraries, style, ends[row])
        best = np.flatnonzero(run_starts(row))
        positions = _end_positions(itineraries.legs, best)
        waypoints = write_waypoints(navigator, positions, ends[row[best]].reshape(-1, 2), style)
        for index, each in enumerate(row[best].tolist()):
            answers[each] = ok(style, waypoints=waypoints[2 * index : 2 * index + 2], routes=[])
        for each, route in zip(row.tolist(), routes, strict=True):
            answers[each]["routes"].append(route)
    return [
        answers.get(each) or _no_route(navigator.explain_failure(ends[each]))
        for each in range(len(requests))
    ]


def answer_route(navigator: Navigator, request: Request) -> Json:
    """Answer a request for a route that has via points, bearings or radiuses."""
    xy = navigator.project(request.lonlat)
    stops = indices_of(request.waypoints, request)
    goes_straight = request.continue_straight
    if goes_straight is None:
        goes_straight = navigator.has_motor
    try:
        itineraries = navigator.route_through(
            xy,
            limits_of(request),
            stops,
            may_turn_round=not goes_straight,
            alternatives=request.alternatives,
        )
    except UnanswerableError as reason:
        raise _no_route(reason) from None
    style = Style.of(request)
    waypoints = write_waypoints(navigator, _stop_positions(itineraries), xy[stops], style)
    ends = np.stack([xy[stops[:-1]], xy[stops[1:]]], axis=1)[itineraries.legs.row]
    routes = write_routes(navigator, itineraries, style, ends)
    return ok(style, waypoints=waypoints, routes=routes)


def _no_route(reason: UnanswerableError) -> RefusalError:
    if isinstance(reason, UnplacedPointError):
        return no_segment(reason.index)
    return refusal("NoRoute", f"There is no route: {reason}.")


def _end_positions(legs: Routes, rows: Ints) -> Positions:
    """List the start and then the end of each of some legs."""
    first = legs.indptr[rows]
    last = legs.indptr[rows + 1] - 1
    segment = legs.segment[np.array([first, last])]
    return Positions(segment.ravel("F"), np.array([legs.start[first], legs.end[last]]).ravel("F"))


def _stop_positions(itineraries: Itineraries) -> Positions:
    """List the start of the first route, and the end of each of its legs."""
    legs = np.arange(itineraries.indptr[1])
    return _end_positions(itineraries.legs, legs).take(np.append(0, 2 * legs + 1))
