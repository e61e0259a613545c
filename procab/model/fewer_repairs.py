"""Carry a fitted model over to the same map with only some of its repairs, or none.

Each remaining route keeps its cost, and the parts of a road that is no longer cut are joined. The
training trips are split where they use a lost repair, as a map without it would have split them.
"""

from collections.abc import Container, Sequence
from dataclasses import replace

import numpy as np

from procab._util import Bools, Floats, Ints, distances, group_ids, run_starts
from procab.core.maxent import Feature, ObservedPaths
from procab.model.effects import ContextEffects
from procab.model.fitted import FittedModel, TrainingSummary, TripEnds
from procab.model.logit_statistics import LogitStatistics
from procab.model.passes import PassTotals, TimedPasses
from procab.model.road_features import FeatureKind, map_feature_columns
from procab.model.sparse_rows import SparseRows
from procab.network import Merger, Repair, apply_repairs


def with_fewer_repairs(model: FittedModel, repairs: Sequence[Repair] = ()) -> FittedModel:
    """Carry a model over to its drawn map with these repairs.

    Each is one of its own, by number, but may open fewer segments or directions. A shared
    model can only lose them all.
    """
    if not model.network.repairs:
        return model
    network = apply_repairs(model.network.drawn, repairs)
    merger = Merger(model.network, network)
    # A kind of road or repair that only the lost repairs have would still show as a feature.
    on_map = map_feature_columns(network, constants=model.cost_constants)
    lost = {
        feature
        for feature in (*model.features, *model.logit_statistics.unidentified)
        if feature not in on_map
        and feature.kind not in (FeatureKind.ATTRIBUTE, FeatureKind.LINK_SIZE)
    }
    is_kept = np.array([feature not in lost for feature in model.features], bool)
    segment_cost = model.scenario_segment_cost
    # A state that takes the highest rank of its parts stays in any separator that one was in.
    highest_rank = _maxima(merger.state, model.elimination_rank, network.turns.size)
    return replace(
        model,
        network=network,
        elimination_rank=np.argsort(np.argsort(highest_rank)),
        cost=merger.sum_turns(model.cost),
        features=tuple(feature for feature in model.features if feature not in lost),
        weights=model.weights[is_kept],
        weights_without_offsets=model.weights_without_offsets[is_kept],
        logit_statistics=_logit_statistics(model.logit_statistics, is_kept, lost),
        attribute_values=_attribute_values(model, merger),
        effects=_effects(model.effects, merger, is_kept),
        travel_times=_travel_times(model.travel_times, merger),
        sample_travel_times=_travel_times(model.sample_travel_times, merger),
        history=model.history[:0],
        scenario_segment_cost=None if segment_cost is None else merger.sum_segments(segment_cost),
        passes=_passes(model.passes, merger),
        pass_totals=PassTotals(),
        trip_ends=_trip_ends(model, merger),
        training=_training(model.training, merger),
    )


def _maxima(groups: Ints, values: Ints, group_count: int) -> Ints:
    """Find the largest value of each group, or 0. The group -1 is ignored."""
    maxima = np.zeros(group_count, np.int64)
    np.maximum.at(maxima, groups[groups >= 0], values[groups >= 0])
    return maxima


def _travel_times(table: Floats, merger: Merger) -> Floats:
    return np.array([merger.sum_segments(seconds) for seconds in table]) if table.size else table


def _logit_statistics(
    statistics: LogitStatistics, is_kept: Bools, lost: Container[Feature]
) -> LogitStatistics:
    if not statistics.cluster_count:
        return statistics
    remarks = statistics.unidentified
    information = statistics.information
    return replace(
        statistics,
        covariance=statistics.covariance[np.ix_(is_kept, is_kept)],
        variance_inflation=statistics.variance_inflation[is_kept],
        unidentified={feature: remarks[feature] for feature in remarks if feature not in lost},
        fixed=tuple(feature for feature in statistics.fixed if feature not in lost),
        information=information[np.ix_(is_kept, is_kept)] if information.size else information,
    )


def _attribute_values(model: FittedModel, merger: Merger) -> Floats:
    """Scale the attributes, which count per kilometre, to the lengths of the joined segments."""
    source = merger.source
    target = merger.target
    values = np.zeros((target.turns.arc_count, model.attribute_values.shape[1]))
    if not model.attribute_values.size:
        return values if len(model.attribute_values) else model.attribute_values
    kept = np.flatnonzero(merger.turn >= 0)
    part_m = source.shapes.length[source.turn_segments[1][kept]]
    whole_m = target.shapes.length[target.turn_segments[1][merger.turn[kept]]]
    values[merger.turn[kept]] = model.attribute_values[kept] * (whole_m / part_m)[:, None]
    return values


def _effects(effects: ContextEffects, merger: Merger, is_feature_kept: Bools) -> ContextEffects:
    if not effects.factors:
        return effects
    new_feature = np.where(is_feature_kept, np.cumsum(is_feature_kept) - 1, -1)
    return replace(
        effects,
        features=_sum_turn_rows(effects.features, merger).merge_columns(new_feature),
        weights=effects.weights.merge_columns(new_feature),
        offsets=effects.offsets.merge_columns(merger.state),
    )


