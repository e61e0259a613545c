"""The fitted model, with what it keeps of its training trips."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from procab._util import (
    Bools,
    Floats,
    Ints,
    Ledger,
    Tally,
    are_indices,
    group_ids,
    indptr_from_sizes,
)
from procab.context import Periods
from procab.core.maxent import Feature, LinkSizeWalks, ObservedPaths
from procab.core.paths import Graph, Hierarchy, Walks
from procab.io import HOURS_PER_WEEK
from procab.matching import GpsCalibration, LearnedRoutePrior
from procab.model.arrival_calibration import ArrivalCalibration
from procab.model.constants import CostConstants, DestinationConstants, RouteConstants
from procab.model.durations import DurationModel
from procab.model.effects import ContextEffects
from procab.model.endpoint_choice import EndpointChoice
from procab.model.logit_statistics import LogitStatistics
from procab.model.map_errors import MapErrors
from procab.model.passes import PassTotals, TimedPasses
from procab.model.road_features import LINK_SIZE, FeatureKind, map_feature_columns
from procab.model.training_trips import find_training_trips
from procab.network import Amount, Network

if TYPE_CHECKING:
    from procab.traces import Trips

# The period of a trip whose time is unknown. It selects the last row of the travel times.
ANY_PERIOD = -1


@dataclass(frozen=True, eq=False)
class TripEnds:
    """Where the training trips began and ended on the network.

    There is a row for each trip, except those that their logs cut off. In a shared model the first
    and the last ends are two unrelated lists, each pooled to places and sorted.

    Attributes:
        first_state: The state on which the trip began.
        first_offset: The metres along that state's segment.
        last_state: The state on which the trip ended.
        last_offset: The metres along that state's segment.
        left_map: Whether the trip drove off the map at its last state, which is then no
            destination.
        return_probability: How often a trip that has driven off the map ends on it after all.
        trip: The trip's index among the training trips; empty if the model holds no paths.
        hour: The hour of the week in which the trip began, or -1; empty if `trip` is.
        fixes: x and y of the trip's first fix and of its last, on the map's plane. It has no rows
            if they are unknown.
        withheld: The number of last ends that a shared model leaves out.
        arrival_time: The Unix time of the trip's last fix, or 0 if it has none. It may be empty.
        arrival_period: In a shared model, the period of each last end, or -1 if it is withheld.
            It may be empty.
    """

    first_state: Ints
    first_offset: Floats
    last_state: Ints
    last_offset: Floats
    left_map: Bools
    return_probability: float
    trip: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    hour: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    fixes: Floats = field(default_factory=lambda: np.zeros((0, 4)))
    withheld: int = 0
    arrival_time: Floats = field(default_factory=lambda: np.zeros(0))
    arrival_period: Ints = field(default_factory=lambda: np.zeros(0, np.int64))

    def __post_init__(self) -> None:
        columns = self.last_state, self.last_offset, self.left_map
        if not (
            all(column.shape == (len(self.left_map),) for column in columns)
            and self.first_state.shape == self.first_offset.shape == (len(self.first_state),)
            and self.trip.shape in ((0,), self.left_map.shape)
            and self.hour.shape == self.trip.shape
            and self.fixes.shape in ((0, 4), (len(self.trip), 4))
            and self.arrival_time.shape in ((0,), self.trip.shape)
            and self.arrival_period.shape in ((0,), self.left_map.shape)
            and are_indices(self.hour + 1, HOURS_PER_WEEK + 1)
        ):
            raise ValueError("the ends of the trips do not fit together")

    def take(self, rows: Ints) -> "TripEnds":
        columns = {name: value for name, value in vars(self).items() if np.ndim(value)}
        known = {name: value[rows] for name, value in columns.items() if len(value)}
        return replace(self, **known)


@dataclass(frozen=True, eq=False)
class TrainingSummary:
    """What the model was fitted on, and how that went.

    Of large logs, a model keeps a random sample of the trips, and has only counted the others. The
    training trips are those of the sample.

    Attributes:
        trips: The number of training trips, the validation trips included. Here and
            wherever a model indexes its trips, each leg of a trip that was cut counts as one.
        converged: Whether the last fit of the pooled costs reached its tolerance.
        evaluations: How often the loss and its gradient were computed.
        log_likelihood: The mean log-likelihood of a training trip under the pooled costs.
        turn_counts: How often each turn was taken.
        segment_counts: How often each segment was driven, permitted or not.
        fix_hashes: The hashes of a few fixes of each trip, so that evaluation can leave it out.
        paths: The observed paths, which reranking and the baselines use. They may be missing, and
            the vehicles are then missing too.
        vehicles: The ids of the vehicles.
        vehicle: For each trip, an index into `vehicles`.
        vehicles_given: For each of `vehicles`, whether the user gave its id. The others are named
            after files, tables or paths, and may all be one driver's.
        context_values: A row for each trip, with an index into the values of each context column,
            or -1. It has no rows if they are unknown.
        validation_trips: The number of trips that were held out to choose the offsets' penalty.
        offset_penalty: The penalty chosen for the offsets; 0 if there are none.
        gains: For each factor tried, the cross-validated log-likelihood that it gained per trip.
        fixes: The number of matched fixes in the training trips.
        dropped_trips: How many of the trips that were read were not learned from, by reason.
        dropped_fixes: The same for the fixes.
        inputs: How much was read in each form, as in `Ledger.inputs`. If it is empty, the counts of
            dropped trips and fixes leave out those that were dropped before matching.
        losses: The loss after each iteration of the last fit of the pooled costs.
        mostly_timed: Whether most of the distance driven is on segments that some trip timed.
        map_errors: Where the trips did what the map does not allow.
        later_legs: How many of `trips` are a second or later leg.
        first_legs: For each of `trips`, the index of its whole trip's first leg. It may be empty.
        repair_counts: A row for each repair of a shared model, with rounded counts of its trips and
            its vehicles. In any other model it has no rows, and the repairs list their trips.
        weekend_vehicles: How many vehicles must be left out to change a weekend other than Saturday
            and Sunday; 0 for that weekend, and in a shared model.
        day_span: In a shared model, the first and the last local day whose trips pass the rule. It
            is empty if none do, and in any other model.
        counted_trips: The number of whole trips that were learned from beside the sample.
    """

    trips: int
    converged: bool
    evaluations: int
    log_likelihood: float
    turn_counts: Ints
    segment_counts: Ints
    fix_hashes: Ints
    paths: ObservedPaths = field(default_factory=ObservedPaths.empty)
    vehicles: tuple[str, ...] = ()
    vehicle: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    vehicles_given: Bools = field(default_factory=lambda: np.zeros(0, bool))
    context_values: Ints = field(default_factory=lambda: np.zeros((0, 0), np.int64))
    validation_trips: int = 0
    offset_penalty: float = 0.0
    gains: dict[str, float] = field(default_factory=dict)
    fixes: int = 0
    dropped_trips: dict[str, int] = field(default_factory=dict)
    dropped_fixes: dict[str, int] = field(default_factory=dict)
    inputs: dict[str, int] = field(default_factory=dict)
    losses: tuple[float, ...] = ()
    mostly_timed: bool = True
    map_errors: MapErrors = field(default_factory=MapErrors)
    later_legs: int = 0
    first_legs: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    repair_counts: Ints = field(default_factory=lambda: np.zeros((0, 2), np.int64))
    weekend_vehicles: int = 0
    day_span: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    counted_trips: int = 0

    @cached_property
    def vehicle_number(self) -> dict[str, int]:
        """Each vehicle's index in `vehicles`, by its id."""
        return {name: number for number, name in enumerate(self.vehicles)}

    @property
    def whole_trips(self) -> int:
        """The number of training trips, as the logs had them."""
        return self.trips - self.later_legs

    @property
    def all_trips(self) -> int:
        """The number of whole trips that were learned from, in the sample or not."""
        return self.whole_trips + self.counted_trips

    def note_sample(self, ledger: Ledger) -> None:
        """Say that a table's counts are those of the sample, unless that has all the trips."""
        if self.counted_trips:
            ledger.note(
                f"The counts are of a random sample: {self.whole_trips:,} of the model's "
                f"{self.all_trips:,} trips."
            )

    def first_leg(self, trips: Ints) -> Ints:
        """Replace each leg by the first of its trip, so that the legs of a trip count as one."""
        return self.first_legs[trips] if len(self.first_legs) else trips

    def includes(self, trips: "Trips") -> Bools:
        """Mark the trips that the model was fitted on."""
        return find_training_trips(self.fix_hashes, trips)

    def trips_by_state(self, turns: Graph, trips: Ints) -> tuple[Ints, Ints]:
        """List, for each state, which of these training trips entered it.

        Returns:
            An index into `trips` for each time that one entered a state, sorted by state; and the
            indptr of the states.
        """
        if not len(self.paths):
            return np.zeros(0, np.int64), np.zeros(turns.size + 1, np.int64)
        index_of_trip = np.full(self.trips, -1)
        index_of_trip[trips] = np.arange(len(trips))
        index = index_of_trip[self.paths.trip][group_ids(self.paths.indptr)]
        is_listed = index >= 0
        state = turns.target[self.paths.arcs][is_listed]
        indptr = indptr_from_sizes(np.bincount(state, minlength=turns.size))
        return index[is_listed][np.argsort(state, kind="stable")], indptr

    def is_valid(self, network: Network) -> bool:
        """Check the shapes and indices against this network."""
        return bool(
            self.turn_counts.shape == (network.turns.arc_count,)
            and self.segment_counts.shape == (network.segment_count,)
            and self.vehicle.shape == (self.trips if self.vehicles else 0,)
            and are_indices(self.vehicle, len(self.vehicles))
            and self.vehicles_given.shape == (len(self.vehicles),)
            and self.later_legs < max(self.trips, 1)
            and self.first_legs.shape in ((0,), (self.trips,))
            and are_indices(self.first_legs, self.trips)
            and self.context_values.ndim == 2
            and len(self.context_values) in (0, len(self.vehicle))
            and self.paths.is_valid(network.turns, self.trips)
            and self.map_errors.is_valid(network.segment_count, len(self.vehicle))
            and self.day_span.shape in ((0,), (2,))
            and self.repair_counts.shape in ((0, 2), (len(network.repairs), 2))
            and all(are_indices(repair.trips, len(self.vehicle)) for repair in network.repairs)
        )


