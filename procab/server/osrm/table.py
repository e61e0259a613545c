"""Answer the service `table`."""

import numpy as np

from procab._util import Floats, distances
from procab.api import Navigator, Table
from procab.server.osrm.answers import Json, Style, indices_of, limits_of, no_segment, ok
from procab.server.osrm.request import MAX_LINK_SIZE_TABLE_CELLS, Request, check_size
from procab.server.osrm.waypoints import snapped_points, write_waypoints


def answer_table(navigator: Navigator, request: Request) -> Json:
    """Answer a request for a matrix."""
    sources = indices_of(request.sources, request)
    destinations = indices_of(request.destinations, request)
    if navigator.costs.walks.depends_on_ends:
        check_size("cells", len(sources) * len(destinations), MAX_LINK_SIZE_TABLE_CELLS)
    found = navigator.table(request.lonlat, limits_of(request), sources, destinations)
    unplaced = np.union1d(
        sources[found.origins.segment < 0], destinations[found.destinations.segment < 0]
    )
    # A grid of points often reaches into the sea, so those get nulls unless they set a limit.
    has_limits = request.radiuses or request.bearings
    if len(unplaced) and (has_limits or len(unplaced) == len(np.union1d(sources, destinations))):
        raise no_segment(unplaced[0])

    xy = navigator.project(request.lonlat)
    style = Style.of(request)
    answer = ok(
        style,
        sources=write_waypoints(navigator, found.origins, xy[sources], style),
        destinations=write_waypoints(navigator, found.destinations, xy[destinations], style),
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


def _straight_lines(
    navigator: Navigator, request: Request, found: Table, sources: Floats, destinations: Floats
) -> Floats:
    """Measure the distance as the crow flies from each source to each destination."""
    if request.fallback_coordinate == "snapped":
        sources = snapped_points(navigator.network, found.origins, sources)
        destinations = snapped_points(navigator.network, found.destinations, destinations)
    return distances(sources[:, None], destinations[None])
