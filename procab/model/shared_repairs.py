"""Keep the repairs to the map that pass the disclosure rule, and leave no trace of the others.

A road that one vehicle drove may lead to its driver's home. So would the node at which it cuts
another road, and any array that is ordered by the segments, states or turns of that network.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from procab._util import Bools, Floats, Ints, group_ids
from procab.model.disclosure import DisclosureRule
from procab.model.fewer_repairs import with_fewer_repairs
from procab.model.fitted import FittedModel
from procab.network import (
    Correspondence,
    Repair,
    RepairKind,
    apply_repairs,
    renumber_repairs,
    select_repairs,
)

# A trip vouches for the shape of an added segment if it drove all of it but this much.
MAX_UNDRIVEN_M = 50.0


def allowed_repairs(rule: DisclosureRule) -> list[Repair]:
    """Select the repairs that may be told, each with only the segments and directions that may.

    Their order depends on nothing but themselves.
    """
    repairs = rule.model.network.repairs
    if not repairs:
        return []
    is_drawn_allowed = _allowed_drawn_segments(rule)
    is_whole_allowed = rule.allows_cells(*_whole_passes(rule.model), len(rule.segments))
    is_allowed = rule.allows_cells(*repair_trips(repairs), len(repairs))
    reduced = []
    for index, repair in enumerate(repairs):
        if repair.road:
            parts = np.flatnonzero(rule.model.network.provenance.whole_road == -repair.number)
            is_forward, is_backward = (bool(is_whole_allowed[2 * parts + d].all()) for d in (0, 1))
            reduced.append(replace(repair, road=replace(repair.road, is_two_way=is_backward)))
            is_allowed[index] &= is_forward
        elif repair.kind == RepairKind.TURN_ALLOWED:
            reduced.append(repair)
        else:
            segments = tuple(segment for segment in repair.segments if is_drawn_allowed[segment])
            reduced.append(replace(repair, segments=segments))
            is_allowed[index] &= bool(segments)
    return _in_canonical_order(select_repairs(reduced, is_allowed))


def with_allowed_repairs(rule: DisclosureRule) -> FittedModel:
    """Carry the rule's model over to the network of the allowed repairs, numbered from 1."""
    repairs = allowed_repairs(rule)
    return _numbered_first(with_fewer_repairs(rule.model, repairs), repairs)


def with_shared_repairs_first(model: FittedModel) -> FittedModel:
    """Number the repairs as the shared model will, so that an added road has one id in both."""
    return _numbered_first(model, allowed_repairs(DisclosureRule(model)))


def repair_trips(repairs: Sequence[Repair]) -> tuple[Ints, Ints]:
    """List the index of the repair and the training trip, for each trip that drove each repair."""
    trips = [repair.trips for repair in repairs]
    indices = np.repeat(np.arange(len(repairs)), [len(each) for each in trips])
    return indices, np.concatenate([np.zeros(0, np.int64), *trips])


def _allowed_drawn_segments(rule: DisclosureRule) -> Bools:
    """Apply the rule to the trips along each segment of the drawn map, whatever cuts it."""
    network = rule.model.network
    count = network.drawn.segment_count
    segments, trips = rule.passes
    drawn_segments = Correspondence(network, network.drawn).segments[segments]
    visits = pd.unique((trips * count + drawn_segments)[drawn_segments >= 0])
    trips, drawn_segments = np.divmod(visits, count)
    return rule.allows_cells(drawn_segments, trips, count)


def _whole_passes(model: FittedModel) -> tuple[Ints, Ints]:
    """List the segment and the trip of each pass that is known to cover nearly all its segment."""
    network = model.network
    paths = model.training.paths
    ends = model.trip_ends
    states, indptr = paths.states(network.turns)
    segments = network.state_segment[states]
    row_of_trip = np.full(model.training.trips, -1)
    row_of_trip[ends.trip] = np.arange(len(ends.trip))
    row = row_of_trip[paths.trip]

    def at_ends(path_state: Ints, end_state: Ints, metres: Floats) -> Floats:
        """Give these metres where a path ends as its trip does, and infinity where not."""
        is_trip_end = np.append(end_state, -1)[row] == path_state
        return np.where(is_trip_end, np.append(metres, 0)[row], np.inf)

    to_go_m = network.shapes.length[network.state_segment[ends.last_state]] - ends.last_offset
    undriven_m = np.zeros(len(states))
    undriven_m[indptr[:-1]] = at_ends(paths.origin, ends.first_state, ends.first_offset)
    undriven_m[indptr[1:] - 1] = at_ends(paths.destination, ends.last_state, to_go_m)
    is_whole = np.minimum(undriven_m, network.shapes.length[segments]) <= MAX_UNDRIVEN_M
    return segments[is_whole], paths.trip[group_ids(indptr)[is_whole]]


def _in_canonical_order(repairs: Sequence[Repair]) -> list[Repair]:
    """Sort repairs by their places. An added road stays after the roads that it joins."""
    depth: dict[int, int] = {}
    for repair in repairs:
        parents = repair.road.parents if repair.road else []
        depth[repair.number] = 1 + max((depth[parent] for parent in parents), default=0)

    def place(repair: Repair) -> tuple[int, tuple[int, ...], list[list[int]]]:
        points = repair.road.shape_points.tolist() if repair.road else []
        return depth[repair.number], repair.segments, points

    return sorted(repairs, key=place)


def _numbered_first(model: FittedModel, first: Sequence[Repair]) -> FittedModel:
    """Number these repairs from 1, and then the model's others. Only the ids of roads change."""
    network = model.network
    old_numbers = dict.fromkeys(repair.number for repair in (*first, *network.repairs))
    new_number = {old: new for new, old in enumerate(old_numbers, 1)}
    if all(old == new for old, new in new_number.items()):
        return model
    repairs = renumber_repairs(network.repairs, new_number)
    return replace(model, network=apply_repairs(network.drawn, repairs))
