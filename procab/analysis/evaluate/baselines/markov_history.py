"""Markov models of the next turn, given the last few segments (Krumm 2008)."""

from collections.abc import Collection, Iterator
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from procab._util import Bools, Floats, Ints, group_ids, take_groups
from procab.analysis.evaluate.choice_sets import ChoiceSets
from procab.core.maxent import ObservedPaths
from procab.core.paths import Graph


def history_counts(
    graph: Graph, training_paths: ObservedPaths, choices: ChoiceSets, lengths: Collection[int]
) -> Iterator[tuple[int, Floats, Floats]]:
    """Count how often the training paths took each option after the same history of segments.

    Yields:
        For each length of history: that length, and two counts for each option. The exact count is
        after the whole history, or as much of it as the option's own path has. The back-off count
        is after the longest suffix of that history that occurs in training at all.
    """
    held_out = _Histories.at_steps(graph, choices.paths, choices.steps)
    training = _Histories.at_steps(graph, training_paths, np.arange(len(training_paths.arcs)))
    exact = np.zeros(len(choices.options))
    backoff = np.zeros(len(choices.options))
    place = np.arange(graph.arc_count) - graph.indptr[graph.source]
    max_degree = place.max(initial=0) + 1
    for length in range(1, max(lengths) + 1):
        # A history of this length has an exact count of zero, unless training shares it.
        options, _ = take_groups(choices.indptr, held_out.row)
        exact[options] = 0
        held_out, training = _intersect(held_out, training)
        options, indptr = take_groups(choices.indptr, held_out.row)
        # A history fixes the state, so a turn is told by its place among those from that state.
        keys = held_out.key[group_ids(indptr)] * max_degree + place[choices.options[options]]
        taken = training.key * max_degree + place[training_paths.arcs[training.step]]
        counts = np.bincount(taken, minlength=keys.max(initial=0) + 1)
        exact[options] = backoff[options] = counts[keys]
        if length in lengths:
            yield length, exact.copy(), backoff.copy()
        held_out = held_out.extend(graph, choices.paths, length)
        training = training.extend(graph, training_paths, length)


class _Histories(NamedTuple):
    """The sequences of states that lead up to some steps of observed paths.

    Attributes:
        row: For each history, an index into the `steps` that `at_steps` was given.
        step: The index into `paths.arcs` of the turn that follows the history.
        first_step: The index into `paths.arcs` of the first turn of the same path.
        key: An integer that is equal for equal histories.
    """

    row: Ints
    step: Ints
    first_step: Ints
    key: Ints

    @classmethod
    def at_steps(cls, graph: Graph, paths: ObservedPaths, steps: Ints) -> Self:
        """Create histories of length one: the state that each step leaves."""
        first_step = paths.indptr[group_ids(paths.indptr)[steps]]
        return cls(np.arange(len(steps)), steps, first_step, graph.source[paths.arcs[steps]])

    def take(self, keep: Bools) -> Self:
        return type(self)(*(column[keep] for column in self))

    def extend(self, graph: Graph, paths: ObservedPaths, length: int) -> Self:
        """Return these histories of `length` with one earlier state, less those that have none."""
        longer = self.take(self.step - length >= self.first_step)
        earlier_state = graph.source[paths.arcs[longer.step - length]]
        return longer._replace(key=longer.key * graph.size + earlier_state)


def _intersect(held_out: _Histories, training: _Histories) -> tuple[_Histories, _Histories]:
    """Keep the histories that occur on both sides, and give them small keys that cannot overflow.

    No other history can match at a greater length.
    """
    held_out_keys, distinct = pd.factorize(held_out.key)
    training_keys = pd.Index(distinct).get_indexer(pd.Index(training.key))
    return (
        held_out._replace(key=held_out_keys).take(np.isin(held_out_keys, training_keys)),
        training._replace(key=training_keys).take(training_keys >= 0),
    )
