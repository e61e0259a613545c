"""The probability that a person is in each cell at each time."""

import io
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from procab._util import ArgumentError, Floats, PathLike, atomic_write, option, parallel_map
from procab.floorplan.forecasting import Outlook
from procab.floorplan.plans import FREE, Plan, Points, nearest_cells
from procab.io.writers import FileKind, check_replaceable

# The share of equation 13.1, which covers every route, beside the simulated futures.
VISITS_SHARE = 0.15
SAMPLED_GOALS = 24
# The kernel's width, as a share of the futures' median distance from their middle.
BANDWIDTH = 0.3
MIN_BANDWIDTH_M = 0.08
MAX_VALUES = 2**28


@dataclass(frozen=True, eq=False)
class Occupancy:
    """Where each of some people may be at each time.

    Attributes:
        probabilities: By track, time, row and column. Each track's cells sum to 1 at each time.
        ids: The tracks. One that cannot be forecast is left out.
        times: The seconds after each track's last point.
        plan: The grid of the rows and columns.

    Examples:
        >>> occupancy = walking.occupancy("office/under-way.csv", horizon=2, step=1)
        >>> occupancy.probabilities.shape
        (4, 2, 65, 98)
    """

    probabilities: NDArray[np.float32]
    ids: list[str]
    times: Floats
    plan: Plan

    def save(self, path: PathLike) -> None:
        """Write a NumPy `.npz` file of `occupancy`, `ids`, `times`, `origin` and `resolution`.

        Args:
            path: The file to write.

        Raises:
            OutputError: The file cannot be written, or exists and is of another kind.

        Examples:
            >>> walking.occupancy("office/under-way.csv").save("occupancy.npz")
        """
        check_replaceable(path, FileKind.OCCUPANCY)
        content = io.BytesIO()
        np.savez_compressed(
            content,
            occupancy=self.probabilities,
            ids=np.array(self.ids, str),
            times=self.times,
            origin=np.array(self.plan.origin),
            resolution=self.plan.resolution,
        )
        with atomic_write(path) as draft:
            draft.write_bytes(content.getvalue())


def combine(outlooks: dict[str, Outlook], times_s: Floats) -> Occupancy:
    """Put the occupancies of some people on one grid. On open ground it covers all of theirs."""
    plans = [outlook.scene.grid.plan for outlook in outlooks.values()]
    corners = np.array(
        [complex(*it.scene.grid.plan.origin[:2]) + it.shift for it in outlooks.values()]
    )
    offsets = np.round((corners - corners[0]) / plans[0].resolution)
    lowest = complex(offsets.real.min(), offsets.imag.min())
    starts = np.column_stack([(offsets - lowest).imag, (offsets - lowest).real]).astype(int)
    ends = starts + [plan.cells.shape for plan in plans]
    rows, columns = ends.max(axis=0).tolist()
    if len(outlooks) * len(times_s) * rows * columns > MAX_VALUES:
        raise ArgumentError(
            f"The occupancy of {len(outlooks):,} tracks at {len(times_s):,} times on {rows:,} by "
            f"{columns:,} cells is over 1 GiB. Give fewer tracks, or a longer {option('step')}."
        )
    probabilities = np.zeros((len(outlooks), len(times_s), rows, columns), np.float32)
    cells = np.full((rows, columns), FREE, np.int8)
    for i, own in enumerate(parallel_map(_person_occupancy, outlooks.values())):
        window = slice(starts[i, 0], ends[i, 0]), slice(starts[i, 1], ends[i, 1])
        probabilities[i, :, *window] = own
        cells[window] = plans[i].cells
    corner = corners[0] + lowest * plans[0].resolution
    origin = float(corner.real), float(corner.imag), plans[0].origin[2]
    plan = Plan(cells, plans[0].resolution, origin)
    return Occupancy(probabilities, list(outlooks), times_s, plan)


def _person_occupancy(outlook: Outlook) -> NDArray[np.float32]:
    """Mix a kernel density of one person's futures with equation 13.1, by time, row and column."""
    scene, _, present, goal_probabilities, paths = outlook
    grid = scene.grid
    state = int(grid.states_at(np.array([present]))[0])
    distances = scene.distances_m(state)
    is_reachable = np.isfinite(distances)
    # One occupied pixel closes a cell, so people do stand in the cells at an obstacle's rim.
    is_floor = (grid.depth_m <= grid.plan.resolution) & is_reachable[grid.nearest_state]
    occupancy = (_kernel_density(grid.plan, paths) + 1e-20) * is_floor
    occupancy /= occupancy.sum(axis=(1, 2), keepdims=True)
    if goal_probabilities.any():
        drawn = goal_probabilities.cumsum().searchsorted(
            (np.arange(SAMPLED_GOALS) + 0.5) / SAMPLED_GOALS
        )
        goals, counts = np.unique(drawn, return_counts=True)
        visits = scene.visits(state, goals, (counts / SAMPLED_GOALS).astype(np.float32))
        walked = distances[grid.states_at(paths)].clip(max=distances[is_reachable].max())
        variances = walked.var(axis=0) + grid.plan.resolution**2
        timed = timed_visits(visits, distances, walked.mean(axis=0), variances)
        occupancy *= 1 - VISITS_SHARE
        occupancy[:, grid.is_open] += VISITS_SHARE * timed
    return np.asarray(occupancy, np.float32)


def timed_visits(visits: Floats, distances: Floats, means: Floats, variances: Floats) -> Floats:
    """Share out expected visits among times, by a normal law of the distance walked.

    This is equation 13.1 of Ziebart (2010), with distance in the place of cost.
    """
    visited = np.flatnonzero(visits > 1e-12)
    exponents = -((distances[visited] - means[:, None]) ** 2) / (2 * variances[:, None])
    shares = np.zeros((len(means), len(visits)))
    odds = visits[visited] * np.exp(exponents - exponents.max(axis=1, keepdims=True))
    shares[:, visited] = odds / odds.sum(axis=1, keepdims=True)
    return shares


def _kernel_density(plan: Plan, paths: Points) -> Floats:
    """Count the futures in each cell at each time, and blur the counts by a Gaussian."""
    middle = np.median(paths.real, axis=0) + 1j * np.median(paths.imag, axis=0)
    widths = np.maximum(BANDWIDTH * np.median(np.abs(paths - middle), axis=0), MIN_BANDWIDTH_M)
    rows, columns = nearest_cells(plan, paths)
    density = np.zeros((paths.shape[1], *plan.cells.shape))
    for time, width in enumerate(widths / plan.resolution):
        np.add.at(density[time], (rows[:, time], columns[:, time]), 1)
        reach = int(4 * width) + 2
        window = density[time][
            max(rows[:, time].min() - reach, 0) : rows[:, time].max() + reach,
            max(columns[:, time].min() - reach, 0) : columns[:, time].max() + reach,
        ]
        window[:] = ndimage.gaussian_filter(window, width)
    return density
