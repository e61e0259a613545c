"""Find the segments that an incident's location names: a way, a section of one, or a point."""

import heapq
import re
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from procab._util import ArgumentError, Bools, Floats, Ints, rows_by_value, wrap_degrees
from procab.io import plain_id, read_ids
from procab.network import PROFILES, Network

if TYPE_CHECKING:
    import pandas as pd

    from procab.io import Table

SEARCH_RADIUS_M = 100.0
MAX_HEADING_ERROR_DEGREES = 60
OSM_ID_PATTERN = r"-?\d{1,18}"


class NotOnMapError(LookupError):
    """The map has no open segment at a location.

    The message is a predicate, such as "is not a road of the map". The caller adds its subject.
    """


def read_map_ids(table: "Table", role: str, network: Network) -> "pd.Series[str]":
    """Read a column of way, link or node ids as text; empty where a row has none.

    An OSM id may be written as `123`, `way/123`, `w123` or `123.0`.
    """
    ids = read_ids(table, role)
    if network.links.link_ids:
        # A word for a missing value, such as NA, may be an id too.
        is_id = ids.isin([*network.links.link_ids, *network.links.node_ids])
        return ids.where(table.has_value(role) | is_id, "")
    ids = ids.where(table.has_value(role), "")
    ids = ids.str.replace(r"^(?:way/|node/|w|n)|\.0$", "", regex=True)
    is_malformed = table.has_value(role) & ~ids.str.fullmatch(OSM_ID_PATTERN)
    table.refuse_cells(role, is_malformed, "is not an OSM id.")
    return ids


class SegmentLocator:
    """Finds the open segments at a location, whose ids are given as text.

    Each `find_` method returns at least one segment, or raises `NotOnMapError`.
    """

    def __init__(self, network: Network) -> None:
        self._network = network

    def find_named(self, name: str) -> Ints:
        """Find a `WAY`, or its section `WAY:FROM_NODE:TO_NODE`, which has one direction."""
        way, *nodes = self._split_name(name)
        if len(nodes) == 2:
            return self.find_section(way, *nodes)
        return self.find_way(name if nodes else way)

    def find_by_id(self, given: int | str, verb: str) -> Ints:
        """Call `find_named` for an option's value. Raises ArgumentError, as "Cannot `verb`"."""
        text = str(given).strip().removeprefix("way/")
        ids = self._split_name(text)
        are_osm_ids = all(re.fullmatch(OSM_ID_PATTERN, part) for part in ids)
        if len(ids) not in (1, 3) or not (are_osm_ids or self._network.links.link_ids):
            raise ArgumentError(
                f"Cannot {verb} {text!r}. Give WAY or WAY:FROM_NODE:TO_NODE, by id."
            )
        try:
            return self.find_named(text)
        except NotOnMapError as reason:
            raise ArgumentError(f"Cannot {verb} {text}: way {ids[0]} {reason}.") from reason

    def find_way(self, way: str) -> Ints:
        """Find a way's forward and then its backward segments, each in the order of drawing."""
        segments = self._segments_of_way(way)
        segments = segments[self._are_open(segments)]
        if not len(segments):
            raise NotOnMapError(f"is not open to {PROFILES[self._network.profile].travellers}")
        provenance = self._network.provenance
        road = segments >> 1
        return segments[
            np.lexsort((provenance.span[road, 0], provenance.whole_road[road], segments & 1))
        ]

    def find_section(self, way: str, from_node: str, to_node: str) -> Ints:
        """Find the shortest path along a way from one of its junctions to another (Dijkstra)."""
        segments = self._segments_of_way(way)
        start = self._network.start_node_ids[segments].astype(str)
        end = self._network.start_node_ids[segments ^ 1].astype(str)
        if unknown := {from_node, to_node}.difference(start, end):
            raise NotOnMapError(f"has no junction at node {min(unknown)}")
        is_available = self._are_open(segments)
        # Round a loop, two segments may join the same junctions, and their ids cannot tell which.
        direct: Ints = segments[is_available & (start == from_node) & (end == to_node)]
        if len(direct):
            return direct
        length = self._network.shapes.length
        queue: list[tuple[float, list[int], str]] = [(0.0, [], from_node)]
        while queue:
            metres, path, node = heapq.heappop(queue)
            if path and node == to_node:
                return np.array(path)
            for row in np.flatnonzero(is_available & (start == node)):
                segment = int(segments[row])
                if segment ^ 1 not in path:
                    is_available[row] = False
                    heapq.heappush(queue, (metres + length[segment], [*path, segment], end[row]))
        raise NotOnMapError(f"cannot be driven from node {from_node} to node {to_node}")

    def find_point(self, xy: Floats, heading: float = np.nan) -> Ints:
        """Find the road nearest to a point: both its segments, or the one that fits the heading."""
        shapes = self._network.shapes
        nearby = self._network.spatial_index.near(xy[None], SEARCH_RADIUS_M)
        forward = 2 * nearby.road
        segment = np.append(forward, forward + 1)
        offset = np.append(nearby.offset, shapes.length[forward] - nearby.offset)
        distance = np.tile(nearby.distance, 2)
        heading_error = wrap_degrees(shapes.bearing(segment, offset - 5, offset + 5) - heading)
        # Without a heading the error is NaN, which is not greater than anything.
        is_wrong_way = np.abs(heading_error) > MAX_HEADING_ERROR_DEGREES
        is_candidate = self._are_open(segment) & ~is_wrong_way
        if not is_candidate.any():
            raise NotOnMapError(
                f"is more than {SEARCH_RADIUS_M:.0f} m from every open road in its direction"
            )
        candidates = segment[is_candidate]
        nearest_road = candidates[distance[is_candidate].argmin()] >> 1
        return np.unique(candidates[candidates >> 1 == nearest_road])

    def point_offsets(self, segments: Ints, xy: Floats) -> Floats:
        """Project a point onto the segments that `find_point` gave for it; NaN for a NaN point."""
        if np.isnan(xy).any():
            return np.full(len(segments), np.nan)
        nearby = self._network.spatial_index.near(xy[None], SEARCH_RADIUS_M)
        is_same_road = nearby.road == segments[0] >> 1
        forward_offset = nearby.offset[np.where(is_same_road, nearby.distance, np.inf).argmin()]
        backward_offset: Floats = self._network.shapes.length[segments] - forward_offset
        return np.where(segments & 1, backward_offset, float(forward_offset))

    def length_shares(self, segments: Ints) -> Floats:
        """Compute each segment's share of the total length of those in the same direction."""
        length = self._network.shapes.length[segments]
        direction = segments & 1
        shares: Floats = length / np.bincount(direction, length)[direction]
        return shares

    @cached_property
    def _segments_by_way(self) -> dict[str, Ints]:
        return rows_by_value(map(str, self._network.way_ids.tolist()))

    def _split_name(self, name: str) -> list[str]:
        # A link's own id may contain a colon.
        if name in self._segments_by_way:
            return [name]
        return [plain_id(part) for part in name.removeprefix("way/").split(":")]

    def _segments_of_way(self, way: str) -> Ints:
        if way not in self._segments_by_way:
            raise NotOnMapError("is not a road of the map")
        return self._segments_by_way[way]

    def _are_open(self, segments: Ints) -> Bools:
        return self._network.segment_state[segments] >= 0
