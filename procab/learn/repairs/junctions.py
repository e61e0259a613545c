"""Find the parts of a line that the network lacks, and join them to it as roads."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely

from procab._util import Floats, Ints, distances, group_ids, indptr_from_sizes, take_groups
from procab.learn.repairs._curves import cheapest_path, nearest_points
from procab.learn.repairs.changes import are_never_opened
from procab.network import (
    ROAD_CLASSES,
    UNITS_PER_DEGREE,
    AddedRoad,
    Junction,
    NearbyRoads,
    Network,
)

# A metre of known road costs 1 on the line, and 2 at this share of the GPS tolerance from it.
# A closed segment must lie closer, or the line is more likely a missing road beside it.
OPEN_DOUBLING_TOLERANCES = 0.4
CLOSED_DOUBLING_TOLERANCES = 0.25
# A metre of new road costs this, and each of its ends costs so many metres: more if it cuts a road.
NEW_ROAD_COST = 4.0
NODE_COST_M = 20.0
CUT_COST_M = 80.0
# A junction this close to a node is put on the node.
SNAP_M = 15.0
# A shape keeps only the points that it needs to stay this close to the line.
SHAPE_TOLERANCE_M = 2.0
# A road that crosses one of these passes over or under it.
IS_GRADE_SEPARATED = np.isin(ROAD_CLASSES, ["motorway", "trunk", "link", "ferry"])
DEFAULT_CLASS = ROAD_CLASSES.index("residential")
DEFAULT_KMH = 30.0


class _Place(NamedTuple):
    """A road of the network, and an offset along its forward segment."""

    road: int
    offset: float


def missing_roads(line: Floats, network: Network, tolerance_m: float) -> list[list[AddedRoad]]:
    """Follow a line by the cheapest mix of known roads and new ones. List each run of new ones."""
    is_near = np.isfinite(network.spatial_index.distance_to_road(line, tolerance_m / 2))
    if is_near.sum() < 2:
        return []
    line = line[is_near.argmax() : len(line) - is_near[::-1].argmax()]
    near = network.spatial_index.near(line, tolerance_m)
    path = _follow(line, near, network, tolerance_m)
    on_roads = np.flatnonzero(path >= len(line))
    runs = []
    for leaves, rejoins in itertools.pairwise(on_roads.tolist()):
        if rejoins > leaves + 1:
            rows = path[[leaves, rejoins]] - len(line)
            start, end = map(_Place, near.road[rows], near.offset[rows])
            runs.append(_roads_between(start, end, line[path[leaves + 1 : rejoins]], network))
    return [run for run in runs if run]


def _follow(line: Floats, near: NearbyRoads, network: Network, tolerance_m: float) -> Ints:
    """Find the cheapest path from a road at the line's start to one at its end.

    The vertices are the line's points, their projections on the roads, and those roads' nodes.
    """
    point = group_ids(near.indptr)
    projection = len(line) + np.arange(len(point))
    step = np.arange(len(line) - 1)
    reach_cost = NEW_ROAD_COST * near.distance
    to_node_m = np.minimum(near.offset, network.shapes.length[2 * near.road] - near.offset)
    junction_cost = reach_cost + np.where(to_node_m > SNAP_M, CUT_COST_M, NODE_COST_M)
    arcs = [
        (step, step + 1, NEW_ROAD_COST * distances(line[1:], line[:-1])),
        (point, projection, junction_cost),
        (projection, point, junction_cost),
        *_road_arcs(line, near, network, tolerance_m),
    ]
    start, end = max(arc[0].max() for arc in arcs) + np.array([1, 2])
    is_first, is_last = point == 0, point == len(line) - 1
    arcs.append((np.full(is_first.sum(), start), projection[is_first], reach_cost[is_first]))
    arcs.append((projection[is_last], np.full(is_last.sum(), end), reach_cost[is_last]))
    source, target, cost = map(np.concatenate, zip(*arcs, strict=True))
    order = np.argsort(source, kind="stable")
    indptr = indptr_from_sizes(np.bincount(source, minlength=end + 1))
    return cheapest_path(indptr, target[order], cost[order] + 1e-6, start, end)[1:-1]


def _road_arcs(
    line: Floats, near: NearbyRoads, network: Network, tolerance_m: float
) -> Iterator[tuple[Ints, Ints, Floats]]:
    """Yield the sources, targets and costs of the arcs along the roads, forward and backward."""
    shapes = network.shapes
    roads = np.unique(near.road)
    _, node = np.unique(network.roads.start_node[roads].ravel(), return_inverse=True)
    # Each road is a chain from its start node, through the projections, to its end node.
    vertex = len(line) + np.append(np.arange(len(near.road)), len(near.road) + node)
    road = np.append(near.road, roads.repeat(2))
    offset = np.append(near.offset, np.outer(shapes.length[2 * roads] + 1e-6, [-1e-9, 1]))
    order = np.lexsort((offset, road))
    vertex, road, offset = vertex[order], road[order], offset[order]
    link = np.flatnonzero(np.diff(road) == 0)
    middle = shapes.point_at(2 * road[link], (offset[link] + offset[link + 1]) / 2)
    tolerances = nearest_points(middle, line)[0] / tolerance_m
    for is_backward in (0, 1):
        segment = 2 * road[link] + is_backward
        is_open = network.segment_state[segment] >= 0
        doubling = np.where(is_open, OPEN_DOUBLING_TOLERANCES, CLOSED_DOUBLING_TOLERANCES)
        cost = np.diff(offset)[link] * (1 + (tolerances / doubling) ** 2)
        cost[are_never_opened(segment, network)] *= 2 * NEW_ROAD_COST
        yield vertex[link + is_backward], vertex[link + 1 - is_backward], cost


def _roads_between(start: _Place, end: _Place, points: Floats, network: Network) -> list[AddedRoad]:
    """Build the roads through these points, with a junction at each street that they cross."""
    start, end = _snapped(start, network), _snapped(end, network)
    line = shapely.LineString(np.vstack([_point(start, network), points, _point(end, network)]))
    point_m = shapely.line_locate_point(line, shapely.points(points))
    stops = [(0.0, start), *_crossings(line, points, network), (line.length, end)]
    road_class, kmh = _class_and_speed([start.road, end.road], network)
    roads = []
    for (from_m, first), (to_m, last) in itertools.pairwise(stops):
        inner = points[(point_m > from_m + SNAP_M) & (point_m < to_m - SNAP_M)]
        part = shapely.LineString(np.vstack([_point(first, network), inner, _point(last, network)]))
        lonlat = network.shapes.unproject(shapely.get_coordinates(part.simplify(SHAPE_TOLERANCE_M)))
        junctions = _junction(first, network), _junction(last, network)
        if part.length > 0:
            roads.append(
                AddedRoad(
                    np.round(lonlat * UNITS_PER_DEGREE).astype(np.int64),
                    *junctions,
                    is_two_way=True,
                    road_class=road_class,
                    speed_kmh=kmh,
                )
            )
    return roads


def _class_and_speed(joined: list[int], network: Network) -> tuple[int, float]:
    """Take the lesser class and speed of the joined roads, unless they are ferries or closed."""
    roads = network.roads
    alike = [road for road in joined if roads.accessible[road] and not network.is_ferry[2 * road]]
    if not alike:
        return DEFAULT_CLASS, DEFAULT_KMH
    return int(roads.road_class[alike].max()), float(roads.speed_limit_kmh[alike].min())


def _crossings(
    line: shapely.LineString, points: Floats, network: Network
) -> Iterator[tuple[float, _Place]]:
    """Yield the distance along the line and the place of each street that it crosses."""
    shapes = network.shapes
    roads = np.unique(network.spatial_index.near(points, SNAP_M).road)
    roads = roads[~IS_GRADE_SEPARATED[network.roads.road_class[roads]]]
    if not len(roads):
        return
    rows, indptr = take_groups(shapes.indptr, roads)
    streets = np.asarray(shapely.linestrings(shapes.xy[rows], indices=group_ids(indptr)))
    # A street that ends just short of the line is taken to reach it.
    meetings = [shapely.intersection(streets, line), shapely.boundary(streets)]
    xy, index = shapely.get_coordinates(np.concatenate(meetings), return_index=True)
    is_on_line = shapely.distance(line, shapely.points(xy)) < SNAP_M / 2
    meets = shapely.points(xy[is_on_line])
    street = index[is_on_line] % len(roads)
    offsets = shapely.line_locate_point(streets[street], meets)
    places = map(_Place, roads[street].tolist(), offsets.tolist())
    snapped = [_snapped(place, network) for place in places]
    found = zip(np.asarray(shapely.line_locate_point(line, meets)).tolist(), snapped, strict=True)
    previous_m = 0.0
    for along_m, place in sorted(found):
        if previous_m + SNAP_M < along_m < line.length - SNAP_M:
            previous_m = along_m
            yield along_m, place


def _snapped(place: _Place, network: Network) -> _Place:
    length = network.shapes.length[2 * place.road]
    if min(place.offset, length - place.offset) > SNAP_M:
        return place
    return _Place(place.road, length * (place.offset > length / 2))


def _point(place: _Place, network: Network) -> Floats:
    point: Floats = network.shapes.point_at(np.array([2 * place.road]), np.array([place.offset]))[0]
    return point


def _junction(place: _Place, network: Network) -> Junction:
    """Name a place by its uncut road."""
    provenance = network.provenance
    share = place.offset / network.shapes.length[2 * place.road]
    fraction = np.interp(share, [0, 1], provenance.span[place.road])
    return Junction(int(provenance.whole_road[place.road]), float(fraction))