def _sum_turn_rows(matrix: SparseRows, merger: Merger) -> SparseRows:
    """Apply `Merger.sum_turns` to each column of a matrix."""
    terms = matrix.take(merger.term)
    rows = merger.sum_of_term[group_ids(terms.indptr)]
    return SparseRows.from_entries(rows, terms.indices, terms.data, merger.target.turns.arc_count)


def _passes(passes: TimedPasses, merger: Merger) -> TimedPasses:
    """Join the passes along the parts of a segment, and keep those that cover all its parts."""
    trip, hour = passes.trips_and_hours()
    segment = merger.segment[passes.segment]
    is_first = run_starts(trip, segment) | (merger.start_m[passes.segment] == 0)
    joined = np.cumsum(is_first) - 1
    part_counts = merger.sum_segments(np.ones(merger.source.segment_count))
    is_whole = (segment[is_first] >= 0) & (np.bincount(joined) == part_counts[segment[is_first]])
    seconds = np.bincount(joined, passes.seconds).astype(np.float64)
    first = np.flatnonzero(is_first)[is_whole]
    return TimedPasses.from_rows(segment[first], seconds[is_whole], trip[first], hour[first])


def _training(training: TrainingSummary, merger: Merger) -> TrainingSummary:
    target = merger.target
    paths = training.paths
    is_outer = ~merger.is_inner[paths.arcs]
    turns = merger.turn[paths.arcs[is_outer]]
    path_of_turn = group_ids(paths.indptr)[is_outer]

    errors = training.map_errors
    closed = errors.closed_segment
    # A pass along a closed road counts once, whatever the number of its parts.
    is_counted = (merger.segment[closed] >= 0) & (merger.start_m[closed] == 0)
    return replace(
        training,
        turn_counts=_maxima(merger.turn, training.turn_counts, target.turns.arc_count),
        segment_counts=_maxima(merger.segment, training.segment_counts, target.segment_count),
        paths=ObservedPaths.from_runs(target.turns, turns, path_of_turn, paths.trip),
        map_errors=replace(
            errors,
            closed_segment=merger.segment[closed[is_counted]],
            closed_trip=errors.closed_trip[is_counted],
        ),
        repair_counts=training.repair_counts[:0],
    )


def _trip_ends(model: FittedModel, merger: Merger) -> TripEnds:
    """Move the ends that lie on lost states. A trip that drove only those has no ends."""
    ends = model.trip_ends
    first = _kept_positions(model, merger, ends.first_state, ends.first_offset, is_last=False)
    last = _kept_positions(model, merger, ends.last_state, ends.last_offset, is_last=True)
    ends = replace(
        ends, first_state=first[0], first_offset=first[1], last_state=last[0], last_offset=last[1]
    )
    if not len(ends.trip):
        return ends
    return ends.take(np.flatnonzero((ends.first_state >= 0) & (ends.last_state >= 0)))


def _kept_positions(
    model: FittedModel, merger: Merger, state: Ints, offset: Floats, *, is_last: bool
) -> tuple[Ints, Floats]:
    """Translate ends. One on a lost state goes to where its trip joined or left the other states.

    If the model does not know the trips, it goes to the nearest place where one could have.
    """
    network = model.network
    shapes = network.shapes
    is_kept = merger.state >= 0
    is_lost = ~is_kept[state]
    junction_m = shapes.length[network.state_segment] * is_last
    if len(model.trip_ends.trip):
        outermost = _outermost_states(model, is_kept, is_last=is_last)
        moved = outermost[model.trip_ends.trip[is_lost]]
    else:
        junctions = shapes.point_at(network.state_segment[is_kept], junction_m[is_kept])
        lost_points = shapes.point_at(network.state_segment[state[is_lost]], offset[is_lost])
        points, point_of_end = np.unique(lost_points, axis=0, return_inverse=True)
        nearest = np.array([distances(junctions, point).argmin() for point in points], np.int64)
        moved = np.flatnonzero(is_kept)[nearest[point_of_end]]
    state = state.copy()
    offset = offset.copy()
    state[is_lost] = moved
    offset[is_lost] = junction_m[moved]
    new_state, new_offset = merger.positions(state, offset)
    return np.where(state >= 0, new_state, -1), new_offset


def _outermost_states(model: FittedModel, is_kept: Bools, *, is_last: bool) -> Ints:
    """Find the first or the last of the kept states that each trip drove; -1 if there is none."""
    paths = model.training.paths
    states, indptr = paths.states(model.network.turns)
    visits = np.flatnonzero(is_kept[states])[:: -1 if is_last else 1]
    trips, earliest = np.unique(paths.trip[group_ids(indptr)[visits]], return_index=True)
    outermost = np.full(len(model.training.vehicle), -1)
    outermost[trips] = states[visits[earliest]]
    return outermost
