"""Observed paths, the training data of a maximum-entropy model."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from procab._util import (
    Floats,
    Ints,
    are_indices,
    indptr_from_starts,
    is_indptr,
    run_starts,
    take_groups,
)
from procab.core.paths import Graph


@dataclass(frozen=True, eq=False)
class ObservedPaths:
    """Walks of at least one arc each, as a ragged array.

    A trip is one demonstration. It has several paths if it was not observed throughout, or made a
    move that is no arc of the graph.

    Attributes:
        arcs: The arcs of all paths, in order.
        indptr: Path `i` is `arcs[indptr[i] : indptr[i + 1]]`.
        trip: The index of each path's trip.
        origin: The state that each path starts in.
        destination: The state that each path ends in.
        gap_length: The straight distance from the end of the previous path, if the trip went from
            that path to this one within the area that the graph covers; otherwise NaN. It is
            infinite if the trip went by arcs that were then taken out.
    """

    arcs: Ints
    indptr: Ints
    trip: Ints
    origin: Ints
    destination: Ints
    gap_length: Floats

    def __len__(self) -> int:
        return len(self.trip)

    @classmethod
    def empty(cls) -> Self:
        empty = np.zeros(0, np.int64)
        return cls(empty, np.zeros(1, np.int64), empty, empty, empty, np.zeros(0))

    @classmethod
    def from_runs(cls, graph: Graph, arcs: Ints, walk: Ints, trip: Ints) -> Self:
        """Split walks wherever an arc is -1. `walk` is given for each arc, and `trip` by walk."""
        is_kept = arcs >= 0
        starts_run = run_starts(walk, is_kept)[is_kept]
        arcs = arcs[is_kept]
        indptr = indptr_from_starts(starts_run)
        walk_of_run = walk[is_kept][starts_run]
        return cls(
            arcs=arcs,
            indptr=indptr,
            trip=trip[walk_of_run],
            origin=graph.source[arcs[indptr[:-1]]],
            destination=graph.target[arcs[indptr[1:] - 1]],
            gap_length=np.where(run_starts(walk_of_run), np.nan, np.inf),
        )

    def take(self, chosen: Ints) -> Self:
        """Select some paths by index. They keep the indices of their trips."""
        elements, indptr = take_groups(self.indptr, chosen)
        follows_previous = np.diff(chosen, prepend=-2) == 1
        return type(self)(
            arcs=self.arcs[elements],
            indptr=indptr,
            trip=self.trip[chosen],
            origin=self.origin[chosen],
            destination=self.destination[chosen],
            gap_length=np.where(follows_previous, self.gap_length[chosen], np.nan),
        )

    def states(self, graph: Graph) -> tuple[Ints, Ints]:
        """Return the states of all paths, origins included, and their indptr."""
        return graph.states_along(self.origin, self.arcs, self.indptr)

    def is_valid(self, graph: Graph, trip_count: int) -> bool:
        """Check that the arrays agree with each other, the graph and the number of trips."""
        columns = self.trip, self.origin, self.destination, self.gap_length, self.indptr[1:]
        return (
            all(column.shape == (len(self),) for column in columns)
            and self.arcs.ndim == 1
            and is_indptr(self.indptr, len(self.arcs), min_size=1)
            and are_indices(self.arcs, graph.arc_count)
            and are_indices(self.trip, trip_count)
            and np.array_equal(self.origin, graph.source[self.arcs[self.indptr[:-1]]])
            and np.array_equal(self.destination, graph.target[self.arcs[self.indptr[1:] - 1]])
        )
