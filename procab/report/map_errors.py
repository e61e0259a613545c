"""The map layer of likely map errors: where several training trips did what the map forbids."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from procab._util import Floats, Ints, distances, rows_by_value
from procab.analysis.repairs import PLACE_URL
from procab.io.writers import printable
from procab.model import FittedModel
from procab.network import Network
from procab.report.coordinates import flat_integers
from procab.report.privacy import PrivacyFilter
from procab.simulate import is_simulated

# One trip proves nothing, because the matcher errs too.
MIN_TRIPS = 2
# Gaps belong to one cluster if their endpoints are about this close.
CLUSTER_RADIUS_M = 120.0
# A longer gap is taken for a silent logger.
MAX_GAP_M = 1500.0
# Sparse logs leave a few gaps on every busy street. So the gaps of a missing road must be this
# share of the traffic at its quieter end.
MIN_TRAFFIC_SHARE = 0.1
# The traffic at a point is that of the busiest road within this distance.
TRAFFIC_RADIUS_M = 60.0


def error_entry(
    network: Network,
    *,
    kind: str,
    name: str,
    ways: Iterable[Any],
    trips: int,
    evidence: str,
    point: Floats,
    lines: list[list[int]],
) -> dict[str, Any]:
    """Make an entry of the layer, with the coordinates of `point` and a link to that place."""
    lon, lat = network.shapes.unproject(point[None])[0].round(6).tolist()
    return {
        "kind": kind,
        "name": printable(name),
        "ways": [printable(str(way)) for way in dict.fromkeys(ways)],
        "trips": trips,
        "evidence": evidence,
        "lat": lat,
        "lon": lon,
        "url": None if is_simulated(network) else PLACE_URL.format(lat=lat, lon=lon),
        "lines": lines,
    }


def closed_roads(model: FittedModel, privacy: PrivacyFilter) -> list[dict[str, Any]]:
    """List the sections of street that were driven the wrong way, or driven though closed."""
    network = model.network
    errors = model.training.map_errors
    is_shown = privacy.allows_groups(
        errors.closed_segment, errors.closed_trip, network.segment_count
    )[errors.closed_segment]
    # An added road is not on the map, so the map cannot be wrong about its direction.
    is_shown &= network.provenance.whole_road[errors.closed_segment >> 1] >= 0
    driven = errors.closed_segment[is_shown]
    trip_ids = model.training.first_leg(errors.closed_trip[is_shown])
    entries = []
    for rows in rows_by_value(_section_ids(network, driven).tolist()).values():
        trip_count = len(np.unique(trip_ids[rows]))
        if trip_count < MIN_TRIPS:
            continue
        segments, passes = np.unique(driven[rows], return_counts=True)
        busiest = segments[[passes.argmax()]]
        is_one_way = network.roads.accessible[busiest[0] >> 1]
        length = network.shapes.length
        fault = (
            "against the map's one-way direction" if is_one_way else "although the map closes it"
        )
        entry = error_entry(
            network,
            kind="wrong way" if is_one_way else "closed road",
            name=network.street_names(segments)[0],
            ways=network.way_ids[segments],
            trips=trip_count,
            evidence=f"{trip_count:,} trips drove some or all of these "
            f"{length[np.unique(segments & ~1)].sum():,.0f} m, {fault}.",
            point=network.shapes.point_at(busiest, length[busiest] / 2)[0],
            lines=[flat_integers(_segment_points(network, one)) for one in segments],
        )
        entries.append(entry)
    return entries


def missing_roads(model: FittedModel, privacy: PrivacyFilter) -> list[dict[str, Any]]:
    """List the places where the matched routes of several trips have the same gap."""
    network = model.network
    errors = model.training.map_errors
    # Each gap is a line of two points.
    gaps = errors.gap_ends.reshape(-1, 2, 2)
    is_short = distances(gaps[:, 0], gaps[:, 1]) < MAX_GAP_M
    gaps = gaps[is_short]
    trip_ids = model.training.first_leg(errors.gap_trip[is_short])
    entries = []
    for rows in _greedy_clusters(_embed_undirected(gaps)):
        trip_count = len(np.unique(trip_ids[rows]))
        line = _median_line(gaps[rows])
        trips_needed = max(MIN_TRIPS, MIN_TRAFFIC_SHARE * min(_traffic_near(model, line)))
        is_shown = trip_count >= trips_needed and privacy.allows(trip_ids[rows])
        if is_shown and not _is_repaired(network, line):
            entry = error_entry(
                network,
                kind="missing road",
                name=_nearest_street_name(network, line.mean(axis=0)),
                ways=_nearest_ways(network.drawn, line),
                trips=trip_count,
                evidence=f"{trip_count:,} trips crossed a gap of about "
                f"{distances(line[:1], line[1:])[0]:,.0f} m between these ways, where no route on "
                "the map fits their fixes.",
                point=line.mean(axis=0),
                lines=[flat_integers(line)],
            )
            entries.append(entry)
    return entries


def _section_ids(network: Network, segments: Ints) -> Ints:
    """Label the connected components of segments that have the same name and the same access."""
    roads = network.roads
    # A segment ends where its reverse starts.
    both_ways = np.append(segments, segments ^ 1)
    road = both_ways >> 1
    keys = np.column_stack(
        [roads.start_node.ravel()[both_ways], roads.name_index[road], roads.accessible[road]]
    )
    nodes, node_ids = np.unique(keys, axis=0, return_inverse=True)
    start, end = node_ids.reshape(2, -1)
    adjacency = coo_array((np.ones(len(start)), (start, end)), shape=(len(nodes), len(nodes)))
    _, component = connected_components(adjacency, directed=False)
    return np.asarray(component[start])


def _segment_points(network: Network, segment: int) -> Floats:
    """Return the points of a segment, in its direction of travel."""
    road, is_reversed = divmod(segment, 2)
    start, stop = network.shapes.indptr[[road, road + 1]]
    points = network.shapes.xy[start:stop]
    return points[::-1] if is_reversed else points


def _embed_undirected(lines: Floats) -> Floats:
    """Map each line to four numbers that do not depend on its direction, for clustering.

    They are its midpoint, and the vector along half of it with the angle doubled.
    """
    half = (lines[:, 1] - lines[:, 0]) @ [0.5, 0.5j]
    doubled = np.abs(half) * np.exp(2j * np.angle(half))
    return np.column_stack([lines.mean(axis=1), doubled.real, doubled.imag])


def _greedy_clusters(points: Floats) -> list[Ints]:
    """Cluster the points, densest first: each free point takes all its free neighbours."""
    tree = KDTree(points)
    density = np.asarray(tree.query_ball_point(points, CLUSTER_RADIUS_M, return_length=True))
    is_free = np.ones(len(points), bool)
    clusters = []
    for seed in np.argsort(-density, kind="stable"):
        if is_free[seed]:
            near = np.array(
                tree.query_ball_point(points[seed], CLUSTER_RADIUS_M, return_sorted=True)
            )
            clusters.append(near[is_free[near]])
            is_free[near] = False
    return clusters


def _median_line(lines: Floats) -> Floats:
    """Compute the median of the lines' endpoints, after turning all the way that the first runs."""
    directions = lines[:, 1] - lines[:, 0]
    is_reversed = np.einsum("ij,j", directions, directions[0]) < 0
    aligned = np.where(is_reversed[:, None, None], lines[:, ::-1], lines)
    median: Floats = np.median(aligned, axis=0)
    return median


