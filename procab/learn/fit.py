"""Fit a model to matched trips, step by step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from procab._util import (
    ArgumentError,
    Bools,
    Ints,
    Ledger,
    option,
    run_in_parallel,
    run_serially,
)
from procab.context import (
    PERIOD,
    VEHICLE,
    Periods,
    TripContext,
)
from procab.core.maxent import FeatureMatrix, ObservedPaths
from procab.core.paths import Hierarchy, nested_dissection_rank
from procab.io import local_days
from procab.learn.costs import PooledFit
from procab.learn.counts import TripCounts
from procab.learn.destination_prior import learn_destination_prior
from procab.learn.diversions import split_diverted_paths
from procab.learn.durations import learn_durations
from procab.learn.effects import learn_context_effects
from procab.learn.endpoint_weights import learn_endpoint_weights
from procab.learn.fading import Fading
from procab.learn.feature_choice import (
    are_mostly_timed,
    fixed_weights,
    require_times,
)
from procab.learn.forecasts import calibrate_forecasts
from procab.learn.logit import learn_logit, mark_rare_features
from procab.learn.map_errors import find_map_errors
from procab.learn.offsets import WeightedTrips, learn_with_offsets
from procab.learn.options import FitOptions
from procab.learn.repairs import describe_repairs, with_evidence
from procab.learn.reranking import learn_reranking
from procab.learn.selection import require_usable_legs
from procab.learn.travel_times import learn_timing
from procab.learn.trip_ends import find_trip_ends
from procab.learn.validation import choose_validation_trips
from procab.learn.weekend import describe_weekend, learn_periods, with_weekend_support
from procab.matching import GpsCalibration, Matches, calibrate, to_observed_paths
from procab.model import (
    ContextEffects,
    CostCache,
    FeatureKind,
    FittedModel,
    TrainingSummary,
    hash_training_trips,
    with_shared_repairs_first,
)
from procab.network import Network
from procab.traces import Trips

# On a larger map each step keeps the threads busy alone, and two at once take more memory.
MAX_STATES_SIDE_BY_SIDE = 100_000


class BeyondSample(NamedTuple):
    """What the costs and the travel times are learned from, beside the sample of trips.

    Attributes:
        counts: The counts of the other trips.
        periods: The periods that those are counted by; None if there are no such trips.
        fading: The weights of the trips, which the counts have already.
    """

    counts: TripCounts
    periods: Periods | None = None
    fading: Fading = Fading()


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
    matches: Matches,
    network: Network,
    options: FitOptions,
    ledger: Ledger,
    *,
    hierarchy: Hierarchy | None = None,
    beyond: BeyondSample | None = None,
    tuned: FittedModel | None = None,
) -> FittedModel:
    """Learn route costs, travel times, context effects and the weights that refine predictions.

    Args:
        matches: The sample of trips.
        network: The network that they are matched on.
        options: The options, with their attributes and incidents on that network.
        ledger: Receives the notes, the progress, and what became of the trips.
        hierarchy: The network's order of elimination, if it is known.
        beyond: The trips beside the sample, and the weights of all.
        tuned: A model of most of these trips. Its penalty and its refining weights are kept.
    """
    # 1. Select the trips to learn from, and among them the validation trips.
    beyond = beyond or BeyondSample(TripCounts.empty(network))
    hierarchy = hierarchy or Hierarchy(network.turns, nested_dissection_rank(network.turns))
    training = _select_training_set(matches, network, hierarchy, options, ledger)
    del matches  # They are hundreds of megabytes, and the caller may have no more use for them.
    network = with_evidence(network, training.matches)
    context_columns = find_context_columns(options.context_columns, training.context)

    # 2. Estimate the travel times, which may be a feature, and compute the features.
    periods = beyond.periods or learn_periods(training.matches, network)
    trip_period = periods.at_times(training.context.time, network.timezone)
    weight = beyond.fading.weights(training.context.time)
    timing = learn_timing(training.matches, network, periods, weight, beyond.counts.passes)
    travel_times = timing.travel_times
    features = options.feature_matrix(
        network, ledger, travel_times[-1] if travel_times.size else None
    )
    require_times(features.features, training.matches)

    # 3. Fit the pooled costs, which all trips share.
    paths = split_diverted_paths(training.paths, training.context.time, network, hierarchy)
    training = replace(training, paths=paths)
    trips = WeightedTrips(paths, weight, beyond.counts.paths)
    pooled = _learn_pooled_costs(hierarchy, features, training, trips, tuned, options, ledger)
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
        training=replace(
            _summarise_training(training, pooled, network, context_columns),
            counted_trips=beyond.counts.trips,
        ),
        periods=periods,
        **timing._asdict(),
        effects=ContextEffects(columns=context_columns),
        attribute_values=features.select(attributes).values,
    )
    model = with_shared_repairs_first(mark_rare_features(model))
    model = with_weekend_support(model, training.matches)

    # 4. Learn how incidents and context change those costs and, meanwhile, the trips' ends.
    ledger.progress("Learning context", 0, None)
    factors = (PERIOD, *context_columns, VEHICLE) if options.offsets else tuple(context_columns)
    features = features.select(pooled.features)
    run = run_serially if network.turns.size > MAX_STATES_SIDE_BY_SIDE else run_in_parallel
    with_effects, with_ends = run(
        lambda: learn_context_effects(
            model, features, training.context, options.incidents, factors
        ),
        lambda: tuned or _learn_ends_and_durations(model, training.matches, trip_period, options),
    )
    model = replace(
        with_effects,
        endpoint_choice=with_ends.endpoint_choice,
        destination_constants=with_ends.destination_constants,
        durations=with_ends.durations,
    )

    # 5. Tune the predictions of routes, destinations and arrival times on the validation trips.
    if tuned:
        model = _with_tuning_of(tuned, model)
    elif training.is_validation.any():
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
    selected = require_usable_legs(matches, network, hierarchy, ledger)
    paths = to_observed_paths(selected, network)
    kept, first_leg, trip_of_leg = np.unique(
        selected.whole_trip, return_index=True, return_inverse=True
    )
    context = TripContext.from_trips(selected.trips)
    if options.offsets:
        day = local_days(context.time[first_leg], network.timezone)
        is_validation = choose_validation_trips(day)[trip_of_leg]
    else:
        is_validation = np.zeros(len(selected), bool)
    fix_hashes = hash_training_trips(matches.trips.take(kept))
    return _TrainingSet(selected, paths, context, is_validation, fix_hashes)


def find_context_columns(names: Sequence[str], context: TripContext) -> dict[str, list[str]]:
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
    trips: WeightedTrips,
    tuned: FittedModel | None,
    options: FitOptions,
    ledger: Ledger,
) -> PooledFit:
    def show_progress(evaluations: int) -> None:
        ledger.progress("Learning costs", evaluations, None)

    paths = training.paths
    if options.offsets:
        is_validation = training.is_validation[paths.trip]
        penalty = tuned.training.offset_penalty if tuned else None
        return learn_with_offsets(hierarchy, features, trips, is_validation, show_progress, penalty)
    table = training.matches.trips.table.iloc[paths.trip]
    vehicle, _ = pd.factorize(table["vehicle"])
    is_given = table["vehicle_given"].to_numpy(bool)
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


def _with_tuning_of(tuned: FittedModel, model: FittedModel) -> FittedModel:
    return replace(
        model,
        rerank_weights=tuned.rerank_weights,
        rerank_probability_scale=tuned.rerank_probability_scale,
        route_constants=tuned.route_constants,
        destination_weights=tuned.destination_weights,
        arrival_calibration=tuned.arrival_calibration,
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