@dataclass(frozen=True, eq=False)
class FittedModel:
    """All that `fit` learns. The pooled costs are stored for each turn, so they need no features.

    Attributes:
        network: The roads, and the graph of states and turns.
        elimination_rank: Each state's position in the elimination order.
        cost: The pooled cost of each turn, including that of the segment that it enters. It
            leaves out the link size, which `walks` adds for each pair of ends.
        features: The road features that the costs were fitted with.
        weights: The weight of each of `features`. `cost` also holds the offsets.
        weights_without_offsets: The weights of a fit without offsets, which `explain` reads.
        trip_ends: Where the training trips began and ended.
        gps_calibration: The fleet's GPS errors and changes of speed, for matching.
        timezone: The IANA name of the map's time zone.
        training: What the model was fitted on, and how that went.
        periods: The periods of the week that `effects` and `travel_times` refer to.
        effects: How context and incidents change `cost`.
        travel_times: The seconds along each segment: a row for each period, and a last row for
            any time. Without rows, travel is at the speed limits.
        passes: The times that the training trips took along whole segments; empty if unknown.
        pass_totals: What a shared model holds in the place of `passes`. In any other, the totals of
            all trips, or nothing if `passes` has those.
        sample_travel_times: The `travel_times` of the sample alone; empty if they are the same.
        endpoint_choice: How the first and last segments of a route are chosen.
        rerank_weights: The weights of `ROUTE_FEATURES` by key; empty if they did not help.
        rerank_probability_scale: The factor, at most 1, that calibrates the probability of a
            reranked route.
        destination_weights: The weights of `DESTINATION_FEATURES` by key; empty if of no help.
        durations: How long a trip takes from door to door, given its route's travel time.
        arrival_calibration: How real arrival times differ from the predicted ones.
        logit_statistics: The covariance of `weights`, if the model has no offsets.
        cost_constants: The constants that `features` were computed with.
        route_constants: The constants that `rerank_weights` were fitted under.
        destination_constants: The constants that `destination_weights` were fitted under.
        attribute_values: A row for each turn, with the values of those `features` that are the
            user's road attributes. It has no rows if they are unknown.
        link_size_weights: The weights of the plain logit whose expected visits are the link sizes;
            empty unless the link size is one of `features`.
        history: The packed sample, counts and options, which only an update reads. It may be empty.
        is_shared: Whether this is a shared model, which holds only what passes the disclosure rule.
        scenario_segment_cost: In a scenario, the cost of each segment's own features, for routes
            that enter one by no turn. A scenario is never stored.
    """

    network: Network
    elimination_rank: Ints
    cost: Floats
    features: tuple[Feature, ...]
    weights: Floats
    weights_without_offsets: Floats
    trip_ends: TripEnds
    gps_calibration: GpsCalibration
    timezone: str
    training: TrainingSummary
    periods: Periods = field(default_factory=Periods.default)
    effects: ContextEffects = field(default_factory=ContextEffects)
    travel_times: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    passes: TimedPasses = field(default_factory=TimedPasses)
    pass_totals: PassTotals = field(default_factory=PassTotals)
    sample_travel_times: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    endpoint_choice: EndpointChoice = field(default_factory=EndpointChoice)
    rerank_weights: dict[str, float] = field(default_factory=dict)
    rerank_probability_scale: float = 1.0
    destination_weights: dict[str, float] = field(default_factory=dict)
    durations: DurationModel = field(default_factory=DurationModel)
    arrival_calibration: ArrivalCalibration = field(default_factory=ArrivalCalibration)
    logit_statistics: LogitStatistics = field(default_factory=LogitStatistics)
    cost_constants: CostConstants = field(default_factory=CostConstants)
    route_constants: RouteConstants = field(default_factory=RouteConstants)
    destination_constants: DestinationConstants = field(default_factory=DestinationConstants)
    attribute_values: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    link_size_weights: dict[Feature, float] = field(default_factory=dict)
    history: NDArray[np.uint8] = field(default_factory=lambda: np.zeros(0, np.uint8))
    is_shared: bool = False
    scenario_segment_cost: Floats | None = None

    def __post_init__(self) -> None:
        turns = self.network.turns
        feature_count = len(self.features)
        travel_times_shape = len(self.periods.names) + 1, self.network.segment_count
        if not (
            np.array_equal(np.sort(self.elimination_rank), np.arange(turns.size))
            and self.cost.shape == (turns.arc_count,)
            and self.weights.shape == self.weights_without_offsets.shape == (feature_count,)
            and are_indices(self.trip_ends.trip, len(self.training.vehicle))
            and self._has_valid_ends()
            and self.attribute_values.ndim == 2
            and (len(self.attribute_values) == turns.arc_count or not self.attribute_values.size)
            and self.training.is_valid(self.network)
            and len(self.training.repair_counts) == self.is_shared * len(self.network.repairs)
            and self._has_valid_context_values()
            and self.effects.is_valid(turns, feature_count)
            and self.logit_statistics.is_valid(feature_count)
            and bool(self.link_size_weights) == (LINK_SIZE in self.features)
            and self.travel_times.shape in ((0, 0), travel_times_shape)
            and self.sample_travel_times.shape in ((0, 0), self.travel_times.shape)
            and self.passes.is_valid(self.network.segment_count, len(self.training.vehicle))
            and self.pass_totals.is_valid(self.network.segment_count, len(self.periods.names))
            and are_indices(self.trip_ends.arrival_period + 1, len(self.periods.names) + 1)
            and are_indices(self.trip_ends.first_state, turns.size)
            and are_indices(self.trip_ends.last_state, turns.size)
        ):
            raise ValueError("the model does not fit its network")

    def _has_valid_context_values(self) -> bool:
        by_column = zip(self.effects.columns.values(), self.training.context_values.T, strict=False)
        return all(are_indices(levels + 1, len(values) + 1) for values, levels in by_column)

    def _has_valid_ends(self) -> bool:
        ends = self.trip_ends
        if self.is_shared:
            return not len(ends.trip)
        knows_trips = len(ends.trip) == len(ends.left_map)
        is_paired = len(ends.first_state) == len(ends.last_state)
        return is_paired and (knows_trips or not self.destination_weights)

    @property
    def account(self) -> Ledger:
        """What became of the input, as `with_account` recorded it."""
        training = self.training

        def tally(used: int, dropped: dict[str, int]) -> Tally:
            return Tally(used + sum(dropped.values()), Counter(dropped))

        return Ledger(
            fixes=tally(training.fixes, training.dropped_fixes),
            trips=tally(training.all_trips, training.dropped_trips),
            inputs=Counter(training.inputs),
        )

    def with_account(self, counts: Ledger) -> "FittedModel":
        """Record what became of the input. Paths of links have no real fixes to count."""
        has_fixes = set(counts.inputs) != {"paths"}
        training = replace(
            self.training,
            fixes=counts.fixes.used if has_fixes else 0,
            dropped_fixes=dict(counts.fixes.dropped) if has_fixes else {},
            dropped_trips=dict(counts.trips.dropped),
            inputs=dict(counts.inputs),
        )
        return replace(self, training=training)

    def with_sample_travel_times(self) -> "FittedModel":
        """Take the trips that were only counted out of the travel times and the passes."""
        if not self.sample_travel_times.size:
            return self
        return replace(
            self,
            travel_times=self.sample_travel_times,
            sample_travel_times=np.zeros((0, 0)),
            pass_totals=PassTotals(),
        )

    def arrival_periods(self) -> Ints:
        """Return the period of each last end of a trip; -1 where it is unknown or withheld."""
        ends = self.trip_ends
        if len(ends.arrival_time):
            return self.periods.at_times(ends.arrival_time, self.timezone)
        return ends.arrival_period if len(ends.arrival_period) else np.full(len(ends.left_map), -1)

    def feature_columns(self) -> dict[Feature, Floats]:
        """Compute every feature that the map gives, as it was defined when the model was fitted."""
        return map_feature_columns(
            self.network, self.travel_time_s(ANY_PERIOD), self.cost_constants
        )

    def attribute_columns(self) -> dict[Feature, Floats]:
        """Return the features that are the user's road attributes, if their values are stored."""
        attributes = [feature for feature in self.features if feature.kind == FeatureKind.ATTRIBUTE]
        return dict(zip(attributes, self.attribute_values.T, strict=False))

    def travel_time_s(self, period: int) -> Floats:
        """Return the seconds along each segment in a period, which may be `ANY_PERIOD`."""
        seconds: Floats = (
            self.travel_times[period] if self.travel_times.size else self.network.free_flow_s
        )
        return seconds

    def known_s(self, seconds: Amount) -> Amount:
        """Return travel times as they may be reported: NaN if they rest on nominal lengths."""
        return seconds if self.is_timed or self.network.has_lengths else seconds * np.nan

    @property
    def is_timed(self) -> bool:
        """Whether the travel times mostly come from the trips' own times."""
        return bool(self.travel_times.size and self.training.mostly_timed)

    @property
    def route_prior(self) -> LearnedRoutePrior:
        """What the matcher can use of the model: its costs, and the segments driven."""
        return LearnedRoutePrior(self.cost, self.training.segment_counts)

    @cached_property
    def traps(self) -> Bools:
        """Whether each state has no way out on the map, as where a taxi rank lacks its exit."""
        return self.network.find_traps(self.trip_ends.last_state[self.trip_ends.left_map])

    @cached_property
    def walks(self) -> Walks:
        """The sums over walks under the pooled costs."""
        return self.walks_under(self.cost)

    def walks_under(self, cost: Floats) -> Walks:
        """Build the sums over walks with these costs in the place of `cost`, and any link size.

        The link sizes stay those of the fit. So a higher cost never makes a trip more attractive.
        """
        self.hierarchy.make_room()
        if not self.link_size_weights:
            return Walks(self.hierarchy, cost)
        reference, to_plain_cost = self._link_size_reference
        weight = float(self.weights[self.features.index(LINK_SIZE)])
        return LinkSizeWalks(cost + to_plain_cost, cost, reference, weight)

    def without_link_size(self) -> "FittedModel":
        """Return the plain logit that the link sizes come from; this model if it has none."""
        if not self.link_size_weights:
            return self
        features = tuple(feature for feature in self.features if feature != LINK_SIZE)
        weights = np.array([self.link_size_weights.get(feature, 0) for feature in features])
        return replace(
            self,
            cost=self.walks.cost,
            features=features,
            weights=weights,
            weights_without_offsets=weights,
            logit_statistics=LogitStatistics(),
            link_size_weights={},
        )

    @cached_property
    def hierarchy(self) -> Hierarchy:
        """The order of elimination and its shortcuts, which serve any costs."""
        return Hierarchy.of(self.network.turns, self.elimination_rank)

    @cached_property
    def _link_size_reference(self) -> tuple[Walks, Floats]:
        """The walks of the logit without link size, and its costs less those of the fit with it."""
        columns = self.feature_columns() | self.attribute_columns()
        plain, fitted = np.zeros((2, len(self.cost)))
        for feature, weight in zip(self.features, self.weights_without_offsets, strict=True):
            plain += self.link_size_weights.get(feature, 0) * columns.get(feature, 0)
            fitted += weight * columns.get(feature, 0)
        return Walks(self.hierarchy, plain), plain - fitted
