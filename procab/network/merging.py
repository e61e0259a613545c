"""Relate the segments, states and turns of a map to those of the same map with fewer repairs."""

import numpy as np

from procab._util import Bools, Floats, Ints, group_ids, take_groups
from procab.network.correspondence import Correspondence
from procab.network.network import Network


class Merger:
    """Merges values of a network's segments, states and turns into those of one with fewer repairs.

    Attributes:
        segment: The target's segment that each segment is a part of; -1 if it is lost.
        start_m: The offset at which each segment starts on that one.
        state: The target's state that each state is a part of; -1 if it is lost.
        turn: The target's turn for each turn; -1 if it is lost or inner.
        is_inner: Whether each turn leads from one part of a target's state to the next.
        term: The turns that the target's turns include, with a row for each time that one does.
        sum_of_term: The target's turn of each of those rows.
    """

    def __init__(self, source: Network, target: Network) -> None:
        correspondence = Correspondence(source, target)
        segments = np.arange(source.segment_count)
        self.source = source
        self.target = target
        self.segment, self.start_m = correspondence.positions(segments, np.zeros(len(segments)))
        self.state = correspondence.states
        self.turn = correspondence.turns
        from_state = self.state[source.turns.source]
        to_state = self.state[source.turns.target]
        is_past_cut = self.start_m[source.turn_segments[1]] > 0
        self.is_inner: Bools = (from_state == to_state) & (to_state >= 0) & is_past_cut

        # A turn includes the segment that it enters, and so all the inner turns of that segment.
        kept = np.flatnonzero(self.turn >= 0)
        inner = np.flatnonzero(self.is_inner)
        reverse, arcs = target.turns.reverse
        entering, indptr = take_groups(reverse.indptr, to_state[inner])
        self.term = np.append(kept, inner[group_ids(indptr)])
        self.sum_of_term = np.append(self.turn[kept], arcs[entering])

    def sum_turns(self, values: Floats) -> Floats:
        """Add up a value that accumulates along a route, such as the cost."""
        sums = np.bincount(self.sum_of_term, values[self.term], self.target.turns.arc_count)
        return sums.astype(np.float64)

    def spread_turns(self, counts: Floats) -> Floats:
        """Give the count of each of the target's turns to the turns that it includes."""
        sums = np.bincount(self.term, counts[self.sum_of_term], self.source.turns.arc_count)
        return sums.astype(np.float64)

    def last_parts(self) -> Ints:
        """Find the source's state on which each of the target's states ends."""
        is_last = self.state >= 0
        is_last[self.source.turns.source[self.is_inner]] = False
        last = np.empty(self.target.turns.size, np.int64)
        last[self.state[is_last]] = np.flatnonzero(is_last)
        return last

    def sum_segments(self, values: Floats) -> Floats:
        is_kept = self.segment >= 0
        sums = np.bincount(self.segment[is_kept], values[is_kept], self.target.segment_count)
        return sums.astype(np.float64)

    def positions(self, state: Ints, offset: Floats) -> tuple[Ints, Floats]:
        """Translate states and the offsets along them. A lost state gives -1."""
        return self.state[state], self.start_m[self.source.state_segment[state]] + offset
