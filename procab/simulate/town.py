"""Draw the map of a made-up town: a warped grid inside a ring road, with a river through it."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from procab._util import EARTH_RADIUS_M, Floats
from procab.network import Network

# In the open Atlantic, so that nobody takes it for a real place.
CENTRE_LAT = 36.0
CENTRE_LON = -40.0
GENERATOR = "procab simulate (a simulated town)"
BLOCK_M = 150.0
BLOCKS_PER_AVENUE = 4
# The river runs east, this many blocks north of the centre.
RIVER_NORTH = 1.5
MISSING_BLOCK_PROBABILITY = 0.12
DEAD_END_PROBABILITY = 0.08
ONE_WAY_PROBABILITY = 0.5
SIGNAL_PROBABILITY = 0.25
# The streets that run east are named after trees, and those that run north after birds.
TREES = (
    "Alder Aspen Beech Birch Cedar Cherry Chestnut Elm Hawthorn Hazel Holly Juniper Larch Laurel"
    " Linden Maple Oak Olive Pine Poplar Rowan Spruce Walnut Willow Yew"
)
BIRDS = (
    "Avocet Bittern Crane Curlew Dove Egret Falcon Finch Gannet Heron Ibis Kestrel Lark Linnet"
    " Magpie Osprey Petrel Plover Raven Robin Sparrow Swift Tern Thrush Wren"
)
PRIMARY_TAGS = {"highway": "primary", "maxspeed": "60", "lanes": "4"}
SECONDARY_TAGS = {"highway": "secondary", "maxspeed": "50", "lanes": "2"}
RESIDENTIAL_TAGS = {"highway": "residential", "maxspeed": "30"}
RING_ROAD_TAGS = {"highway": "trunk", "maxspeed": "90", "lanes": "4", "name": "Ring Road"}

Point = tuple[float, float]  # in blocks east and north of the centre


class _Way(NamedTuple):
    points: list[Point]
    tags: dict[str, str]


def is_simulated(network: Network) -> bool:
    """Tell whether a map is made up, by its lying where these towns do, far from any land."""
    if not network.has_coordinates:
        return False
    lonlat = network.shapes.unproject(np.zeros((1, 2)))
    return bool((np.abs(lonlat - [CENTRE_LON, CENTRE_LAT]) < 1).all())


def write_town(path: Path, blocks: int, rng: np.random.Generator) -> None:
    """Write an OSM file of a town this many blocks across."""
    import osmium
    from osmium.osm.mutable import Node, Way

    radius = blocks / 2
    streets = [
        *_draw_streets(radius, rng, runs_north=False),
        *_draw_streets(radius, rng, runs_north=True),
    ]
    ways = _connected_to_first([_ring_road(streets, radius + 1), *streets])
    ways.append(_river(radius + 2))
    points = list(dict.fromkeys(point for way in ways for point in way.points))
    node_ids = {point: node_id for node_id, point in enumerate(points, 1)}
    lonlat = _to_lonlat(_warp(np.array(points), rng))

    header = osmium.io.Header()
    header.set("generator", GENERATOR)
    with osmium.SimpleWriter(path, header=header) as writer:
        for point, location in zip(points, lonlat.tolist(), strict=True):
            has_signal = _is_avenue_junction(point) and rng.random() < SIGNAL_PROBABILITY
            tags = {"highway": "traffic_signals"} if has_signal else {}
            writer.add_node(Node(id=node_ids[point], location=tuple(location), tags=tags))
        for way_id, way in enumerate(ways, 1):
            nodes = [node_ids[point] for point in way.points]
            writer.add_way(Way(id=way_id, nodes=nodes, tags=way.tags))


def _is_avenue_junction(point: Point) -> bool:
    is_junction = all(coordinate % 1 == 0 for coordinate in point)
    return is_junction and any(coordinate % BLOCKS_PER_AVENUE == 0 for coordinate in point)


def _draw_streets(radius: float, rng: np.random.Generator, *, runs_north: bool) -> Iterator[_Way]:
    """Draw the streets that run north, or those that run east.

    A street lies on a grid `line`, and has a node at each of its `positions`, every half block.
    """
    lines = range(-math.ceil(radius) + 1, math.ceil(radius))
    for number, line in enumerate(lines):
        is_avenue = line % BLOCKS_PER_AVENUE == 0
        is_primary = line % (2 * BLOCKS_PER_AVENUE) == 0
        tags = PRIMARY_TAGS if is_primary else SECONDARY_TAGS if is_avenue else RESIDENTIAL_TAGS
        tags = tags | {"name": _street_name(number, runs_north=runs_north, is_avenue=is_avenue)}
        half_length = math.floor(math.sqrt(radius**2 - line**2))
        positions = [step / 2 for step in range(-2 * half_length, 2 * half_length + 1)]
        if is_avenue:
            to_ring_road = math.sqrt((radius + 1) ** 2 - line**2)
            positions = [-to_ring_road, *positions, to_ring_road]

        sections = [(positions, tags)]
        may_be_one_way = not is_avenue and half_length >= BLOCKS_PER_AVENUE
        if may_be_one_way and rng.random() < ONE_WAY_PROBABILITY:
            # From one avenue to the next, without meeting the river, so that it traps nobody.
            first, last = positions.index(-BLOCKS_PER_AVENUE), positions.index(0)
            one_way_tags = tags | {"oneway": "yes" if line % 2 else "-1"}
            sections = [
                (positions[: first + 1], tags),
                (positions[first : last + 1], one_way_tags),
                (positions[last:], tags),
            ]
        # Only the primary roads have bridges.
        is_cut_by_river = runs_north and not is_primary
        for section, section_tags in sections:
            for run in _split_at_gaps(section, section_tags, rng, is_cut_by_river=is_cut_by_river):
                points: list[Point] = [
                    (line, along) if runs_north else (along, line) for along in run
                ]
                yield _Way(points, section_tags)


def _street_name(number: int, *, runs_north: bool, is_avenue: bool) -> str:
    """Name the n-th street. When the names run out, they are used again with a number."""
    names = (BIRDS if runs_north else TREES).split()
    repeat, index = divmod(number, len(names))
    kind = "Avenue" if is_avenue else "Lane" if runs_north else "Street"
    return f"{names[index]} {kind}" + (f" {repeat + 1}" if repeat else "")


def _split_at_gaps(
    positions: list[float], tags: dict[str, str], rng: np.random.Generator, *, is_cut_by_river: bool
) -> Iterator[list[float]]:
    """Cut a street at the river and at random blocks, and yield the runs that remain.

    A missing block makes T-junctions, and a block that stops halfway makes a dead end.
    """
    may_have_gaps = tags["highway"] == "residential" and "oneway" not in tags
    run: list[float] = []
    for position in positions:
        is_mid_block = position % 1 == 0.5
        draw = rng.random() if may_have_gaps and is_mid_block else 1
        is_random_gap = draw < MISSING_BLOCK_PROBABILITY + DEAD_END_PROBABILITY
        if not (is_random_gap or (is_cut_by_river and position == RIVER_NORTH)):
            run.append(position)
            continue
        is_dead_end = is_random_gap and draw >= MISSING_BLOCK_PROBABILITY
        if is_dead_end and position != RIVER_NORTH:
            run.append(position)
        if len(run) > 1:
            yield run
        run = []
    if len(run) > 1:
        yield run


def _connected_to_first(ways: list[_Way]) -> list[_Way]:
    """Keep the ways in the same connected component as the first."""
    components = DisjointSet(point for way in ways for point in way.points)
    for way in ways:
        for point in way.points:
            components.merge(way.points[0], point)
    return [way for way in ways if components.connected(way.points[0], ways[0].points[0])]


def _ring_road(streets: list[_Way], radius: float) -> _Way:
    """Lay a circular road through the ends of the avenues."""
    street_ends = (street.points[end] for street in streets for end in (0, -1))
    points = [point for point in street_ends if math.isclose(math.hypot(*point), radius)]
    angles = np.linspace(0, 2 * np.pi, int(12 * radius), endpoint=False) + 0.01
    points += zip(radius * np.cos(angles), radius * np.sin(angles), strict=True)
    points.sort(key=lambda point: math.atan2(point[1], point[0]))
    return _Way([*points, points[0]], RING_ROAD_TAGS)


def _river(half_length: float) -> _Way:
    # The quarter block keeps the river's nodes off the streets.
    eastings = np.arange(-half_length, half_length, 0.5).tolist()
    points = [(east + 0.25, RIVER_NORTH) for east in eastings]
    return _Way(points, {"waterway": "river", "name": "Simulated River"})


def _warp(points: Floats, rng: np.random.Generator) -> Floats:
    """Convert grid points to metres, bent by slow sine waves and moved by a little jitter."""
    east, north = points.T
    phase = rng.uniform(0, 2 * np.pi, 4)
    bent = [
        east + 0.7 * np.sin(north / 3.1 + phase[0]) + 0.3 * np.sin(east / 1.7 + phase[1]),
        north + 0.8 * np.sin(east / 3.7 + phase[2]) + 0.3 * np.sin(north / 1.9 + phase[3]),
    ]
    return BLOCK_M * rng.normal(np.column_stack(bent), 0.015)


def _to_lonlat(xy: Floats) -> Floats:
    degrees = np.degrees(xy / EARTH_RADIUS_M) / [math.cos(math.radians(CENTRE_LAT)), 1]
    lonlat: Floats = np.add(degrees, [CENTRE_LON, CENTRE_LAT])
    return lonlat
