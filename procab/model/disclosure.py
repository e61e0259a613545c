"""The rule for what a report or a shared model may tell, so that neither singles out a vehicle.

It joins two rules of statistical disclosure control. A cell, such as a segment or a place, must
have several vehicles (the threshold rule), and none may dominate it (the (1, k) dominance rule).
"""

from functools import cached_property

import numpy as np

from procab._util import Bools, Ints, group_ids
from procab.context import PERIOD
from procab.model.fitted import FittedModel
from procab.model.vehicle_ids import canonical_id

# With two, each would learn the other's trips by subtracting its own.
MIN_VEHICLES = 3
# With more than half, a guess that some trip in the cell is that vehicle's is usually right.
MAX_VEHICLE_SHARE = 0.5
# Fewer than three vehicles could hardly meet that share, so a lower threshold relaxes it.
RELAXED_SHARES = {1: 1.0, 2: 0.75}
# Places are squares of this width.
SQUARE_M = 200.0
UNNAMED = -1


class DisclosureRule:
    """Tells which cells of a model's training trips have enough vehicles, none of them dominant.

    Likely spellings of an id count as one vehicle. Trips without a real id could be anyone's, so
    they add no vehicle to a cell, and they count towards the share of its largest.

    Attributes:
        max_share: The largest share of a cell that one vehicle may have.
        vehicle_number: For each of the model's vehicle ids, a number that its spellings share, or
            `UNNAMED`.
    """

    def __init__(self, model: FittedModel, min_vehicles: int = MIN_VEHICLES) -> None:
        import pandas as pd

        training = model.training
        # The rule cannot be tested on trips that were only counted.
        self.model = model.with_sample_travel_times()
        self.min_vehicles = min_vehicles
        self.max_share = RELAXED_SHARES.get(min_vehicles, MAX_VEHICLE_SHARE)
        ids = pd.Series(map(canonical_id, training.vehicles), dtype=object)
        real_ids = ids.where(training.vehicles_given & (ids != ""))
        self.vehicle_number: Ints = pd.factorize(real_ids)[0]
        self._trip_vehicle = self.vehicle_number[training.vehicle]

    def allows(self, trips: Ints) -> bool:
        """Apply the rule to one cell, which holds these training trips."""
        return bool(self.allows_cells(np.zeros_like(trips), trips, 1)[0])

    def allows_cells(self, cells: Ints, trips: Ints, cell_count: int) -> Bools:
        """Apply the rule to each cell. A row is one visit of a trip to a cell, or to none if -1.

        Cutting a trip must not help a cell to pass. So the rule must also hold if only one leg of
        each trip is counted there.
        """
        allowed = self._allows_visits(cells, trips, cell_count)
        if self.model.training.later_legs:
            is_counted = self._are_of_one_leg(cells, trips, cell_count)
            # Only the cells that lose a visit can fail by that.
            is_changed = np.zeros(cell_count + 1, bool)
            is_changed[cells[~is_counted]] = True
            rows = is_counted & is_changed[cells]
            still_allowed = self._allows_visits(cells[rows], trips[rows], cell_count)
            allowed &= still_allowed | ~is_changed[:-1]
        return allowed

    def _are_of_one_leg(self, cells: Ints, trips: Ints, cell_count: int) -> Bools:
        """Mark the visits to each cell by the leg that is listed there first, of each trip."""
        first_leg = self.model.training.first_leg(trips)
        rows = np.flatnonzero(np.isin(first_leg, first_leg[first_leg != trips]))
        pairs = first_leg[rows] * (cell_count + 1) + cells[rows]
        _, first_visit, pair = np.unique(pairs, return_index=True, return_inverse=True)
        is_counted = np.ones(len(trips), bool)
        is_counted[rows] = trips[rows] == trips[rows[first_visit]][pair]
        return is_counted

    def _allows_visits(self, cells: Ints, trips: Ints, cell_count: int) -> Bools:
        total = np.bincount(cells[cells >= 0], minlength=cell_count)
        vehicles, largest = self.count_vehicles(cells, trips, cell_count)
        allowed: Bools = (vehicles >= self.min_vehicles) & (largest <= self.max_share * total)
        return allowed

    def count_vehicles(self, cells: Ints, trips: Ints, cell_count: int) -> tuple[Ints, Ints]:
        """Count each cell's vehicles, and the most visits that one of them may have made."""
        trips = trips[cells >= 0]
        cells = cells[cells >= 0]
        has_vehicles = len(self._trip_vehicle) > 0
        vehicle = self._trip_vehicle[trips] if has_vehicles else np.full(len(trips), UNNAMED)
        is_named = vehicle != UNNAMED
        pairs, visits = np.unique((vehicle * cell_count + cells)[is_named], return_counts=True)
        pair_cell = pairs % max(cell_count, 1)
        largest = np.zeros(cell_count, np.int64)
        np.maximum.at(largest, pair_cell, visits)
        unnamed_visits = np.bincount(cells[~is_named], minlength=cell_count)
        vehicles = np.maximum(np.bincount(pair_cell, minlength=cell_count), unnamed_visits > 0)
        return vehicles, largest + unnamed_visits

    def allows_by_level(
        self, trip_level: Ints, level_count: int, segments: Ints, trips: Ints
    ) -> Bools:
        """Apply the rule to passes along segments, with a row for each level, such as a period."""
        segment_count = self.model.network.segment_count
        cells = trip_level[trips] * segment_count + segments
        allowed = self.allows_cells(cells, trips, level_count * segment_count)
        return allowed.reshape(level_count, segment_count) & self.segments

    def allows_levels(self, trip_level: Ints, level_count: int) -> Bools:
        """Apply the rule to the trips of each level. `trip_level` is -1 for a trip without one."""
        return self.allows_cells(trip_level, np.arange(len(trip_level)), level_count)

    def trips_of_level(self, factor: str, value: str) -> Ints:
        """List the trips that are known to be of one period, or to have one value of a column."""
        if factor == PERIOD:
            return np.flatnonzero(self.trip_period == self.model.periods.names.index(value))
        columns = self.model.effects.columns
        by_column = dict(zip(columns, self.model.training.context_values.T, strict=False))
        trip_level = by_column.get(factor, np.zeros(0))
        return np.flatnonzero(trip_level == columns[factor].index(value))

    @cached_property
    def passes(self) -> tuple[Ints, Ints]:
        """The segment and the trip of every pass, those along closed segments included."""
        import pandas as pd

        network = self.model.network
        paths = self.model.training.paths
        errors = self.model.training.map_errors
        states, indptr = paths.states(network.turns)
        segments = np.append(network.state_segment[states], errors.closed_segment)
        trips = np.append(paths.trip[group_ids(indptr)], errors.closed_trip)

        # A trip's first or last segment is on no path if a gap or a closed road lies next to it.
        ends = self.model.trip_ends
        if not len(ends.trip):
            return segments, trips
        end_segments = network.state_segment[np.append(ends.first_state, ends.last_state)]
        end_trips = np.tile(ends.trip, 2)
        count = network.segment_count
        is_new = ~pd.Index(end_trips * count + end_segments).isin(trips * count + segments)
        return np.append(segments, end_segments[is_new]), np.append(trips, end_trips[is_new])

    @cached_property
    def turns_taken(self) -> tuple[Ints, Ints]:
        """The turn and the trip of every step of the training paths, in their order."""
        paths = self.model.training.paths
        return paths.arcs, paths.trip[group_ids(paths.indptr)]

    @cached_property
    def segments(self) -> Bools:
        """For each segment, whether its traffic may be told."""
        return self.allows_cells(*self.passes, self.model.network.segment_count)

    @cached_property
    def turns(self) -> Bools:
        """For each turn, whether its traffic may be told. That of both its segments must be."""
        network = self.model.network
        allowed = self.allows_cells(*self.turns_taken, network.turns.arc_count)
        from_segment, to_segment = network.turn_segments
        return allowed & self.segments[from_segment] & self.segments[to_segment]

    @cached_property
    def trip_hour(self) -> Ints:
        """The hour of the week in which each trip began; -1 if the model does not know it."""
        ends = self.model.trip_ends
        hour = np.full(len(self._trip_vehicle), -1)
        hour[ends.trip] = ends.hour
        return hour

    @cached_property
    def trip_period(self) -> Ints:
        """The period in which each trip began; -1 if the model does not know it."""
        period: Ints = np.append(self.model.periods.period_of_hour, -1)[self.trip_hour]
        return period
