"""Fit a model to matched trips, step by step."""

from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from procab._util import Ints, Ledger, release_memory, run_pair
from procab.context import PERIOD, VEHICLE, Periods
from procab.core.maxent import FeatureMatrix
from procab.core.paths import Hierarchy, nested_dissection_rank
from procab.learn.costs import PooledFit
from procab.learn.counts import TripCounts
from procab.learn.destination_prior import learn_destination_prior
from procab.learn.diversions import split_diverted_paths
from procab.learn.durations import learn_durations
from procab.learn.effects import learn_context_effects
from procab.learn.endpoint_weights import learn_endpoint_weights
from procab.learn.fading import Fading
from procab.learn.feature_choice import fixed_weights, require_times
from procab.learn.findings import note_findings
from procab.learn.logit import learn_logit, mark_rare_features
from procab.learn.offsets import WeightedTrips, learn_with_offsets
from procab.learn.options import FitOptions
from procab.learn.repairs import with_evidence
from procab.learn.training_set import (
    TrainingSet,
    find_context_columns,
    select_training_set,
    summarise_training,
)
from procab.learn.travel_times import learn_timing
from procab.learn.trip_ends import find_trip_ends
from procab.learn.tuning import tune_predictions, with_tuning_of
from procab.learn.weekend import learn_periods, with_weekend_support
from procab.matching import GpsCalibration, Matches, calibrate
from procab.model import ContextEffects, FeatureKind, FittedModel, with_shared_repairs_first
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


def fit_model(
    matches: Matches, network: Network, options: FitOptions, ledger: Ledger
) -> FittedModel:
    """Select among some matched trips, and apply `fit_training_set` to them alone."""
    hierarchy = Hierarchy(network.turns, nested_dissection_rank(network.turns))
    training = select_training_set(matches, network, hierarchy, options, ledger)
    beyond = BeyondSample(TripCounts.empty(network))
    return fit_training_set(training, network, hierarchy, beyond, options, ledger)


def fit_training_set(
    training: TrainingSet,
    network: Network,
    hierarchy: Hierarchy,
    beyond: BeyondSample,
    options: FitOptions,
    ledger: Ledger,
    *,
    tuned: FittedModel | None = None,
) -> FittedModel:
    """Learn route costs, travel times, context effects and the weights that refine predictions.

    Args:
        training: The selected trips of the sample, which the last step uses up.
        network: The network that they are matched on.
        hierarchy: The network's order of elimination.
        beyond: The trips beside the sample, and the weights of all.
        options: The options, with their attributes and incidents on that network.
        ledger: Receives the notes and the progress.
        tuned: A model of most of these trips. Its penalty and its refining weights are kept.
    """
    network = with_evidence(network, training.matches)
    context_columns = find_context_columns(options.context_columns, training.context)

    # 1. Estimate the travel times, which may be a feature, and compute the features.
    periods = beyond.periods or learn_periods(training.matches, network)
    trip_period = periods.at_times(training.context.time, network.timezone)
    weight = beyond.fading.weights(training.context.time)
    timing, gps_calibration = run_pair(
        lambda: learn_timing(training.matches, network, periods, weight, beyond.counts.passes),
        lambda: _calibrate_gps(training.matches.trips, network),
    )
    release_memory()
    travel_times = timing.travel_times
    features = options.feature_matrix(
        network, ledger, travel_times[-1] if travel_times.size else None
    )
    require_times(features.features, training.matches)
    release_memory()

    # 2. Fit the pooled costs, which all trips share.
    training.paths = split_diverted_paths(training.paths, training.context.time, network, hierarchy)
    trips = WeightedTrips(training.paths, weight, beyond.counts.paths)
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
        gps_calibration=gps_calibration,
        timezone=network.timezone,
        training=replace(
            summarise_training(training, pooled, network, context_columns),
            counted_trips=beyond.counts.trips,
        ),
        periods=periods,
        **timing._asdict(),
        effects=ContextEffects(columns=context_columns),
        attribute_values=features.select(attributes).values,
    )
    model = with_shared_repairs_first(mark_rare_features(model))
    model = with_weekend_support(model, training.matches)
    release_memory()

    # 3. Learn how incidents and context change those costs and, meanwhile, the trips' ends.
    ledger.progress("Learning context", 0, None)
    features = features.select(pooled.features)
    model = _learn_effects_and_ends(model, features, training, trip_period, options, tuned)
    del features  # On a large map they are hundreds of megabytes.
    release_memory()

    # 4. Tune the predictions of routes, destinations and arrival times on the validation trips.
    if tuned:
        model = with_tuning_of(tuned, model)
    elif training.is_validation.any():
        model = tune_predictions(model, pooled, training, options, ledger)

    note_findings(model, options, ledger)
    return model


def _learn_pooled_costs(
    hierarchy: Hierarchy,
    features: FeatureMatrix,
    training: TrainingSet,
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


def _learn_effects_and_ends(
    model: FittedModel,
    features: FeatureMatrix,
    training: TrainingSet,
    trip_period: Ints,
    options: FitOptions,
    tuned: FittedModel | None,
) -> FittedModel:
    """Take two steps that each need only the pooled model, and merge their results."""
    columns = tuple(model.effects.columns)
    factors = (PERIOD, *columns, VEHICLE) if options.offsets else columns
    is_large = model.network.turns.size > MAX_STATES_SIDE_BY_SIDE
    with_effects, with_ends = run_pair(
        lambda: learn_context_effects(
            model, features, training.context, options.incidents, factors
        ),
        lambda: tuned or _learn_ends_and_durations(model, training.matches, trip_period, options),
        in_turn=is_large,
    )
    return replace(
        with_effects,
        endpoint_choice=with_ends.endpoint_choice,
        destination_constants=with_ends.destination_constants,
        durations=with_ends.durations,
    )


def _learn_ends_and_durations(
    model: FittedModel, matches: Matches, trip_period: Ints, options: FitOptions
) -> FittedModel:
    """Learn where trips begin and end, and how long they take from door to door."""
    model.hierarchy.make_room()
    # Both steps take the same model, so that they share its elimination.
    with_ends = model
    # A plain logit stays plain, and paths of links have no real fixes to learn the ends from.
    if options.offsets and not matches.trips.are_paths.any():
        with_ends = learn_endpoint_weights(model, matches)
    if not model.network.has_coordinates:
        return with_ends
    model.hierarchy.make_room()
    durations = learn_durations(model, matches, trip_period)
    return replace(learn_destination_prior(with_ends), durations=durations)
