"""Goals: the possible outcomes of a trip, which ends on a state or leaves the map by one."""

from functools import cached_property

import numpy as np

from procab._util import Bools, Floats, Ints, indptr_from_sizes, run_starts
from procab.model import FittedModel
from procab.predict.forecast._places import Discs

# Users are told of places, which are discs of this radius round a goal.
PLACE_RADIUS_M = 300.0


class Goals:
    """The goals of a model: first those on the map, and then the exits.

    On a small map every state is a goal. On a large one, the states where no training trip ended
    share goals with their neighbours. An exit is a state by which a training trip left the map.

    Attributes:
        on_map: The slice of the goals that are on the map.
        exits: The states of the other goals, in ascending order.
        state: The state of each goal.
        offset: Where trips to each goal end, in metres along its segment.
        points: The same positions on the map's plane.
        state_points: Where trips end on each state, whether or not it is a goal.
        of_state: The goal on the map that stands for each state.
        of_end: The goal of each row of the model's `trip_ends`.
    """

    def __init__(self, model: FittedModel) -> None:
        network = model.network
        ends = model.trip_ends
        state_count = network.turns.size
        segment = network.state_segment
        length = network.shapes.length[segment]

        # On each state, trips end where training trips did on average, or else half way along.
        stop_states = ends.last_state[~ends.left_map]
        stop_counts = np.bincount(stop_states, minlength=state_count)
        offset_sums = np.bincount(stop_states, ends.last_offset[~ends.left_map], state_count)
        offset = np.where(stop_counts, offset_sums / np.maximum(stop_counts, 1), length / 2)
        self.state_points = network.shapes.point_at(segment, offset)

        representative = np.arange(state_count)
        constants = model.destination_constants
        if state_count > constants.max_goal_states:
            # The busiest state of each direction in a grid cell stands for the others.
            cell = 2 * grid_cells(self.state_points, constants.goal_cell_m) + (segment & 1)
            order = np.lexsort((-length, -model.training.segment_counts[segment], cell))
            is_busiest = run_starts(cell[order])
            representative[order] = order[is_busiest][np.cumsum(is_busiest) - 1]
            representative[stop_states] = stop_states
        goal_states, self.of_state = np.unique(representative, return_inverse=True)

        exit_states = ends.last_state[ends.left_map]
        self.on_map = slice(len(goal_states))
        self.exits = np.unique(exit_states)
        self.state = np.append(goal_states, self.exits)
        self.offset = np.append(offset[goal_states], length[self.exits])
        self.points = network.shapes.point_at(segment[self.state], self.offset)
        self.of_end = self.of_state[ends.last_state]
        self.of_end[ends.left_map] = self.of_exit(exit_states)

    def __len__(self) -> int:
        return len(self.state)

    @property
    def is_exit(self) -> Bools:
        return np.arange(len(self)) >= self.on_map.stop

    def of_exit(self, states: Ints) -> Ints:
        """Look up the goal of leaving the map by each state; -1 if no training trip did so."""
        goal: Ints = self.on_map.stop + np.searchsorted(self.exits, states)
        return np.where(np.isin(states, self.exits), goal, -1)

    def cells(self, width_m: float) -> Ints:
        """Give each goal the number of its grid cell, without gaps. Exits get separate cells."""
        cell = 2 * grid_cells(self.points, width_m) + self.is_exit
        return np.unique(cell, return_inverse=True)[1]

    @cached_property
    def discs(self) -> Discs:
        """The goals within `PLACE_RADIUS_M` of each goal on the map."""
        from scipy.spatial import KDTree

        tree = KDTree(self.points[self.on_map], leafsize=4)
        near = tree.sparse_distance_matrix(tree, PLACE_RADIUS_M, output_type="ndarray")
        centre, member = np.divmod(np.sort(near["i"] * len(self) + near["j"]), len(self))
        return Discs(indptr_from_sizes(np.bincount(centre)), member.astype(np.int32), tree.indices)


def grid_cells(points: Floats, width: float) -> Ints:
    """Compute the index of each point's cell in a square grid over their bounding box."""
    column, row = ((points - points.min(axis=0)) // width).astype(np.int64).T
    cell: Ints = column * (row.max() + 1) + row
    return cell
