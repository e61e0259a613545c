"""Answer the service `match`."""

import numpy as np

from procab._util import Bools, Ints, indptr_from_starts, run_starts
from procab.api import Navigator
from procab.server.osrm.answers import Json, Style, indices_of, no_segment, ok
from procab.server.osrm.request import Request, refusal
from procab.server.osrm.route_objects import write_routes
from procab.server.osrm.waypoints import write_waypoints
from procab.traces import Tracks

# A trace is split at a silence that is longer than this, and than so many of its usual intervals.
MIN_GAP_S = 60
MIN_GAP_INTERVALS = 10
ACCURACY_RANGE_M = (0.01, 10_000)
# A fix whose road has a lower confidence counts as having an alternative.
MIN_UNAMBIGUOUS_CONFIDENCE = 0.9


def answer_match(navigator: Navigator, request: Request) -> Json:
    """Answer a request to match a trace."""
    xy = navigator.project(request.lonlat)
    tracks, fix = _tracks(request)
    is_stop = np.zeros(len(tracks.columns["lat"]), bool)
    stops = indices_of(request.waypoints, request)
    is_stop[fix[stops]] = True
    found = navigator.match(tracks, is_stop)
    is_first = run_starts(fix)
    part = np.where(is_first, found.part[fix], -1)
    if part.max() < 0:
        if not navigator.are_on_map(request.lonlat).any():
            raise no_segment(0)
        raise refusal("NoMatch", "No route explains the trace.")
    if request.waypoints and (part[stops] != 0).any():
        raise refusal("NoMatch", "One of the waypoints is unmatched, or a gap lies between two.")

    style = Style.of(request)
    matchings = write_routes(navigator, found.itineraries, style)
    for matching, confidence in zip(matchings, found.confidence.round(3).tolist(), strict=True):
        matching["confidence"] = confidence
    waypoints = write_waypoints(navigator, found.fixes.take(fix), xy, style)
    is_ambiguous = found.fix_confidence[fix] < MIN_UNAMBIGUOUS_CONFIDENCE
    tracepoints = _tracepoints(waypoints, part, is_stop[fix], is_ambiguous) if waypoints else []
    return ok(style, tracepoints=tracepoints, matchings=matchings)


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
