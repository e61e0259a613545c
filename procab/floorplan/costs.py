"""Learn the cost of walking from the features of the plan, by maximum-entropy IOC."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from scipy.special import expit, logit

from procab._util import FitError, Floats, Ints, concat_ranges, indptr_from_sizes
from procab.core.maxent import ObservedPaths, PathLikelihood, fit_parameters
from procab.core.paths import Graph, Hierarchy
from procab.floorplan.grid import FEATURES, Grid
from procab.floorplan.plans import Points, distance_outside, to_cells
from procab.floorplan.tracks import Runs

# At this cost for a cell the weights exp(-cost) of eight moves sum to less than 1. So with no
# weight below these, the sums over walks converge on every plan.
MIN_WEIGHTS = np.array([1.8, *[0] * (len(FEATURES) - 1)])
# At 5 nats for a cell, walks are already as straight as the grid allows.
MAX_WEIGHTS = np.array([5.0, 10, 30, 30, 15, 15, 10])
# The weights that the fit starts from, and is weakly drawn to.
PRIOR_WEIGHTS = np.array([3.4, 0.3, 0.3, 0.3, 0.3, 0.3, 1.0])
PRIOR_STRENGTH = 1.0
TOLERANCE = 1e-3
# Given its ends, a part of a walk has the same distribution as a whole one. So tracks are cut into
# paths that cost about this much at most. No sum then underflows, however fine the grid.
MAX_PATH_COST = 500
MAX_PATHS = 2000
# Shorter steps are the noise of a tracker, or of someone who is standing.
MIN_STEP_M = 0.4


class BoundedCost:
    """A linear cost whose parameters are the logits of the weights between their limits."""

    def __init__(self, values: Floats) -> None:
        self._values = values

    @staticmethod
    def weights(parameters: Floats) -> Floats:
        weights: Floats = MIN_WEIGHTS + (MAX_WEIGHTS - MIN_WEIGHTS) * expit(parameters)
        return weights

    def cost(self, parameters: Floats) -> Floats:
        cost: Floats = np.einsum("ij,j", self._values, self.weights(parameters))
        return cost

    def gradient(self, parameters: Floats, cost_gradient: Floats) -> Floats:
        slope = (MAX_WEIGHTS - MIN_WEIGHTS) * expit(parameters) * expit(-parameters)
        gradient: Floats = np.einsum("ij,i", self._values, cost_gradient) * slope
        return gradient

    def curvature(self, arc_counts: Floats) -> Floats:
        curvature: Floats = np.einsum("ij,ij,i->j", self._values, self._values, arc_counts) / 20
        return curvature


def fit_weights(
    scenes: Sequence[tuple[Grid, Runs]], on_evaluation: Callable[[], None] = lambda: None
) -> Floats:
    """Fit the weights of `FEATURES` to the tracks of all scenes, whose grids form one graph."""
    grids = [grid for grid, _ in scenes]
    first_state = indptr_from_sizes(np.array([grid.graph.size for grid in grids]))
    first_arc = indptr_from_sizes(np.array([grid.graph.arc_count for grid in grids]))
    graph = Graph(
        int(first_state[-1]),
        np.concatenate([grid.graph.source + first_state[i] for i, grid in enumerate(grids)]),
        np.concatenate([grid.graph.target + first_state[i] for i, grid in enumerate(grids)]),
    )
    rank = np.concatenate([grid.hierarchy.rank + first_state[i] for i, grid in enumerate(grids)])
    paths = [path + first_arc[i] for i, scene in enumerate(scenes) for path in _paths(*scene)]
    if not paths:
        raise FitError(
            "Nobody in the tracks walks across free floor. Check that x and y are in metres, and "
            "that the plan is theirs."
        )
    paths = paths[:: -(-len(paths) // MAX_PATHS)]
    likelihood = PathLikelihood(Hierarchy(graph, rank), _observed(graph, paths), barrier=0)
    cost = BoundedCost(np.concatenate([grid.features.values for grid in grids]))
    prior = logit((PRIOR_WEIGHTS - MIN_WEIGHTS) / (MAX_WEIGHTS - MIN_WEIGHTS))
    minimum = fit_parameters(
        likelihood,
        cost,
        prior,
        tolerance=TOLERANCE,
        penalty=PRIOR_STRENGTH,
        prior_mean=prior,
        on_evaluation=on_evaluation,
    )
    return cost.weights(minimum.point)


def _observed(graph: Graph, paths: list[Ints]) -> ObservedPaths:
    arcs = np.concatenate(paths)
    indptr = indptr_from_sizes(np.array([len(path) for path in paths]))
    origin = graph.source[arcs[indptr[:-1]]]
    destination = graph.target[arcs[indptr[1:] - 1]]
    no_gaps = np.full(len(paths), np.nan)
    return ObservedPaths(arcs, indptr, np.arange(len(paths)), origin, destination, no_gaps)


def _paths(grid: Grid, runs: Runs) -> list[Ints]:
    """Turn tracks into paths of arcs, which are broken where a track meets an obstacle."""
    max_cost = grid.arc_costs(MAX_WEIGHTS)
    paths = []
    for start, end in pairwise(runs.indptr):
        points = runs.tracks.points[start:end]
        points = _thin(points[distance_outside(grid.plan, points) == 0])
        if len(points) < 2:
            continue
        cells = _rasterise(to_cells(grid.plan, points))
        rows = cells.imag.astype(int).clip(max=grid.is_open.shape[0] - 1)
        columns = cells.real.astype(int).clip(max=grid.is_open.shape[1] - 1)
        states = np.where(grid.is_open[rows, columns], grid.nearest_state[rows, columns], -1)
        arcs = grid.graph.arcs_between(states[:-1], states[1:])
        for part in np.split(arcs, np.flatnonzero(arcs < 0)):
            if len(walked := part[part >= 0]):
                pieces = max_cost[walked].cumsum() // MAX_PATH_COST
                paths += np.split(walked, np.flatnonzero(np.diff(pieces)) + 1)
    return paths


def _thin(points: Points) -> Points:
    kept = points[:1].tolist()
    for point in points.tolist():
        if abs(point - kept[-1]) >= MIN_STEP_M:
            kept.append(point)
    return np.array(kept, complex)


def _rasterise(points: Points) -> Points:
    """List the cells along a line, each a neighbour of the last (a digital line)."""
    corners = np.floor(points.real) + 1j * np.floor(points.imag)
    moves = np.diff(corners)
    counts = np.maximum(abs(moves.real), abs(moves.imag)).astype(int)
    segment = np.repeat(np.arange(len(moves)), counts)
    step = concat_ranges(np.zeros_like(counts), counts)
    cells = corners[segment] + moves[segment] * step / counts[segment] + (0.5 + 0.5j)
    return np.append(np.floor(cells.real) + 1j * np.floor(cells.imag), corners[-1])
