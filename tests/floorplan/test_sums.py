"""The sums over walks on a grid, against enumeration, and the costs that are fitted with them."""

import itertools
import math

import numpy as np
import pytest

from procab.core.paths import Walks
from procab.floorplan import Plan, costs
from procab.floorplan.grid import Grid
from procab.floorplan.occupancy import timed_visits
from procab.floorplan.scene import Scene

NO_USUAL = np.zeros(0, complex), np.zeros(0, int)


def grid_of(cells, cell=1.0):
    return Grid(Plan(np.array(cells, np.int8), cell, (0.0, 0.0, 0.0)))


def test_values_visits_and_headings_are_those_of_enumerated_walks():
    cells = [[0, 0, 0], [0, 100, 0], [0, 0, -1]]
    weights = np.array([4.0, 0.3, 0, 0, 0, 0, 1.0])
    scene = Scene(grid_of(cells), weights, *NO_USUAL)
    states = [(r, c) for r in range(3) for c in range(3) if cells[r][c] != 100]

    def cost(*ends):
        return math.dist(*ends) * (4.3 + sum(cells[r][c] == -1 for r, c in ends) / 2)

    walks = frontier = [([(0, 0)], 1.0)]
    for _ in range(8):
        frontier = [
            ([*walk, to], weight * math.exp(-cost(walk[-1], to)))
            for (walk, weight), to in itertools.product(frontier, states)
            if 0 < math.dist(walk[-1], to) < 2
        ]
        walks = walks + frontier
    for goal in (4, 7):
        arriving = [(walk, weight) for walk, weight in walks if walk[-1] == states[goal]]
        total = sum(weight for _, weight in arriving)
        visits = [sum(walk.count(s) * weight for walk, weight in arriving) / total for s in states]
        move = sum(complex(*walk[1][::-1]) * weight for walk, weight in arriving)
        row = np.flatnonzero(scene.goals == goal)
        assert scene.values[row, 0] == pytest.approx(math.log(total), abs=1e-4)
        assert scene.visits(0, row, np.ones(1)) == pytest.approx(visits, abs=1e-4)
        assert scene.headings[row, 0] == pytest.approx(np.angle(move), abs=1e-4)


@pytest.mark.parametrize("length", [220, 500])
def test_long_walks_do_not_underflow(length):
    """In a corridor one cell wide, the sum falls by the same known factor with every cell."""
    scene = Scene(grid_of(np.zeros((1, length)), 0.02), np.array([5.0, *[0] * 6]), *NO_USUAL)
    weight = math.exp(-5)
    slope = math.log((1 - math.sqrt(1 - 4 * weight**2)) / (2 * weight))
    goal = scene.goals[-1]
    assert scene.values[-1, 0] < -745
    assert scene.values[-1, 0] == pytest.approx(goal * slope, abs=0.01)
    assert scene.visits(0, np.array([-1]), np.ones(1))[:goal] == pytest.approx(1, abs=0.01)


def test_no_walk_slips_between_obstacles_that_touch_corners():
    assert grid_of([[0, 100], [100, 0]]).graph.arc_count == 0


def test_visits_are_timed_by_equation_13_1():
    shares = timed_visits(np.array([1, 0.5, 0]), np.array([0, 2, np.inf]), np.ones(1), np.ones(1))
    assert shares[0] == pytest.approx([2 / 3, 1 / 3, 0])
    later = timed_visits(np.ones(2), np.array([0, 2.0]), np.array([2.0]), np.array([2.0]))
    assert later[0, 1] / later[0, 0] == pytest.approx(math.e)


def test_planted_costs_are_recovered(monkeypatch):
    cells = np.zeros((24, 24))
    cells[9:15, 9:15] = 100
    grid = grid_of(cells, 0.2)
    truth = grid.features.cost(np.array([2.5, 0.5, 0, 0, 3, 0, 0]))
    ends = np.sort(np.random.default_rng(0).choice(grid.graph.size, (1500, 2)), axis=1)
    arcs, indptr = Walks(grid.hierarchy, truth).draw(ends[:, 0], ends[:, 1], seed=1)
    paths = [path for path in np.split(arcs, indptr[1:-1]) if len(path)]
    monkeypatch.setattr(costs, "_paths", lambda *_: paths)
    fitted = grid.features.cost(costs.fit_weights([(grid, None)]))
    assert np.abs(fitted / truth - 1).mean() < 0.03
