"""Fit a model to matched trips, step by step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from procab._util import (
    ArgumentError,
    Bools,
    FitError,
    Floats,
    Ints,
    Ledger,
    option,
    run_in_parallel,
)
from procab.context import (
    PERIOD,
    VEHICLE,
    Incidents,
    TripContext,
    attributes_onto_repaired,
    incidents_onto_repaired,
)
from procab.core.maxent import Feature, FeatureMatrix, ObservedPaths
from procab.core.paths import Hierarchy, nested_dissection_rank
from procab.io import local_days
from procab.learn.costs import PooledFit
from procab.learn.destination_prior import learn_destination_prior
from procab.learn.diversions import split_diverted_paths
from procab.learn.durations import learn_durations
from procab.learn.effects import learn_context_effects
from procab.learn.endpoint_weights import learn_endpoint_weights
from procab.learn.feature_choice import (
    are_mostly_timed,
    default_features,
    fixed_weights,
    require_map_data,
    require_times,
)
from procab.learn.forecasts import calibrate_forecasts
from procab.learn.logit import learn_logit, mark_rare_features
from procab.learn.map_errors import find_map_errors
from procab.learn.offsets import learn_with_offsets
from procab.learn.repairs import describe_repairs, with_evidence
from procab.learn.reranking import learn_reranking
from procab.learn.selection import RejectionReason, select_legs
from procab.learn.travel_times import find_timed_passes, learn_travel_times
from procab.learn.trip_ends import find_trip_ends
from procab.learn.validation import choose_validation_trips
from procab.learn.weekend import describe_weekend, learn_periods, with_weekend_support
from procab.matching import GpsCalibration, Matches, calibrate, to_observed_paths
from procab.model import (
    LINK_SIZE,
    ContextEffects,
    CostCache,
    FeatureKind,
    FittedModel,
    TrainingSummary,
    features_named,
    hash_training_trips,
    road_feature_matrix,
    with_shared_repairs_first,
)
from procab.network import Network
from procab.traces import Trips

# With more trips than this far from the roads for each that is kept, those kept fit by chance,
# unless their median confidence reaches this.
MAX_OFF_ROAD_TRIPS_PER_KEPT = 2
MIN_CONVINCING_CONFIDENCE = 0.9


@dataclass(frozen=True)
class FitOptions:
    """What the costs may depend on.

    Attributes:
        features: Names of groups of features, or of single features. None stands for the default
            ones that the map supplies.
        offsets: Whether each state and turn has a cost of its own. Without offsets the model is a
            plain recursive logit with standard errors, the same for all periods and drivers.
        fixed: The weights that are given and not estimated, by the name of their feature.
        link_size_at: The weights, by name, that give the link sizes, where not the estimates.
        context_columns: The columns of the logs to try as context factors.
        attributes: The user's numbers for each segment, by name. Each becomes a feature.
        incidents: The incidents during the trips.
    """

    features: Sequence[str] | None = None
    offsets: bool = True
    fixed: Mapping[str, float] = field(default_factory=dict)
    link_size_at: Mapping[str, float] = field(default_factory=dict)
    context_columns: Sequence[str] = ()
    attributes: Mapping[str, Floats] = field(default_factory=dict)
    incidents: Incidents = field(default_factory=Incidents.join)

    def check(self, network: Network) -> None:
        """Refuse a feature that the map does not give, before any time is spent on the logs."""
        if self.fixed and self.offsets:
            raise ArgumentError(
                f"{option('fixed')} needs {option('offsets', False)}, because offsets would make "
                "up for whatever value a coefficient is given."
            )
        if self.features is not None or self.fixed or self.link_size_at or self.attributes:
            matrix = self.feature_matrix(network, Ledger())
            require_map_data(matrix.features, network)
            fixed_weights(self.fixed, matrix.features)
            if LINK_SIZE in matrix.features:
                self._check_link_size(matrix)
            elif self.link_size_at:
                raise ArgumentError(
                    f"{option('link_size_at')} needs link-size among {option('features')}."
                )

    def link_size_weights(self, matrix: FeatureMatrix) -> dict[Feature, float]:
        """Look up the features that `link_size_at` names."""
        others = [feature for feature in matrix.features if feature != LINK_SIZE]
        return fixed_weights(self.link_size_at, others, "link_size_at")

    def _check_link_size(self, matrix: FeatureMatrix) -> None:
        self.link_size_weights(matrix)
        if len(matrix.features) == 1:
            raise ArgumentError(f"The link size comes from other {option('features')}. Add some.")
        if self.offsets:
            raise ArgumentError(
                f"The link size needs {option('offsets', False)}: it is an attribute of the plain "
                "recursive logit."
            )
        if self.context_columns or len(self.incidents):
            raise ArgumentError(
                f"The link size cannot be fitted together with {option('context')} or "
                f"{option('incidents')}. Leave one of them out."
            )

    def feature_matrix(
        self, network: Network, ledger: Ledger, travel_time_s: Floats | None = None
    ) -> FeatureMatrix:
        """Compute the named features, or else the default ones, and those that are fixed."""
        names = default_features(network, ledger) if self.features is None else self.features
        compute = partial(
            road_feature_matrix, network, attributes=self.attributes, travel_time_s=travel_time_s
        )
        matrix = compute(names)
        others = [name for name in self.fixed if not features_named(name, matrix.features)]
        return compute([*names, *others]) if others else matrix

    def onto_repaired(self, network: Network) -> Self:
        """Carry the attributes and the incidents over from `network.drawn` to `network`."""
        if not network.repairs:
            return self
        return replace(
            self,
            attributes=attributes_onto_repaired(self.attributes, network),
            incidents=incidents_onto_repaired(self.incidents, network),
        )


@dataclass(frozen=True, eq=False)
class _TrainingSet:
    """The selected trips, in the forms that the steps need. Each leg of a cut trip is a row.

    Attributes:
        context: The context of each trip.
        is_validation: Marks the trips that are held out wherever a step needs unseen ones.
        fix_hashes: The hashes by which the whole trips are recognised.
    """

    matches: Matches
    paths: ObservedPaths
    context: TripContext
    is_validation: Bools
    fix_hashes: Ints


def fit_model(
    matches: Matches, network: Network, options: FitOptions, ledger: Ledger
) -> FittedModel:
    """Learn route costs, travel times, context effects and the weights that refine predictions."""
    # 1. Select the trips to learn from, and among them the validation trips.
    ledger.progress("Ordering the network", 0, None)
    hierarchy = Hierarchy(network.turns, nested_dissection_rank(network.turns))
    training = _select_training_set(matches, network, hierarchy, options, ledger)
    del matches  # They are hundreds of megabytes, and the caller may have no more use for them.
    network = with_evidence(network, training.matches)
    context_columns = _find_context_columns(options.context_columns, training.context)

    # 2. Estimate the travel times, which may be a feature, and compute the features.
    periods = learn_periods(training.matches, network)
    trip_period = periods.at_times(training.context.time, network.timezone)
    travel_times = learn_travel_times(training.matches, network, trip_period, len(periods.names))
    features = options.feature_matrix(
        network, ledger, travel_times[-1] if travel_times.size else None
    )
    require_times(features.features, training.matches)

    # 3. Fit the pooled costs, which all trips share.
    paths = split_diverted_paths(training.paths, training.context.time, network, hierarchy)
    training = replace(training, paths=paths)
    pooled = _learn_pooled_costs(hierarchy, features, training, options, ledger)
    attributes = [feature for feature in pooled.features if feature.kind == FeatureKind.ATTRIBUTE]
    model = FittedModel(
        network=network,
        elimination_rank=hierarchy.rank,
        cost=pooled.cost,
        features=pooled.features,
        weights=pooled.weights,
        weights_without_offsets=pooled.weights_without_offsets,
        logit_statistics=pooled.logit_statistics,
        link_size_weights=pooled.link_size_weights,
        trip_ends=find_trip_ends(training.matches, network),
        gps_calibration=_calibrate_gps(training.matches.trips, network),
        timezone=network.timezone,
        training=_summarise_training(training, pooled, network, context_columns),
        periods=periods,
        travel_times=travel_times,
        passes=find_timed_passes(training.matches, network),
        effects=ContextEffects(columns=context_columns),
        attribute_values=features.select(attributes).values,
    )
    model = with_shared_repairs_first(mark_rare_features(model))
    model = with_weekend_support(model, training.matches)

    # 4. Learn how incidents and context change those costs and, meanwhile, the trips' ends.
    ledger.progress("Learning context", 0, None)
    factors = (PERIOD, *context_columns, VEHICLE) if options.offsets else tuple(context_columns)
    features = features.select(pooled.features)
    with_effects, with_ends = run_in_parallel(
        lambda: learn_context_effects(
            model, features, training.context, options.incidents, factors
        ),
        lambda: _learn_ends_and_durations(model, training.matches, trip_period, options),
    )
    model = replace(
        with_effects,
        endpoint_choice=with_ends.endpoint_choice,
        destination_constants=with_ends.destination_constants,
        durations=with_ends.durations,
    )

    # 5. Tune the predictions of routes, destinations and arrival times on the validation trips.
    if training.is_validation.any():
        model = _tune_predictions(model, pooled, training, options, ledger)

    _note_findings(model, options, ledger)
    return model


def _learn_ends_and_durations(
    model: FittedModel, matches: Matches, trip_period: Ints, options: FitOptions
) -> FittedModel:
    """Learn where trips begin and end, and how long they take from door to door."""
    # A plain logit stays plain, and paths of links have no real fixes to learn the ends from.
    if options.offsets and not matches.trips.are_paths.any():
        model = learn_endpoint_weights(model, matches)
    if not model.network.has_coordinates:
        return model
    durations = learn_durations(model, matches, trip_period)
    return replace(learn_destination_prior(model), durations=durations)


def _select_training_set(
    matches: Matches, network: Network, hierarchy: Hierarchy, options: FitOptions, ledger: Ledger
) -> _TrainingSet:
    selection = Ledger(notes=ledger.notes)
    selected = select_legs(matches, network, hierarchy, selection)
    paths = to_observed_paths(selected, network)
    ledger.add_counts(selection)
    if not len(selected):
        raise FitError(
            f"No trip can be learned from ({ledger.trips.reasons}). "
            "Check that the map covers the logs, and that they hold whole drives."
        )
    kept, first_leg, trip_of_leg = np.unique(
        selected.whole_trip, return_index=True, return_inverse=True
    )
    dropped = selection.trips.dropped
    off_roads = dropped[RejectionReason.TOO_NOISY] + dropped[RejectionReason.NOT_ON_ROADS]
    is_convincing = np.median(selected.mean_confidence()) >= MIN_CONVINCING_CONFIDENCE
    if off_roads > MAX_OFF_ROAD_TRIPS_PER_KEPT * len(kept) and not is_convincing:
        raise FitError(
            f"Most trips do not follow the roads of this map ({selection.trips.reasons}). Check "
            f"that it is the right map, that {option('profile')} names the mode of travel, and "
            "that the logs are in WGS 84."
        )
    context = TripContext.from_trips(selected.trips)
    if options.offsets:
        day = local_days(context.time[first_leg], network.timezone)
        is_validation = choose_validation_trips(day)[trip_of_leg]
    else:
        is_validation = np.zeros(len(selected), bool)
    fix_hashes = hash_training_trips(matches.trips.take(kept))
    return _TrainingSet(selected, paths, context, is_validation, fix_hashes)


def _find_context_columns(names: Sequence[str], context: TripContext) -> dict[str, list[str]]:
    """List the values of each named column, under its name as the logs spell it."""
    values = {}
    for name in names:
        column = context.find_column(name)
        if column is None:
            available = ", ".join(map(str, context.extra_columns)) or "none"
            raise ArgumentError(
                f"The logs have no column {name!r} to use for {option('context')}. The time and "
                f"the vehicle need not be named; the other columns are: {available}."
            )
        values[column] = sorted(set(context.labels(column)) - {""})
    return values


def _learn_pooled_costs(
    hierarchy: Hierarchy,
    features: FeatureMatrix,
    training: _TrainingSet,
    options: FitOptions,
    ledger: Ledger,
) -> PooledFit:
    def show_progress(evaluations: int) -> None:
        ledger.progress("Learning costs", evaluations, None)

    paths = training.paths
    if options.offsets:
        is_validation = training.is_validation[paths.trip]
        return learn_with_offsets(hierarchy, features, paths, is_validation, show_progress)
    trips = training.matches.trips.table.iloc[paths.trip]
    vehicle, _ = pd.factorize(trips["vehicle"])
    is_given = trips["vehicle_given"].to_numpy(bool)
    paths = replace(paths, trip=training.matches.first_leg[paths.trip])
    fixed = fixed_weights(options.fixed, features.features)
    return learn_logit(
        hierarchy,
        features,
        paths,
        vehicle,
        show_progress,
        vehicle_given=is_given,
        fixed=fixed,
        link_size_at=options.link_size_weights(features),
    )


def _calibrate_gps(trips: Trips, network: Network) -> GpsCalibration:
    # Trips that came as paths have no real fixes to measure.
    return GpsCalibration() if trips.are_paths.any() else calibrate(trips, network)


def _summarise_training(
    training: _TrainingSet,
    pooled: PooledFit,
    network: Network,
    context_columns: Mapping[str, list[str]],
) -> TrainingSummary:
    matches = training.matches
    table = matches.trips.table
    vehicle, vehicle_ids = pd.factorize(table["vehicle"])
    first_leg = matches.first_leg
    is_later_leg = first_leg < np.arange(len(matches))
    return TrainingSummary(
        trips=len(matches),
        later_legs=int(is_later_leg.sum()),
        first_legs=first_leg,
        converged=pooled.converged,
        evaluations=pooled.evaluations,
        log_likelihood=pooled.log_likelihood / len(matches),
        turn_counts=np.bincount(training.paths.arcs, minlength=network.turns.arc_count),
        segment_counts=np.bincount(matches.piece("segment"), minlength=network.segment_count),
        fix_hashes=training.fix_hashes,
        paths=training.paths,
        vehicles=tuple(vehicle_ids),
        vehicle=vehicle,
        vehicles_given=table["vehicle_given"].groupby(vehicle).all().to_numpy(),
        context_values=training.context.value_indices(context_columns),
        validation_trips=int((training.is_validation & ~is_later_leg).sum()),
        offset_penalty=pooled.offset_penalty,
        losses=pooled.losses,
        mostly_timed=are_mostly_timed(matches),
        map_errors=find_map_errors(matches, network),
    )


def _tune_predictions(
    model: FittedModel,
    pooled: PooledFit,
    training: _TrainingSet,
    options: FitOptions,
    ledger: Ledger,
) -> FittedModel:
    """Add the rerank weights, the destination weights and the arrival calibration to the model."""
    reduced_model = _without_validation_trips(model, pooled, training.is_validation)
    cost_cache = CostCache(reduced_model, options.incidents, enforce_closures=False, maxsize=1)
    validation = training.matches.take(np.flatnonzero(training.is_validation))
    ledger.progress("Learning to rank routes", 0, None)
    reranking = learn_reranking(cost_cache, validation)
    model = replace(
        model,
        rerank_weights=reranking.weights,
        rerank_probability_scale=reranking.probability_scale,
    )
    if not model.network.has_coordinates:
        return model
    ledger.progress("Learning destinations", 0, None)
    destination_weights, arrival_calibration = calibrate_forecasts(cost_cache, validation)
    return replace(
        model,
        destination_weights=destination_weights,
        arrival_calibration=arrival_calibration,
    )


def _without_validation_trips(
    model: FittedModel, pooled: PooledFit, is_validation: Bools
) -> FittedModel:
    """Take the validation trips out of the costs, the trip ends and the paths. Effects stay."""
    paths = model.training.paths
    other_paths = paths.take(np.flatnonzero(~is_validation[paths.trip]))
    return replace(
        model,
        cost=model.cost + pooled.change_without_validation,
        trip_ends=model.trip_ends.take(np.flatnonzero(~is_validation[model.trip_ends.trip])),
        training=replace(model.training, paths=other_paths),
    )


def _note_findings(model: FittedModel, options: FitOptions, ledger: Ledger) -> None:
    """Tell the user how the trips ended, and which factors and incidents have an effect."""
    left_map = model.trip_ends.left_map
    gains = model.training.gains
    effects = model.effects
    if model.network.repairs:
        ledger.note(describe_repairs(model.network))
    things = "trips and legs" if model.training.later_legs else "trips"
    ledger.note(
        f"{(~left_map).sum():,} {things} end on the map; {left_map.sum():,} leave the "
        f"map and {model.training.trips - len(left_map):,} are cut off by their log."
    )
    if model.link_size_weights and model.network.has_coordinates:
        ledger.note(
            "The link size needs both ends of a trip, so forecasts and rules do without it."
        )
    if not model.periods.has_default_weekend:
        ledger.note(describe_weekend(model.periods))
    for factor in dict.fromkeys([*gains, *effects.columns]):
        level_count = effects.factors.count(factor)
        if level_count:
            ledger.note(
                f"Routes depend on the {factor}, for {level_count:,} of its values: that gains "
                f"{gains[factor]:.3f} in log-likelihood per validation trip."
            )
        else:
            ledger.note(f"Validation shows no effect of the {factor}, so it has none in the model.")
    unmet_kinds = sorted(set(options.incidents.kind.tolist()) - set(effects.incident_costs))
    if unmet_kinds:
        ledger.note(f"No trip could have met an incident of these kinds: {', '.join(unmet_kinds)}.")
