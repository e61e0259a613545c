"""A Markov model of the next turn for each grid cell of destinations (Simmons et al. 2006)."""

from functools import cached_property

import numpy as np
from scipy import sparse

from procab._util import Floats, Ints, group_ids
from procab.analysis.evaluate.baselines.grid import Grid
from procab.analysis.evaluate.baselines.turn_counting import negative_log_probs, turn_pseudocounts
from procab.analysis.evaluate.choice_sets import ChoiceSets
from procab.core.maxent import ObservedPaths
from procab.core.paths import CheapestPaths
from procab.model import FittedModel


class GridMarkov:
    """Turn probabilities from the counts of the training trips that ended in each cell."""

    def __init__(self, model: FittedModel, side: int) -> None:
        self._model = model
        self._graph = model.network.turns
        self._pseudocounts = turn_pseudocounts(model.network)
        self.grid = Grid(model.network, side)
        paths = model.training.paths
        last_path_of_trip = np.searchsorted(paths.trip, paths.trip, "right") - 1
        path_cell = self.grid.state_cell[paths.destination[last_path_of_trip]]
        turn_cell = path_cell[group_ids(paths.indptr)]
        # A row for each cell, and a column for each turn.
        self._counts = sparse.csr_array(
            (np.ones(len(turn_cell)), (turn_cell, paths.arcs)),
            shape=(len(self.grid), self._graph.arc_count),
        )

    def scores(self, choices: ChoiceSets) -> Floats:
        """Score each option by the logarithm of its smoothed count, given its goal's cell."""
        counts = self._counts[self.grid.state_cell[choices.goals], choices.options]
        scores: Floats = np.log(counts + self._pseudocounts[choices.options])
        return scores

    def routes(self, origins: Ints, goals: Ints) -> list[Ints]:
        """Find the turns of the most probable walk from each origin to its goal."""
        goal_cells = self.grid.state_cell[goals]
        routes: dict[int, Ints] = {}
        for cell in np.unique(goal_cells):
            counts = self._counts[[cell]].toarray()[0] + self._pseudocounts
            cost = negative_log_probs(self._graph, counts)
            cheapest = CheapestPaths(self._model.walks.hierarchy, cost)
            rows = np.flatnonzero(goal_cells == cell)
            walks = cheapest.walk_list(origins[rows], goals[rows])
            routes.update(zip(rows.tolist(), walks, strict=True))
        return [routes[row] for row in range(len(goals))]

    def destinations(self, paths: ObservedPaths, trip_count: int) -> Floats:
        """Predict the centre of each partial trip's most probable cell, by Bayes' rule."""
        trip_ids = paths.trip[group_ids(paths.indptr)]
        trip_turns = sparse.csr_array(
            (np.ones(len(trip_ids)), (trip_ids, paths.arcs)),
            shape=(trip_count, self._graph.arc_count),
        )
        log_likelihood = (trip_turns @ self._log_probability_ratios).toarray()

        ends = self._model.trip_ends
        end_cells = self.grid.state_cell[ends.last_state[~ends.left_map]]
        trips_ended = np.bincount(end_cells, minlength=len(self.grid))
        log_prior = np.log(trips_ended, out=np.full(len(self.grid), -np.inf), where=trips_ended > 0)
        centres: Floats = self.grid.centres[(log_likelihood + log_prior).argmax(axis=1)]
        return centres

    @cached_property
    def _log_probability_ratios(self) -> sparse.csr_array:
        """Each turn's log probability in each cell, less that by the pseudocounts alone."""
        # A turn's probability is its count over that of the state that it leaves. Both logarithms
        # are sparse when taken relative to the pseudocounts, which are the same in all cells.
        turn_source = sparse.eye_array(self._graph.size, format="csr")[self._graph.source]
        log_turn = _log_ratio_to_pseudocounts(self._counts, self._pseudocounts)
        log_state = _log_ratio_to_pseudocounts(
            self._counts @ turn_source, turn_source.T @ self._pseudocounts
        )
        return sparse.csr_array(log_turn.T - turn_source @ log_state.T)


def _log_ratio_to_pseudocounts(counts: sparse.csr_array, pseudocounts: Floats) -> sparse.csr_array:
    """Compute `log((pseudocounts + counts) / pseudocounts)`, with a pseudocount for each column."""
    log_ratios = np.log1p(counts.data / pseudocounts[counts.indices])
    return sparse.csr_array((log_ratios, counts.indices, counts.indptr), counts.shape)