def _traffic_near(model: FittedModel, points: Floats) -> list[int]:
    """Count the training passes, in both directions, along the busiest road near each point."""
    near = model.network.spatial_index.near(points, TRAFFIC_RADIUS_M)
    passes = model.training.segment_counts.reshape(-1, 2)[near.road].sum(axis=1)
    return [by_road.max(initial=0) for by_road in np.split(passes, near.indptr[1:-1])]


def _is_repaired(network: Network, line: Floats) -> bool:
    """Tell whether a road was added across a gap. Trips with poor fixes may still have the gap."""
    near = network.spatial_index.near(line.mean(axis=0)[None], TRAFFIC_RADIUS_M)
    return bool((network.provenance.whole_road[near.road] < 0).any())


def _nearest_ways(network: Network, points: Floats) -> list[Any]:
    """List the way that is nearest to each point, if one is near."""
    near = network.spatial_index.near(points, CLUSTER_RADIUS_M)
    groups = np.split(np.arange(len(near.road)), near.indptr[1:-1])
    nearest = [rows[near.distance[rows].argmin()] for rows in groups if len(rows)]
    return list(network.way_ids[2 * near.road[nearest]])


def _nearest_street_name(network: Network, point: Floats) -> str:
    """Return the name of the nearest named road, or "" if it is far away."""
    roads = network.roads
    is_named = (np.array(roads.names) != "")[roads.name_index].repeat(np.diff(roads.shape_indptr))
    distance_m = np.where(is_named, distances(network.shapes.xy, point), np.inf)
    if distance_m.min() > MAX_GAP_M / 2:
        return ""
    road = np.searchsorted(roads.shape_indptr, distance_m.argmin(), "right") - 1
    return str(roads.names[roads.name_index[road]])
