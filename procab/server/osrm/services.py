"""Answer the services route, table, match and nearest."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from procab._util import Bools, Floats, Ints, distances, indptr_from_starts, run_starts
from procab.api import Navigator, Positions, Table
from procab.predict import (
    MAX_SNAP_DISTANCE_M,
    Itineraries,
    Routes,
    SnapLimits,
    UnanswerableError,
    UnplacedPointError,
)
from procab.server.osrm.request import MAX_LINK_SIZE_TABLE_CELLS, Request, check_size, refusal
from procab.server.osrm.routes import Style, write_routes
from procab.server.osrm.waypoints import snapped_points, write_waypoints
from procab.server.responses import RefusalError
from procab.traces import Tracks

# A trace is split at a silence that is longer than this, and than so many of its usual intervals.
MIN_GAP_S = 60
MIN_GAP_INTERVALS = 10
ACCURACY_RANGE_M = (0.01, 10_000)
# A fix whose road has a lower confidence counts as having an alternative.
MIN_UNAMBIGUOUS_CONFIDENCE = 0.9

Json = dict[str, Any]


def is_plain_route(request: Request) -> bool:
    """Tell whether a request is for a route between two points that snap freely."""
    if request.service != "route" or len(request.lonlat) > 2:
        return False
    return not ((request.bearings or request.radiuses) and _limits(request).can_bind)


def plain_routes(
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
        waypoints = _waypoints(navigator, positions, ends[row[best]].reshape(-1, 2), style)
        for index, each in enumerate(row[best].tolist()):
            answers[each] = _ok(style, waypoints=waypoints[2 * index : 2 * index + 2], routes=[])
        for each, route in zip(row.tolist(), routes, strict=True):
            answers[each]["routes"].append(route)
    return [
        answers.get(each) or _no_route(navigator.explain_failure(ends[each]))
        for each in range(len(requests))
    ]


def route(navigator: Navigator, request: Request) -> Json:
    """Answer a request for a route that has via points, bearings or radiuses."""
    xy = navigator.project(request.lonlat)
    stops = _indices(request.waypoints, request)
    goes_straight = request.continue_straight
    if goes_straight is None:
        goes_straight = navigator.has_motor
    try:
        itineraries = navigator.route_through(
            xy,
            _limits(request),
            stops,
            may_turn_round=not goes_straight,
            alternatives=request.alternatives,
        )
    except UnanswerableError as reason:
        raise _no_route(reason) from None
    style = Style.of(request)
    waypoints = _waypoints(navigator, _stop_positions(itineraries), xy[stops], style)
    ends = np.stack([xy[stops[:-1]], xy[stops[1:]]], axis=1)[itineraries.legs.row]
    routes = write_routes(navigator, itineraries, style, ends)
    return _ok(style, waypoints=waypoints, routes=routes)


def table(navigator: Navigator, request: Request) -> Json:
    """Answer a request for a matrix."""
    sources = _indices(request.sources, request)
    destinations = _indices(request.destinations, request)
    if navigator.costs.walks.depends_on_ends:
        check_size("cells", len(sources) * len(destinations), MAX_LINK_SIZE_TABLE_CELLS)
    found = navigator.table(request.lonlat, _limits(request), sources, destinations)
    unplaced = np.union1d(
        sources[found.origins.segment < 0], destinations[found.destinations.segment < 0]
    )
    # A grid of points often reaches into the sea, so those get nulls unless they set a limit.
    has_limits = request.radiuses or request.bearings
    if len(unplaced) and (has_limits or len(unplaced) == len(np.union1d(sources, destinations))):
        raise _no_segment(unplaced[0])

    xy = navigator.project(request.lonlat)
    style = Style.of(request)
    answer = _ok(
        style,
        sources=_waypoints(navigator, found.origins, xy[sources], style),
        destinations=_waypoints(navigator, found.destinations, xy[destinations], style),
    )
    duration_s = found.duration_s
    length_m = found.length_m
    if request.fallback_speed:
        straight_m = _straight_lines(navigator, request, found, xy[sources], xy[destinations])
        is_missing = np.isnan(duration_s)
        duration_s = np.where(is_missing, straight_m / request.fallback_speed, duration_s)
        length_m = np.where(is_missing, straight_m, length_m)
        answer["fallback_speed_cells"] = np.argwhere(is_missing).tolist()
    matrices = {"duration": duration_s * request.scale_factor, "distance": length_m}
    for name in sorted(request.annotations or ["duration"]):
        # Adding zero turns -0.0 into 0.0.
        answer[f"{name}s"] = np.ascontiguousarray(matrices[name].round(1) + 0.0)
    return answer


def match(navigator: Navigator, request: Request) -> Json:
    """Answer a request to match a trace."""
    xy = navigator.project(request.lonlat)
    tracks, fix = _tracks(request)
    is_stop = np.zeros(len(tracks.columns["lat"]), bool)
    stops = _indices(request.waypoints, request)
    is_stop[fix[stops]] = True
    found = navigator.match(tracks, is_stop)
    is_first = run_starts(fix)
    part = np.where(is_first, found.part[fix], -1)
    if part.max() < 0:
        if not navigator.are_on_map(request.lonlat).any():
            raise _no_segment(0)
        raise refusal("NoMatch", "No route explains the trace.")
    if request.waypoints and (part[stops] != 0).any():
        raise refusal("NoMatch", "One of the waypoints is unmatched, or a gap lies between two.")

    style = Style.of(request)
    matchings = write_routes(navigator, found.itineraries, style)
    for matching, confidence in zip(matchings, found.confidence.round(3).tolist(), strict=True):
        matching["confidence"] = confidence
    waypoints = _waypoints(navigator, found.fixes.take(fix), xy, style)
    is_ambiguous = found.fix_confidence[fix] < MIN_UNAMBIGUOUS_CONFIDENCE
    tracepoints = _tracepoints(waypoints, part, is_stop[fix], is_ambiguous) if waypoints else []
    return _ok(style, tracepoints=tracepoints, matchings=matchings)


def nearest(navigator: Navigator, request: Request) -> Json:
    """Answer a request for the nearest roads. For several points there is a list of each."""
    xy = navigator.project(request.lonlat)
    style = Style.of(request)
    network = navigator.network
    lists: list[Any] = []
    for point, found in enumerate(navigator.nearest(xy, _limits(request), request.number)):
        if not len(found.segment):
            error = _no_segment(point)
            if len(xy) == 1:
                raise error
            lists.append({"code": error.code, "message": str(error)})
            continue
        waypoints = _waypoints(navigator, found, xy[[point] * len(found.segment)], style)
        chords = network.shapes.chords(found.segment, found.offset, found.offset)
        nodes = network.roads.node_ids(np.column_stack([chords.from_point, chords.to_point]))
        lists.append([each | {"nodes": pair} for each, pair in zip(waypoints, nodes, strict=False)])
    return _ok(style, waypoints=lists if len(lists) > 1 else lists[0])


SERVICES: dict[str, Callable[[Navigator, Request], Json]] = {
    "route": route,
    "table": table,
    "match": match,
    "nearest": nearest,
}


def _ok(style: Style, **members: Any) -> Json:
    if style.skip_waypoints:
        members = {name: members[name] for name in members.keys() & {"routes", "matchings"}}
    return {"code": "Ok", **members}


def _no_route(reason: UnanswerableError) -> RefusalError:
    if isinstance(reason, UnplacedPointError):
        return _no_segment(reason.index)
    return refusal("NoRoute", f"There is no route: {reason}.")


def _no_segment(index: int) -> RefusalError:
    # VROOM reads the index from a message that begins with exactly these words.
    return refusal(
        "NoSegment",
        f"Could not find a matching segment for coordinate {index}. It is LON,LAT, and needs an "
        f"open road within {MAX_SNAP_DISTANCE_M:.0f} m that fits its radius and its bearing.",
    )


def _indices(given: list[int] | None, request: Request) -> Ints:
    return np.arange(len(request.lonlat)) if given is None else np.array(given)


def _limits(request: Request) -> SnapLimits:
    limits = SnapLimits.none(len(request.lonlat))
    if request.radiuses:
        limits.radius_m[:] = request.radiuses
    if request.bearings:
        limits.bearing[:], limits.tolerance[:] = np.transpose(request.bearings)
    return limits


def _waypoints(navigator: Navigator, positions: Positions, xy: Floats, style: Style) -> list[Json]:
    if style.skip_waypoints:
        return []
    return write_waypoints(navigator.network, positions, xy, with_hints=style.generate_hints)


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


def _straight_lines(
    navigator: Navigator, request: Request, found: Table, sources: Floats, destinations: Floats
) -> Floats:
    """Measure the distance as the crow flies from each source to each destination."""
    if request.fallback_coordinate == "snapped":
        sources = snapped_points(navigator.network, found.origins, sources)
        destinations = snapped_points(navigator.network, found.destinations, destinations)
    return distances(sources[:, None], destinations[None])


def _tracks(request: Request) -> tuple[Tracks, Ints]:
    """Split a trace at its gaps. Also return each coordinate's fix, which equal times share."""
    count = len(request.lonlat)
    time = np.array(request.timestamps or np.full(count, np.nan), np.float64)
    accuracy = np.array(request.radiuses or [np.inf] * count)
    is_new = run_starts(time)
    lon, lat = np.ascontiguousarray(request.lonlat[is_new].T)
    columns = {
        "time": time[is_new],
        "lat": lat,
        "lon": lon,
        "accuracy": np.where(accuracy < np.inf, accuracy.clip(*ACCURACY_RANGE_M), np.nan)[is_new],
    }
    seconds = np.diff(columns["time"])
    is_gap = np.zeros(len(seconds), bool)
    if request.gaps == "split" and request.timestamps and len(seconds):
        is_gap = seconds > max(MIN_GAP_S, MIN_GAP_INTERVALS * np.median(seconds))
    return Tracks(columns, indptr_from_starts(np.append(True, is_gap))), np.cumsum(is_new) - 1


def _tracepoints(
    waypoints: list[Json], part: Ints, is_stop: Bools, is_ambiguous: Bools
) -> list[Json | None]:
    tracepoints: list[Json | None] = [None] * len(waypoints)
    stops_so_far = [0] * (part.max() + 1)
    for point in np.flatnonzero(part >= 0).tolist():
        matching = int(part[point])
        tracepoints[point] = waypoints[point] | {
            "matchings_index": matching,
            "waypoint_index": stops_so_far[matching] if is_stop[point] else None,
            "alternatives_count": int(is_ambiguous[point]),
        }
        stops_so_far[matching] += int(is_stop[point])
    return tracepoints
