"""Predestination (Krumm and Horvitz 2006): drivers mostly get nearer to where they are going."""

import numpy as np

from procab._util import Floats, Ints, distances, group_ids, run_starts
from procab.analysis.evaluate.baselines._predestination import summarise_posteriors
from procab.analysis.evaluate.baselines.grid import Grid
from procab.core.maxent import ObservedPaths
from procab.core.paths import CheapestPaths, Graph, Hierarchy, nested_dissection_rank
from procab.model import FittedModel
from procab.network import Network

# This many trips are plenty to estimate the only parameter, `efficiency`.
MAX_TRAINING_TRIPS = 2000


class Predestination:
    """A posterior over grid cells, from the number of a trip's moves that are efficient for each.

    A move into a cell is efficient if it takes the trip nearer to the destination, in driving
    time, than any earlier cell did.

    Attributes:
        efficiency: The share of the training trips' moves that were efficient, Laplace-smoothed.
    """

    def __init__(self, model: FittedModel, side: int) -> None:
        self._graph = model.network.turns
        self.grid = Grid(model.network, side)
        self._driving_s = _driving_times(model.network, self.grid)
        cells, indptr = self.cells_entered(model.training.paths, model.training.trips)
        sample = np.arange(0, model.training.trips, model.training.trips // MAX_TRAINING_TRIPS + 1)
        efficient = moves = 0
        for start, stop in zip(indptr[sample], indptr[sample + 1], strict=True):
            if stop > start:
                least_s = np.minimum.accumulate(self._driving_s[cells[start:stop], cells[stop - 1]])
                efficient += int((least_s[1:] < least_s[:-1]).sum())
                moves += stop - start - 1
        self.efficiency = float((efficient + 1) / (moves + 2))

    def cells_entered(self, paths: ObservedPaths, trip_count: int) -> tuple[Ints, Ints]:
        """List the cells that the trips passed through, in order, and the trips' indptr."""
        states, indptr = paths.states(self._graph)
        trip_ids = paths.trip[group_ids(indptr)]
        cells = self.grid.state_cell[states]
        is_entry = run_starts(trip_ids, cells)
        return cells[is_entry], np.searchsorted(trip_ids[is_entry], np.arange(trip_count + 1))

    def cell_priors(self, states: Ints, priors: Floats) -> Floats:
        """Sum each row of prior probabilities of these states by cell."""
        cells = self.grid.state_cell[states]
        return np.array([np.bincount(cells, prior, len(self.grid)) for prior in priors], np.float64)

    def estimates(
        self, cells: Ints, indptr: Ints, cell_priors: Floats, prior_rows: Ints
    ) -> tuple[Floats, Floats]:
        """Give the modes and the means of the posteriors over cell centres.

        Each partial trip has a group of the cells that it entered, and a row of the priors.
        """
        log_odds = np.log(self.efficiency / (1 - self.efficiency))
        centres = np.ascontiguousarray(self.grid.centres)
        modes, means = summarise_posteriors(
            self._driving_s, cells, indptr, cell_priors, prior_rows, log_odds, centres
        )
        return centres[modes], means


def _driving_times(network: Network, grid: Grid) -> Floats:
    """Compute the least driving time between all pairs of cells, in seconds.

    A move goes from centre to centre, at the speed of the fastest road that joins the two cells.
    """
    graph = network.turns
    kmh = network.free_flow_kmh[network.state_segment]
    from_cell = grid.state_cell[graph.source]
    to_cell = grid.state_cell[graph.target]
    metres = distances(grid.centres[from_cell], grid.centres[to_cell])
    seconds = 3.6 * metres / np.minimum(kmh[graph.source], kmh[graph.target])
    order = np.lexsort((seconds, to_cell, from_cell))
    fastest = order[run_starts(from_cell[order], to_cell[order])]
    # In the reversed graph, the costs to one cell are the times from it.
    moves, arcs = Graph(len(grid), from_cell[fastest], to_cell[fastest]).reverse
    cheapest = CheapestPaths(
        Hierarchy(moves, nested_dissection_rank(moves)), seconds[fastest[arcs]]
    )
    return np.fromiter(cheapest.columns(np.arange(len(grid))), (np.float32, len(grid)), len(grid))
