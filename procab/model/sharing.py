"""Derive the shared model: what a fitted model may tell anyone, under the disclosure rule."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from procab._util import Floats, release_memory
from procab.core.maxent import FeatureMatrix, ObservedPaths
from procab.core.paths import Hierarchy, nested_dissection_rank
from procab.io import HOURS_PER_WEEK
from procab.model.disclosure import DisclosureRule
from procab.model.effects import ContextEffects
from procab.model.fitted import ANY_PERIOD, FittedModel, TrainingSummary
from procab.model.map_errors import MapErrors
from procab.model.passes import TimedPasses
from procab.model.road_features import map_feature_columns
from procab.model.schema import DURATIONS, MODEL, TRAINING, TRIP_ENDS
from procab.model.shared_costs import shared_costs, shared_link_size_weights
from procab.model.shared_counts import allowed_counts, allowed_repair_counts, to_powers_of_two
from procab.model.shared_days import allowed_day_span
from procab.model.shared_effects import allowed_effects, allowed_gains
from procab.model.shared_ends import shared_trip_ends
from procab.model.shared_features import allowed_weights, withheld_features
from procab.model.shared_passes import shared_pass_totals
from procab.model.shared_periods import with_allowed_weekend
from procab.model.shared_repairs import with_allowed_repairs
from procab.model.shared_travel_times import allowed_travel_times
from procab.model.sparse_rows import SparseRows
from procab.network import Network, apply_repairs

# About ten digits.
ATTRIBUTE_BITS = 32


def shared_model(model: FittedModel) -> FittedModel:
    """Replace every private field of the schema by what passes the rule."""
    release_memory()
    model = _on_shared_network(model)
    model = with_allowed_weekend(DisclosureRule(model))
    rule = DisclosureRule(model)
    travel_times = allowed_travel_times(rule)
    withheld = withheld_features(rule)
    features = _feature_matrix(model, travel_times)
    release_memory()
    weights = allowed_weights(model, withheld)
    effects = allowed_effects(rule, withheld)
    if effects.factors:
        # The stored features may hold the observed times of all segments.
        effects = replace(effects, features=SparseRows.from_csr(csr_array(features.values)))
    is_hour_allowed = rule.allows_levels(rule.trip_hour, HOURS_PER_WEEK)
    hourly_factor = np.where(is_hour_allowed, model.durations.hourly_factor, 1.0)
    shared: FittedModel = MODEL.replace_private(
        model,
        is_shared=True,
        network=_without_trips(model.network),
        elimination_rank=model.elimination_rank,
        features=model.features,
        attribute_values=model.attribute_values,
        link_size_weights=shared_link_size_weights(model, features),
        logit_statistics=model.logit_statistics,
        **shared_costs(model, features, weights, rule.turns)._asdict(),
        periods=model.periods,
        effects=effects,
        travel_times=travel_times,
        sample_travel_times=np.zeros((0, 0)),
        history=model.history[:0],
        passes=TimedPasses(),
        pass_totals=shared_pass_totals(rule),
        durations=DURATIONS.replace_private(model.durations, hourly_factor=hourly_factor),
        trip_ends=TRIP_ENDS.replace_private(model.trip_ends, **shared_trip_ends(rule)),
        training=_shared_training(rule, effects),
    )
    return shared


def _on_shared_network(model: FittedModel) -> FittedModel:
    """Carry the model over to the repairs that pass, as if it had been fitted with only those."""
    if model.network.repairs:
        model = with_allowed_repairs(DisclosureRule(model))
        turns = model.network.turns
        rank = Hierarchy(turns, nested_dissection_rank(turns)).rank
        model = replace(model, elimination_rank=rank)
    return replace(model, attribute_values=_rounded_attributes(model))


def _rounded_attributes(model: FittedModel) -> Floats:
    """Round the attributes per kilometre. Their last bits would show which roads had been cut."""
    if not model.attribute_values.size:
        return model.attribute_values
    network = model.network
    km = network.shapes.length[network.turn_segments[1], None] / 1000
    mantissa, exponent = np.frexp(model.attribute_values / km)
    digits = np.ldexp(mantissa, ATTRIBUTE_BITS).round()
    rounded: Floats = km * np.ldexp(digits, exponent - ATTRIBUTE_BITS)
    return rounded


def _without_trips(network: Network) -> Network:
    repairs = [replace(repair, trips=repair.trips[:0]) for repair in network.repairs]
    return apply_repairs(network.drawn, repairs)


def _shared_training(rule: DisclosureRule, effects: ContextEffects) -> TrainingSummary:
    turn_counts, segment_counts = map(to_powers_of_two, allowed_counts(rule))
    shared: TrainingSummary = TRAINING.replace_private(
        rule.model.training,
        turn_counts=turn_counts,
        segment_counts=segment_counts,
        repair_counts=to_powers_of_two(allowed_repair_counts(rule)),
        first_legs=np.zeros(0, np.int64),
        weekend_vehicles=0,
        day_span=allowed_day_span(rule),
        fix_hashes=np.zeros(0, np.int64),
        paths=ObservedPaths.empty(),
        vehicles=(),
        vehicle=np.zeros(0, np.int64),
        vehicles_given=np.zeros(0, bool),
        context_values=np.zeros((0, 0), np.int64),
        gains=allowed_gains(rule.model, effects),
        map_errors=MapErrors(),
    )
    return shared


def _feature_matrix(model: FittedModel, travel_times: Floats) -> FeatureMatrix:
    """Compute the model's features with these travel times. Attributes not stored count as 0."""
    seconds = travel_times[ANY_PERIOD] if travel_times.size else None
    columns = map_feature_columns(model.network, seconds, model.cost_constants)
    columns |= model.attribute_columns()
    zeros = np.zeros(model.network.turns.arc_count)
    values = np.column_stack([columns.get(feature, zeros) for feature in model.features])
    return FeatureMatrix(model.features, values.astype(np.float64, copy=False))
