"""Connect zones to the network: choose the junctions at which a polygon's trips begin and end.

A polygon is halved by a k-d tree into parts with equally many trip ends. The junction nearest to
the middle of a part is its connector, which takes that part's share of the zone's trips.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from procab._util import Floats, Ints, distances, group_ids, indptr_from_sizes, take_groups
from procab.model import FittedModel
from procab.network import ROAD_CLASSES
from procab.predict.cut_off import find_cut_off_states
from procab.traces import EndKind, Ends

if TYPE_CHECKING:
    import pandas as pd

    from procab.traces import Places

# A zone is halved at most this often, and so has at most eight connectors.
MAX_SPLITS = 3
# A part with fewer junctions than this is not halved.
MIN_SPLIT_JUNCTIONS = 16
# Beside the real ones, each kilometre of street counts as this many trip ends.
PSEUDO_ENDS_PER_KM = 1.0
# Trips hardly ever begin or end on these classes of road.
THROUGH_CLASSES = "motorway", "trunk", "link", "ferry"
THROUGH_ROAD_WEIGHT = 1e-3


class Connectors(NamedTuple):
    """The points, links and nodes that stand for some places.

    Attributes:
        ends: The connectors of all places, one place after another.
        indptr: Which connectors belong to each place. Each has at least one.
        share: Each connector's share of its place's trips.
        ids: The id of each place, if they are zones.
    """

    ends: Ends
    indptr: Ints
    share: Floats
    ids: "pd.Index[str] | None" = None

    @classmethod
    def direct(cls, ends: Ends) -> "Connectors":
        """Let each place stand for itself."""
        return cls(ends, np.arange(len(ends.kind) + 1), np.ones(len(ends.kind)))

    def take(self, places: Ints) -> "Connectors":
        rows, indptr = take_groups(self.indptr, places)
        return Connectors(self.ends.take(rows), indptr, self.share[rows])

    def in_place_of(self, ends: Ends) -> "Connectors":
        """Replace the ends that name one of these zones by its connectors, and keep the others."""
        import pandas as pd

        assert self.ids is not None
        zone = self.ids.get_indexer(pd.Index(ends.id))
        is_known = (ends.kind == EndKind.ZONE) & (zone >= 0)
        own = Connectors.direct(ends)
        both = Connectors(
            Ends.join([self.ends, ends]),
            np.append(self.indptr, self.indptr[-1] + own.indptr[1:]),
            np.append(self.share, own.share),
        )
        return both.take(np.where(is_known, zone, len(self.ids) + np.arange(len(zone))))


class _Junctions(NamedTuple):
    """The nodes that can be both reached and left, with the trip ends to be expected at each."""

    id: Ints
    xy: Floats
    weight: Floats


def connect_places(model: FittedModel, places: "Places", *, spread: bool) -> Connectors:
    """Give each polygon one junction or, with `spread`, several.

    A polygon that covers none gets a point inside it. Any other place is its own connector.
    """
    is_polygon = places.ends.kind == EndKind.ZONE
    if not is_polygon.any():
        return Connectors.direct(places.ends)._replace(ids=places.ids)
    model.network.require_coordinates("no polygon can be placed on them", "Name links instead.")
    junctions = _find_junctions(model)
    lon, lat = model.network.shapes.unproject(junctions.xy).T
    covered, place = places.polygons_at(lat, lon)
    covered = covered[np.lexsort((covered, place))]
    by_place = np.split(covered, indptr_from_sizes(np.bincount(place, None, len(places)))[1:-1])
    splits = MAX_SPLITS if spread else 0
    parts = [
        _split(junctions, inside, splits) if len(inside) and is_polygon[index] else []
        for index, inside in enumerate(by_place)
    ]

    has_nodes = np.array([bool(each) for each in parts])
    indptr = indptr_from_sizes(np.array([max(len(each), 1) for each in parts]))
    kind = np.where(is_polygon, EndKind.POINT, places.ends.kind)
    ends = Ends(kind, places.ends.id, *places.centres).take(group_ids(indptr))
    is_node = has_nodes[group_ids(indptr)]
    all_parts = [part for each in parts for part in each]
    ends.kind[is_node] = EndKind.NODE
    ends.id[is_node] = [str(junctions.id[_middle(junctions, part)]) for part in all_parts]
    weight = np.ones(indptr[-1])
    weight[is_node] = [junctions.weight[part].sum() for part in all_parts]
    share = weight / np.add.reduceat(weight, indptr[:-1])[group_ids(indptr)]
    return Connectors(ends, indptr, share, places.ids)


def _find_junctions(model: FittedModel) -> _Junctions:
    network = model.network
    _, first_segment, node = np.unique(
        network.roads.start_node.ravel(), return_index=True, return_inverse=True
    )
    count = len(first_segment)
    segment = network.state_segment
    length = network.shapes.length[segment]
    tail = node[segment]
    head = node[segment ^ 1]
    cut_off = find_cut_off_states(model)
    is_connected = np.bincount(tail, ~cut_off.no_way_out, count) > 0
    is_connected &= np.bincount(head, ~cut_off.no_way_in, count) > 0

    is_through = np.isin(ROAD_CLASSES, THROUGH_CLASSES)[network.roads.road_class[segment >> 1]]
    pseudo_ends = PSEUDO_ENDS_PER_KM * length / 1000 * np.where(is_through, THROUGH_ROAD_WEIGHT, 1)
    weight = np.bincount(tail, pseudo_ends / 2, count) + np.bincount(head, pseudo_ends / 2, count)
    ends = model.trip_ends
    state = np.append(ends.first_state, ends.last_state[~ends.left_map])
    offset = np.append(ends.first_offset, ends.last_offset[~ends.left_map])
    weight += np.bincount(
        np.where(offset < length[state] / 2, tail[state], head[state]), None, count
    )

    leaving = first_segment[is_connected]
    xy = network.shapes.point_at(leaving, np.zeros(len(leaving)))
    return _Junctions(network.start_node_ids[leaving], xy, weight[is_connected].astype(np.float64))


def _split(junctions: _Junctions, part: Ints, splits: int) -> list[Ints]:
    """Halve some junctions repeatedly, at the weighted median of the axis of greater variance."""
    if not splits or len(part) < MIN_SPLIT_JUNCTIONS:
        return [part]
    xy = junctions.xy[part]
    weight = junctions.weight[part]
    variance = np.average((xy - np.average(xy, 0, weight)) ** 2, 0, weight)
    order = np.argsort(xy[:, variance.argmax()], kind="stable")
    weight_before = np.cumsum(weight[order])[:-1]
    cut = np.abs(weight_before - weight.sum() / 2).argmin() + 1
    halves = np.split(part[order], [cut])
    return [each for half in halves for each in _split(junctions, half, splits - 1)]


def _middle(junctions: _Junctions, part: Ints) -> int:
    """Choose the junction nearest to the weighted mean of a part, among its heavier ones."""
    weight = junctions.weight[part]
    heavier = part[weight >= np.median(weight)]
    mean = np.average(junctions.xy[part], 0, weight)
    return int(heavier[distances(junctions.xy[heavier], mean).argmin()])
