"""An OSM file as a network."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from procab.arrays import Ints, bounds_of, owners, ranges
from procab.errors import ProcabError
from procab.files import STANDARD_STREAM, PathLike, Source, unreadable
from procab.network.network import Network
from procab.network.roads import Roads
from procab.network.tags import USUAL_KMH, Attributes, attributes

if TYPE_CHECKING:
    from osmium.io import File, FileBuffer

# Which segments a signal faces, forward and backward (Key:traffic_signals:direction).
FACING = {"forward": (1, 0), "backward": (0, 1)}
# The coordinate that osmium gives to a node that it does not know.
NOWHERE = 2**31 - 1

_Node = tuple[int, int, int]  # id, longitude, latitude


class _Way(NamedTuple):
    osm_id: int
    attributes: Attributes
    nodes: list[_Node]


def read_network(path: PathLike) -> Network:
    """Read `.osm.pbf` or OSM XML, which may be compressed."""
    import osmium

    try:
        file = _opened(path)
        ways = sorted(_ways(file), key=lambda way: way.osm_id)
        signals = _signals(file)
    except OSError as error:
        raise unreadable(path, error) from error
    except (RuntimeError, ValueError, osmium.InvalidLocationError) as error:
        raise ProcabError(
            f"Cannot read {path} as a map: {str(error).rstrip('.')}. "
            "A map is a whole OpenStreetMap extract named .osm.pbf, .osm, .osm.gz or .osm.bz2."
        ) from error
    if not any(way.attributes.public and any(way.attributes.with_traffic) for way in ways):
        raise ProcabError(
            f"{path} has no road open to cars. Export the highways of the area with their nodes."
        )
    return Network.of(_cut_at_junctions(ways, signals))


def _opened(path: PathLike) -> "File | FileBuffer":
    from osmium.io import File, FileBuffer

    if str(path) == STANDARD_STREAM:
        content = Source.at(path).read()
        return FileBuffer(content, "pbf" if b"OSMHeader" in content[:32] else "osm")
    Path(path).stat()
    # An absolute path, because osmium would download one that looks like an address.
    return File(str(Path(path).absolute()), "osm" if Path(path).suffix == ".xml" else "")


def _ways(file: "File | FileBuffer") -> Iterator[_Way]:
    """The drivable ways. Where an extract lacks some of a way's nodes, the way is broken there."""
    import osmium

    # Nodes get a pass of their own, since Overpass writes them after the ways.
    locations = osmium.NodeLocationsForWays(osmium.index.create_map("flex_mem"))
    locations.ignore_errors()
    with osmium.io.Reader(file, osmium.osm.NODE) as reader:
        osmium.apply(reader, locations)
    highways = osmium.FileProcessor(file, osmium.osm.WAY)
    drivable = osmium.filter.TagFilter(*(("highway", value) for value in USUAL_KMH))
    seen = set()
    drawn: dict[int, _Node] = {}
    for way in highways.with_filter(drivable).with_filter(locations):
        assert isinstance(way, osmium.osm.Way)
        if way.id in seen or (found := attributes(dict(way.tags))) is None:
            continue
        seen.add(way.id)
        nodes = [(node.ref, node.x, node.y) for node in way.nodes]
        if any(node[0] < 0 for node in nodes):
            drawn = drawn or _drawn_nodes(file)
            nodes = [drawn.get(node[0], node) for node in nodes]
        for located, run in itertools.groupby(nodes, lambda node: node[1] != NOWHERE):
            if located and len(distinct := [node for node, _ in itertools.groupby(run)]) > 1:
                yield _Way(way.id, found, distinct)


def _drawn_nodes(file: "File | FileBuffer") -> dict[int, _Node]:
    """Nodes drawn in an editor have negative ids, which osmium's index leaves out."""
    import osmium

    return {
        node.id: (node.id, node.location.x, node.location.y)
        for node in osmium.FileProcessor(file, osmium.osm.NODE)
        if node.id < 0 and isinstance(node, osmium.osm.Node)
    }


def _signals(file: "File | FileBuffer") -> dict[int, tuple[int, int]]:
    import osmium

    only_signals = osmium.filter.TagFilter(("highway", "traffic_signals"))
    return {
        node.id: FACING.get(node.tags.get("traffic_signals:direction") or "", (1, 1))
        for node in osmium.FileProcessor(file, osmium.osm.NODE).with_filter(only_signals)
    }


def _cut_at_junctions(ways: list[_Way], signals: dict[int, tuple[int, int]]) -> Roads:
    nodes = np.array([node for way in ways for node in way.nodes], np.int64)
    way_bounds = bounds_of(np.array([len(way.nodes) for way in ways]))
    node_ids, which_node, uses = np.unique(nodes[:, 0], return_inverse=True, return_counts=True)
    is_cut = uses[which_node] > 1
    is_cut[way_bounds[:-1]] = is_cut[way_bounds[1:] - 1] = True
    cuts = np.flatnonzero(is_cut)
    way_at_cut = owners(way_bounds)[cuts]
    within_way = way_at_cut[:-1] == way_at_cut[1:]
    first, last, way = cuts[:-1][within_way], cuts[1:][within_way], way_at_cut[1:][within_way]

    facing = np.array([signals.get(node, (0, 0)) for node in node_ids.tolist()])[which_node]
    columns = dict(
        zip(Attributes._fields, zip(*(w.attributes for w in ways), strict=True), strict=True)
    )
    names = {name: place for place, name in enumerate(dict.fromkeys(columns["name"]))}
    return Roads(
        way=np.array([w.osm_id for w in ways], np.int64)[way],
        road_class=np.array(columns["road_class"])[way],
        name=np.array([names[name] for name in columns["name"]])[way],
        public=np.array(columns["public"])[way],
        roundabout=np.array(columns["roundabout"])[way],
        start_node=np.column_stack([nodes[first, 0], nodes[last, 0]]),
        with_traffic=np.array(columns["with_traffic"])[way],
        kmh=np.array(columns["kmh"], np.float64)[way],
        lanes=np.array(columns["lanes"])[way],
        signals=np.column_stack(
            [_between(facing[:, 0], first + 1, last + 1), _between(facing[:, 1], first, last)]
        ),
        shape=nodes[ranges(first, last - first + 1), 1:],
        shape_bounds=bounds_of(last - first + 1),
        names=tuple(names),
    )


def _between(counts: Ints, start: Ints, stop: Ints) -> Ints:
    totals = bounds_of(counts)
    return totals[stop] - totals[start]
