"""What the report may show, so that readers cannot learn where any one driver goes."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from procab._util import Bools, Floats, Ints
from procab.model import (
    ANY_PERIOD,
    MIN_VEHICLES,
    UNNAMED,
    DisclosureRule,
    FeatureKind,
    FittedModel,
    allowed_counts,
    allowed_day_span,
    allowed_effects,
    allowed_gains,
    allowed_repair_counts,
    allowed_travel_times,
    allowed_weights,
    has_own_travel_time,
    with_allowed_repairs,
    with_allowed_weekend,
    withheld_features,
)


class PrivacyFilter:
    """Applies the disclosure rule to the report's roads, places and context.

    A shared model has passed the rule already, and cannot be tested under a stricter one.

    Attributes:
        model: The model, with only those repairs to its map that may be shown.
        min_vehicles: The least number of vehicles behind anything that is shown.
        max_share: The largest share that one vehicle has of anything that is shown.
        vehicle_count: The number of vehicles, with likely spellings of an id counted once.
        caveat: A sentence on which vehicles are not counted, and how to have them counted. It is
            empty if each vehicle counts for itself.
    """

    def __init__(self, model: FittedModel, min_vehicles: int) -> None:
        self.min_vehicles = max(min_vehicles, MIN_VEHICLES) if model.is_shared else min_vehicles
        self._allows_all = self.min_vehicles == (MIN_VEHICLES if model.is_shared else 1)
        if not self._allows_all:
            model = with_allowed_repairs(DisclosureRule(model, self.min_vehicles))
            model = with_allowed_weekend(DisclosureRule(model, self.min_vehicles))
        self.model = model
        self._rule = DisclosureRule(model, self.min_vehicles)
        self.max_share = self._rule.max_share
        self.vehicle_count = int(self._rule.vehicle_number.max(initial=UNNAMED)) + 1
        self.caveat = self._caveat()

    def allows(self, trip_ids: Ints) -> bool:
        """Tell whether a place that these training trips have in common may be shown."""
        return self._allows_all or self._rule.allows(trip_ids)

    def allows_groups(self, groups: Ints, trip_ids: Ints, group_count: int) -> Bools:
        """Tell whether each group may be shown. Each row has a group and a training trip."""
        if self._allows_all:
            return np.ones(group_count, bool)
        return self._rule.allows_cells(groups, trip_ids, group_count)

    @cached_property
    def is_segment_shown(self) -> Bools:
        """For each segment, whether it is open and its traffic may be shown."""
        is_driven = self.model.training.segment_counts > 0
        is_allowed = is_driven if self._allows_all else self._rule.segments
        return is_allowed & (self.model.network.segment_state >= 0)

    @cached_property
    def passes(self) -> Ints:
        """The passes of each segment that may be shown, which omit trips to withheld places."""
        all_passes = self.model.training.segment_counts
        passes = all_passes if self._allows_all else allowed_counts(self._rule)[1]
        return np.where(self.is_segment_shown, passes, 0)

    @cached_property
    def timed_passes(self) -> Floats:
        """The timed passes behind each cell of the travel times; 0 where it fails the rule."""
        model = self.model
        period_count = len(model.periods.names)
        counts = np.zeros((period_count + 1, model.network.segment_count))
        if model.is_shared:
            totals = model.pass_totals
            np.add.at(counts, (totals.period, totals.segment), totals.passes)
            counts[ANY_PERIOD] = counts.sum(axis=0)
            return counts
        segments = model.passes.segment
        trip_ids, _ = model.passes.trips_and_hours()
        np.add.at(counts, (self._rule.trip_period[trip_ids], segments), 1)
        counts[ANY_PERIOD] = counts.sum(axis=0)
        return counts if self._allows_all else counts * has_own_travel_time(self._rule)

    @cached_property
    def repair_counts(self) -> list[list[int]]:
        """The trips and the vehicles of each repair, less the trips to withheld places."""
        model = self.model
        counts = (
            model.training.repair_counts if model.is_shared else allowed_repair_counts(self._rule)
        )
        if self.min_vehicles == 1:
            counts[:, 0] = [len(repair.trips) for repair in model.network.repairs]
        return list(counts.tolist())

    @cached_property
    def day_span(self) -> Ints:
        """The first and the last local day that may be told; empty if there is none."""
        return allowed_day_span(self._rule)

    def shown_streets(self, level: tuple[str, str] | None = None) -> set[str]:
        """Find the street names that may be listed, for all trips or for a factor and its value.

        A street needs a segment that is shown, and must also pass the rule as a whole.
        """
        roads = self.model.network.roads
        segments, trip_ids = self._rule.passes
        names = roads.name_index[segments >> 1]
        if level:
            names = np.where(np.isin(trip_ids, self._rule.trips_of_level(*level)), names, -1)
        is_allowed = self.allows_groups(names, trip_ids, len(roads.names))
        shown = np.unique(roads.name_index[np.flatnonzero(self.is_segment_shown) >> 1])
        return {roads.names[name] for name in shown[is_allowed[shown]]}

    @cached_property
    def shown_model(self) -> FittedModel:
        """The model, less the context and the features that may not be shown."""
        model = self.model
        if self._allows_all:
            return model
        withheld = withheld_features(self._rule)
        effects = allowed_effects(self._rule, withheld)
        # Without their counts, the withheld features look like those that nobody drove.
        turn_counts = model.training.turn_counts.copy()
        for feature, turns in withheld.items():
            # Only the weight of a repair is withheld. The roads that remain have passed the rule.
            if feature.kind != FeatureKind.REPAIRS:
                turn_counts[turns] = 0
        training = replace(
            model.training,
            turn_counts=turn_counts,
            gains=allowed_gains(model, effects),
            context_values=np.zeros((0, 0), np.int64),
        )
        return replace(
            model,
            weights_without_offsets=allowed_weights(model, withheld),
            effects=effects,
            training=training,
        )

    @cached_property
    def shown_model_and_times(self) -> FittedModel:
        """That model, less also the travel times that may not be shown, as in a quiet period."""
        if self._allows_all:
            return self.model
        return replace(self.shown_model, travel_times=allowed_travel_times(self._rule))

    def _caveat(self) -> str:
        if self.model.is_shared:
            return ""
        if not self.model.training.vehicles:
            return "The model's file does not say which vehicle drove where, so all count as one."
        unnamed = (self._rule.vehicle_number == UNNAMED).sum()
        if unnamed < 2:
            return ""
        return (
            f"{unnamed:,} vehicles count as one: no column is known to name them, so they may be "
            "the files or trips of one driver. To count each, fit on logs with a column 'vehicle'."
        )
