"""Find the ends of queries on the network: project points, and look up links, nodes and zones."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from procab._util import (
    Floats,
    Ints,
    group_ids,
    group_pairs,
    group_sums,
    indptr_from_sizes,
    rows_by_value,
)
from procab.context import NotOnMapError, SegmentLocator
from procab.model import END_NAMES
from procab.network import Network
from procab.predict.routing.connectors import Connectors
from procab.predict.routing.queries import DESTINATION, ORIGIN, FixedEnds, RouteQueries, RowErrors
from procab.predict.snap import SWAP_ADVICE, are_on_map, project
from procab.traces import EndKind, Ends, Queries

BAD_TIME_ERROR = "its time is no date and time of day, such as 2024-05-06 08:30"
NO_SEGMENTS: Ints = np.zeros(0, np.int64)


class LocatedEnds(NamedTuple):
    """Some origins or destinations on the network.

    Attributes:
        xy: Each one's point on the map's plane; NaN if it has none.
        fixed: The segments of the links and the nodes.
        errors: Why some could not be found, by their index.
    """

    xy: Floats
    fixed: FixedEnds
    errors: RowErrors

    def take(self, rows: Ints) -> "LocatedEnds":
        failed = np.flatnonzero(np.isin(rows, list(self.errors))).tolist()
        errors = {index: self.errors[rows[index]] for index in failed}
        return LocatedEnds(self.xy[rows], self.fixed.take(rows), errors)


class LocatedQueries(NamedTuple):
    """Rows of a table, as a query for each pair of the connectors of their zones.

    Attributes:
        queries: The queries whose ends were found. Their `row` indexes `table_row` and `share`.
        table_row: The row of the table that each query comes from.
        share: The share of that row's trips that it stands for.
        errors: Why the other queries were not found.
    """

    queries: RouteQueries
    table_row: Ints
    share: Floats
    errors: RowErrors

    def table_errors(self, errors: RowErrors) -> RowErrors:
        """Join these errors to those of finding the ends, by the rows of the table."""
        return {int(self.table_row[query]): why for query, why in (self.errors | errors).items()}


class QueryLocator:
    """Turns the ends of queries, as the user gave them, into points and segments."""

    def __init__(self, network: Network, zones: Connectors | None = None) -> None:
        self._network = network
        self._zones = zones
        self._ways = SegmentLocator(network)

    def query_counts(self, queries: Queries) -> Ints:
        """Count the queries that `locate` makes of each row."""
        first = self._connect(queries.origins)
        last = self._connect(queries.destinations)
        return np.diff(first.indptr) * np.diff(last.indptr)

    def locate(self, queries: Queries, rows: Ints) -> LocatedQueries:
        """Find the ends of some rows of a table."""
        ends = queries.origins.take(rows), queries.destinations.take(rows)
        if self._zones is None:
            origins, destinations = map(self.locate_ends, ends, (ORIGIN, DESTINATION))
            table_row = rows
            share: Floats = np.ones(len(rows))
        else:
            first, last = map(self._zones.in_place_of, ends)
            origin, destination, indptr = group_pairs(first.indptr, last.indptr)
            origins = self.locate_ends(first.ends, ORIGIN).take(origin)
            destinations = self.locate_ends(last.ends, DESTINATION).take(destination)
            table_row = rows[group_ids(indptr)]
            share = first.share[origin] * last.share[destination]
        located = RouteQueries(
            np.arange(len(table_row)),
            origins.xy,
            destinations.xy,
            queries.heading[table_row],
            queries.vehicle[table_row],
            fixed=(origins.fixed, destinations.fixed),
        )
        errors = dict.fromkeys(queries.bad_time[table_row].nonzero()[0].tolist(), BAD_TIME_ERROR)
        errors |= destinations.errors | origins.errors
        return LocatedQueries(located.drop(list(errors)), table_row, share, errors)

    def locate_destinations(self, ends: Ends) -> LocatedEnds:
        """Find some destinations, with a row for each connector of a zone."""
        return self.locate_ends(self._connect(ends).ends, DESTINATION)

    def locate_ends(self, ends: Ends, end: int) -> LocatedEnds:
        """Find some origins or destinations, among which any zone is an unknown one."""
        count = len(ends.kind)
        points = (ends.kind == EndKind.POINT.value).nonzero()[0]
        xy = np.full((count, 2), np.nan)
        errors = RowErrors()
        if len(points):
            xy[points] = projected = project(self._network, ends.lat[points], ends.lon[points])
            errors = self._swap_errors(ends, end) if np.isnan(projected.sum()) else errors
        if len(points) == count:
            zeros = np.zeros(count + 1, np.int64)
            return LocatedEnds(xy, FixedEnds(NO_SEGMENTS, zeros, zeros[1:] - 1, zeros[1:]), errors)

        # Each distinct place is looked up once. All points count as one, without segments.
        code_of: dict[str, int] = {}
        id_codes = np.array([code_of.setdefault(name, len(code_of)) for name in ends.id.tolist()])
        keys = id_codes * len(EndKind) + ends.kind
        _, first_rows, place = np.unique(keys, return_index=True, return_inverse=True)
        segments = [NO_SEGMENTS] * len(first_rows)
        reasons = {}
        for index, row in enumerate(first_rows.tolist()):
            kind = EndKind(ends.kind[row])
            name = ends.id[row]
            if kind is EndKind.POINT:
                continue
            try:
                segments[index] = self._segments(kind, name, end)
            except NotOnMapError as reason:
                problem = f", {kind.label} {name[:60]}, {reason}" if name else " is missing"
                reasons[index] = f"the {END_NAMES[end]}{problem}"
        failed = np.flatnonzero(np.isin(place, list(reasons))).tolist()
        errors |= {row: reasons[place[row]] for row in failed}

        fixed, centres = self._tabulate(segments, ends.kind[first_rows], end)
        is_fixed = ends.kind != EndKind.POINT
        xy[is_fixed] = centres[place[is_fixed]]
        return LocatedEnds(xy, fixed.take(place), errors)

    def _connect(self, ends: Ends) -> Connectors:
        if self._zones is None:
            return Connectors.direct(ends)
        return self._zones.in_place_of(ends)

    def _swap_errors(self, ends: Ends, end: int) -> RowErrors:
        """Recognise latitudes that are longitudes. They project to NaN, which hides the cause."""
        beyond = np.flatnonzero((ends.kind == EndKind.POINT) & (np.abs(ends.lat) > 90))
        if not len(beyond):
            return {}
        is_swapped = are_on_map(self._network, lat=ends.lon[beyond], lon=ends.lat[beyond])
        message = f"the {END_NAMES[end]} has a latitude beyond 90{SWAP_ADVICE}"
        return dict.fromkeys(beyond[is_swapped].tolist(), message)

    def _tabulate(self, segments: list[Ints], kind: Ints, end: int) -> tuple[FixedEnds, Floats]:
        """Join the segments of some places, and find each node, or the middle of each link."""
        sizes = np.array([len(each) for each in segments], np.int64)
        indptr = indptr_from_sizes(sizes)
        segment = np.concatenate([NO_SEGMENTS, *segments])
        # A segment ends where its reverse starts.
        outer = segment ^ (end == DESTINATION)
        shapes = self._network.shapes
        xy = shapes.point_at(
            outer, np.repeat(kind == EndKind.LINK, sizes) * shapes.length[outer] / 2
        )
        sums = np.column_stack([group_sums(axis, indptr) for axis in xy.T])
        node = np.full(len(sizes), -1)
        is_node = (kind == EndKind.NODE) & (sizes > 0)
        node[is_node] = self._node_index[outer[indptr[:-1][is_node]]]
        fixed = FixedEnds(segment, indptr, node, np.arange(len(sizes)))
        return fixed, sums / np.maximum(sizes, 1)[:, None]

    def _segments(self, kind: EndKind, name: str, end: int) -> Ints:
        if kind is EndKind.ZONE:
            raise NotOnMapError("is not among the zones")
        find = self._link_segments if kind is EndKind.LINK else self._node_segments
        return find(name, end)

    def _link_segments(self, name: str, end: int) -> Ints:
        """List the segments on which a route from a link may begin, or one to it may end."""
        segments = self._ways.find_named(name)
        road = segments >> 1
        provenance = self._network.provenance
        # A repair may have cut a segment into parts, of which only the outermost counts.
        along = np.where(segments & 1, -1, 1) * provenance.span[road, 0]
        order = np.argsort(along if end == ORIGIN else -along, kind="stable")
        whole_segment = 2 * provenance.whole_road[road] + (segments & 1)
        _, outermost = np.unique(whole_segment[order], return_index=True)
        return segments[order[outermost]]

    def _node_segments(self, name: str, end: int) -> Ints:
        """List the open segments that leave a node, or those that enter it."""
        if not self._network.has_nodes:
            raise NotOnMapError("is not on the map, which has only links")
        leaving = self._segments_by_node.get(name)
        if leaving is None:
            leaving = self._segments_by_node.get(name.removeprefix("node/"))
        if leaving is None:
            raise NotOnMapError("is not a junction of the map")
        segments: Ints = leaving ^ (end == DESTINATION)
        segments = segments[self._network.segment_state[segments] >= 0]
        if not len(segments):
            raise NotOnMapError(f"has no open road {'out' if end == ORIGIN else 'in'}")
        return segments

    @cached_property
    def _segments_by_node(self) -> dict[str, Ints]:
        return rows_by_value(map(str, self._network.start_node_ids.tolist()))

    @cached_property
    def _node_index(self) -> Ints:
        """The number, from zero, of the node at which each segment starts."""
        return np.unique(self._network.roads.start_node.ravel(), return_inverse=True)[1]
