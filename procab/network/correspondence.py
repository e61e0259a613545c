"""Translate positions, states and turns between two versions of one map, with different repairs."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from procab._util import Floats, Ints, concat_ranges, indptr_from_sizes
from procab.network.network import Network

# A piece that reaches less than this share of a road beyond a cut ends at the cut.
TOLERANCE = 1e-9


class Pieces(NamedTuple):
    """The parts of segments that some pieces of another network cover.

    Attributes:
        indptr: The rows of the other network's piece `i` are `indptr[i]:indptr[i + 1]`.
        segment: The segment of each row.
        start: The offset at which it starts.
        end: The offset at which it ends.
    """

    indptr: Ints
    segment: Ints
    start: Floats
    end: Floats


class Correspondence:
    """Finds in `target` what is given in `source`. Both have the same drawn map.

    What the target lacks gives -1, or no piece.
    """

    def __init__(self, source: Network, target: Network) -> None:
        self._source = source
        self._target = target
        # Both networks' segments are placed on one line, where each uncut segment takes [2n, 2n+1].
        whole_roads = np.union1d(source.provenance.whole_road, target.provenance.whole_road)
        self._source_span = _spans(source, whole_roads)
        self._target_span = _spans(target, whole_roads)
        self._by_start = np.argsort(self._target_span[:, 0])

    def positions(self, segment: Ints, offset: Floats) -> tuple[Ints, Floats]:
        """Translate positions. One at a cut goes to the segment that starts there."""
        along = self._along(segment, offset)
        found = self._by_start[self._rank_at(along + TOLERANCE)]
        start, end = self._target_span[found].T
        exists = (start - TOLERANCE <= along) & (along <= end + TOLERANCE)
        return np.where(exists, found, -1), self._offset(found, along)

    def pieces(self, segment: Ints, start: Floats, end: Floats) -> Pieces:
        """Translate pieces, and divide them at the target's cuts. None are merged."""
        along_start, along_end = self._along(segment, start), self._along(segment, end)
        first = self._rank_at(along_start + TOLERANCE)
        last = np.maximum(self._rank_at(along_end - TOLERANCE), first)
        counts = (last - first + 1) * (self.positions(segment, start)[0] >= 0)
        found = self._by_start[concat_ranges(first, counts)]
        return Pieces(
            indptr_from_sizes(counts),
            found,
            self._offset(found, along_start.repeat(counts)),
            self._offset(found, along_end.repeat(counts)),
        )

    @cached_property
    def segments(self) -> Ints:
        """The target's segment on which each segment of the source starts."""
        count = self._source.segment_count
        return self.positions(np.arange(count), np.zeros(count))[0]

    @cached_property
    def states(self) -> Ints:
        """The target's state on which each state of the source starts, with the same history."""
        return self._states_on(self.segments[self._source.state_segment])

    @cached_property
    def turns(self) -> Ints:
        """The target's turn for each turn of the source; also -1 where the target has no cut."""
        source = self._source
        ends_on = self.segments[source.state_segment ^ 1]
        last_state = self._states_on(np.where(ends_on >= 0, ends_on ^ 1, -1))
        from_state, to_state = last_state[source.turns.source], self.states[source.turns.target]
        to_segment = source.turn_segments[1]
        start_in_target = self._target_span[self.segments[to_segment], 0]
        is_at_node = self._source_span[to_segment, 0] == start_in_target
        return np.where(is_at_node, self._target.turns.arcs_between(from_state, to_state), -1)

    def _states_on(self, segment: Ints) -> Ints:
        """Find, for each state of the source, the target's state with its history on a segment."""
        target = self._target
        # A key is a drawn state and a segment, either of which may be -1.
        stride = target.segment_count + 1
        known = target.provenance.drawn_state * stride + target.state_segment
        wanted = self._source.provenance.drawn_state * stride + segment
        order = np.argsort(known)
        state = order[np.searchsorted(known, wanted, sorter=order).clip(max=len(order) - 1)]
        return np.where(known[state] == wanted, state, -1)

    def _along(self, segment: Ints, offset: Floats) -> Floats:
        start, end = self._source_span[segment].T
        along: Floats = start + (end - start) * offset / self._source.shapes.length[segment]
        return along.clip(start, end)

    def _rank_at(self, along: Floats) -> Ints:
        """Rank the last of the target's segments that starts at or before each place."""
        starts = self._target_span[self._by_start, 0]
        return np.maximum(np.searchsorted(starts, along, "right") - 1, 0)

    def _offset(self, segment: Ints, along: Floats) -> Floats:
        start, end = self._target_span[segment].T
        share = ((along - start) / np.maximum(end - start, TOLERANCE)).clip(0, 1)
        share[along - start < TOLERANCE] = 0
        share[end - along < TOLERANCE] = 1
        offset: Floats = share * self._target.shapes.length[segment]
        return offset


def _spans(network: Network, whole_roads: Ints) -> Floats:
    """Place the start and the end of each segment on the line of all uncut segments."""
    provenance = network.provenance
    origin = 4 * np.searchsorted(whole_roads, provenance.whole_road)[:, None]
    forward = origin + provenance.span
    backward = origin + 3 - provenance.span[:, ::-1]
    return np.hstack([forward, backward]).reshape(-1, 2)
