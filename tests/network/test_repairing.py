"""Applying repairs, checked against the walks of the map as drawn."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from sketch import grid, lonlat, network_of, way

from procab.network import (
    UNITS_PER_DEGREE,
    AddedRoad,
    Correspondence,
    Junction,
    Repair,
    RepairKind,
    apply_repairs,
    select_repairs,
)

CORNERS = [(0, 0), (200, 0), (400, 0), (400, 200), (200, 200), (0, 200)]


def added(number, start, end, *points):
    shape = np.round(lonlat(points) * UNITS_PER_DEGREE).astype(np.int64)
    return Repair(number, RepairKind.ROAD_ADDED, road=AddedRoad(shape, start, end, True, 6, 30.0))


@pytest.fixture(scope="module")
def drawn():
    """Two blocks, with a road for each way. Road `i` is way `i + 1`."""
    a, b, c, d, e, f = CORNERS
    ways = [
        way(a, (50, 0), b),
        way(b, c, motor_vehicle__conditional="no @ (07:00-09:00)"),
        way(c, d),
        way(d, e, oneway="yes", motor_vehicle__conditional="no @ (10:00-11:00)"),
        way(e, f),
        way(f, a),
        way(b, e, access="no"),
    ]
    restrictions = [
        (1, [2], 3, {"restriction": "no_left_turn"}),
        (5, f, 6, {"restriction": "no_left_turn"}),
        (6, a, 1, {"restriction:conditional": "no_left_turn @ (12:00-13:00)"}),
    ]
    return network_of(ways, signals=[c], restrictions=restrictions)


REPAIRS = [
    Repair(1, RepairKind.WAY_OPENED, (12,)),
    Repair(2, RepairKind.DIRECTION_OPENED, (7,)),
    Repair(3, RepairKind.TURN_ALLOWED, (8, 10)),
    added(4, Junction(1, 0.25), Junction(3, 0.75), (250, 0), (250, 200)),
    added(5, Junction(1, 0.5), Junction(-4, 0.5), (300, 0), (250, 100)),
    added(6, Junction(0, 0.25), None, (50, 0), (50, -100)),
    added(7, Junction(5, 0.5), Junction(0, 1.0), (0, 100), (200, 0)),
]


def walks(network, schedules=(), legal=True, size=5):
    """All walks that pass this many drawn nodes, as the drawn nodes that they pass."""
    is_shut, is_banned = network.timed_closures.during(schedules, network.turns)
    if legal:
        is_shut |= network.provenance.segment_repair[network.state_segment] >= 0
        is_banned |= network.provenance.turn_repair >= 0
    node = network.start_node_ids

    def extend(state, nodes):
        end = node[network.state_segment[state] ^ 1]
        nodes = (*nodes, end) if end > 0 else nodes
        if is_shut[state]:
            return
        if len(nodes) == size:
            yield nodes
            return
        for arc in network.turns.arcs_from(state):
            if not is_banned[arc]:
                yield from extend(network.turns.target[arc], nodes)

    starts = [s for s in np.flatnonzero(network.segment_state >= 0) if node[s] > 0]
    return sorted(w for s in starts for w in extend(network.segment_state[s], (node[s],)))


@pytest.mark.parametrize("schedules", [(), (0,), (1,), (2,)])
def test_the_walks_without_repairs_are_those_of_the_drawn_map(drawn, schedules):
    assert walks(apply_repairs(drawn, REPAIRS), schedules) == walks(drawn, schedules) != []


def test_repairs_allow_what_they_name(drawn):
    a, b, d, e, f = drawn.start_node_ids[[0, 2, 6, 8, 10]]
    wanted = {(a, b, e), (f, e, d), (e, f, a)}
    assert wanted.isdisjoint(walks(drawn, size=3))
    repaired = set(walks(apply_repairs(drawn, REPAIRS[:3]), legal=False, size=3))
    assert wanted <= repaired
    assert (e, b, a) not in repaired


def test_a_timed_closure_also_shuts_the_opened_direction(drawn):
    network = apply_repairs(drawn, REPAIRS)
    is_shut, _ = network.timed_closures.during([1], network.turns)
    assert (is_shut == (network.way_ids[network.state_segment] == 4)).all()


def test_cut_roads_keep_their_ids_lengths_and_signals(drawn):
    network = apply_repairs(drawn, REPAIRS)
    assert network.shapes.centre == drawn.shapes.centre
    assert set(network.way_ids) == {*range(1, 8), -4, -5, -6, -7}
    for road in range(7):
        parts = np.flatnonzero(network.roads.way == road + 1)
        length = network.shapes.length[2 * parts].sum()
        assert length == pytest.approx(drawn.shapes.length[2 * road], abs=0.01)
        assert (network.roads.signals[parts].sum(axis=0) == drawn.roads.signals[road]).all()
    left, entered = network.turn_segments
    ends = network.shapes.point_at(left, network.shapes.length[left])
    assert ends == pytest.approx(network.shapes.point_at(entered, 0 * entered), abs=0.05)


@pytest.mark.parametrize("kept", [[], [0, 3], [1, 2, 5, 6]])
def test_the_correspondence_keeps_places_and_turns(drawn, kept):
    whole = apply_repairs(drawn, REPAIRS)
    subset = apply_repairs(drawn, [REPAIRS[index] for index in kept])
    for source, target in (whole, subset), (subset, whole):
        correspondence = Correspondence(source, target)
        segment = np.arange(source.segment_count)
        length = source.shapes.length
        found, offset = correspondence.positions(segment, 0.7 * length)
        exists = np.isin(source.way_ids, target.way_ids)
        assert ((found >= 0) == exists).all()
        expected = source.shapes.point_at(segment, 0.7 * length)[exists]
        assert target.shapes.point_at(found, offset)[exists] == pytest.approx(expected, abs=0.02)
        pieces = correspondence.pieces(segment, 0 * length, length)
        covered = np.bincount(segment.repeat(np.diff(pieces.indptr)), pieces.end - pieces.start)
        assert covered[exists[: len(covered)]] == pytest.approx(length[exists], abs=0.02)

    there, back = Correspondence(subset, whole).turns, Correspondence(whole, subset).turns
    assert (back[there] == np.arange(subset.turns.arc_count)).all()
    assert (back >= 0).sum() == subset.turns.arc_count


def test_a_road_goes_with_the_road_that_it_joins():
    kept = select_repairs(REPAIRS, np.arange(7) != 3)
    assert [repair.number for repair in kept] == [1, 2, 3, 6, 7]


@pytest.mark.parametrize(
    "repairs",
    [
        [REPAIRS[4]],
        [REPAIRS[0], replace(REPAIRS[0], number=2)],
        [replace(REPAIRS[0], segments=(0,))],
        [replace(REPAIRS[0], segments=(99,))],
        [replace(REPAIRS[2], segments=(0, 4))],
        [replace(REPAIRS[3], kind=RepairKind.WAY_OPENED)],
        [added(1, Junction(1, 1.5), None, (0, 0), (9, 9))],
    ],
)
def test_repairs_that_do_not_fit_are_refused(drawn, repairs):
    with pytest.raises(ValueError, match="do not fit"):
        apply_repairs(drawn, repairs)


def test_a_repaired_network_can_be_sent_to_a_worker():
    drawn = network_of(grid(2, 2))
    network = apply_repairs(drawn, [added(1, Junction(0, 0.5), None, (0, 100), (90, 100))])
    assert drawn.spatial_index
    copy = pickle.loads(pickle.dumps(network))
    assert (copy.fingerprint, copy.drawn.fingerprint) == (network.fingerprint, drawn.fingerprint)
