"""A grid under the learned costs: its possible destinations, and the way to each."""

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from procab._util import Floats, Ints, parallel_map
from procab.core.paths import Walks
from procab.floorplan import _futures
from procab.floorplan.grid import Grid
from procab.floorplan.plans import Points, as_pairs, to_cells

# Any place may be a destination. They are represented by a lattice of about this many goals.
LATTICE_GOALS = 200
MIN_GOAL_SPACING_M = 1.0
# Sums that start this large reach twice as far before they underflow.
SUM_SCALE = 1e300


class Scene:
    """The soft value function of each goal on one grid, and the heading that it implies.

    Args:
        grid: The grid.
        weights: The weights of its features.
        usual: The positions at which training tracks ended, if the room is a known one.
        counts: How many ended at each.

    Attributes:
        goals: The state of each goal: those of the lattice, and then the usual destinations.
        counts: How many training tracks ended at each goal; 0 for those of the lattice.
        spacing_m: The distance between the goals of the lattice.
        values: `log Z[state, goal]`, with a row for each goal.
        headings: The direction of the expected move, by goal and state, relative to the plan.
        cost_per_m: The cost of a metre of open floor.
    """

    def __init__(self, grid: Grid, weights: Floats, usual: Points, counts: Ints) -> None:
        self.grid = grid
        self.walks = Walks(grid.hierarchy, grid.features.cost(weights))
        self.cost_per_m = float(weights[0] / grid.plan.resolution)
        area = grid.graph.size * grid.plan.resolution**2
        self.spacing_m = max(MIN_GOAL_SPACING_M, float(np.sqrt(area / LATTICE_GOALS)))
        lattice = _lattice(grid, self.spacing_m)
        self.goals = np.append(lattice, grid.states_at(usual))
        self.counts = np.append(np.zeros_like(lattice), counts)
        self.positions = grid.centres[self.goals]
        self.values = np.empty((len(self.goals), grid.graph.size), np.float32)
        self.headings = np.empty_like(self.values)
        self._moves = as_pairs(grid.moves)
        for _ in parallel_map(self._solve, range(len(self.goals))):
            pass

    @property
    def is_known(self) -> bool:
        return bool(self.counts.any())

    def _solve(self, row: int) -> None:
        """Compute one goal's values by the LU factors or, if those underflow, in log space."""
        scaled = self.walks.log_mixture(self.goals[[row]], np.array([SUM_SCALE]))
        if self._store(row, scaled - np.log(SUM_SCALE)) > 1:
            self._store(row, self.walks.log_column(self.goals[row]))

    def _store(self, row: int, value: Floats) -> int:
        """Keep a goal's values and headings. Count the states that break the Bellman equation."""
        graph = self.grid.graph
        self.values[row] = value
        return _futures.expected_headings(
            graph.indptr, graph.target, self.walks.cost, self._moves, value, self.headings[row]
        )

    def visits(self, state: int, goals: Ints, probabilities: Floats) -> Floats:
        """Compute the expected visits to each state, on a walk from `state` to one of the goals."""
        ahead = self.walks.log_row(state).astype(np.float32)
        values = self.values[goals]
        visits: Floats = np.einsum(
            "g,gs", probabilities, np.exp(ahead + values - values[:, [state]])
        )
        return visits

    def distances_m(self, state: int) -> Floats:
        """Compute the shortest walking distance to each state."""
        distances: Floats = dijkstra(self._lengths_m, indices=[state])[0]
        return distances

    @cached_property
    def _lengths_m(self) -> sparse.csr_array:
        graph = self.grid.graph
        lengths = np.abs(self.grid.moves) * self.grid.plan.resolution
        entries = lengths, graph.target.astype(np.int32), graph.indptr.astype(np.int32)
        return sparse.csr_array(entries, (graph.size, graph.size))


def _lattice(grid: Grid, spacing_m: float) -> Ints:
    """Choose the state nearest to the middle of each square that has any."""
    scaled = to_cells(grid.plan, grid.centres) * grid.plan.resolution / spacing_m
    squares = np.floor(scaled.real) + 1j * np.floor(scaled.imag)
    order = np.argsort(np.abs(scaled - squares - (0.5 + 0.5j)).round(6), kind="stable")
    return order[np.unique(squares[order], return_index=True)[1]]
