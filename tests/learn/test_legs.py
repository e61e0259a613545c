import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sketch import NOON, along, grid, log, network_of, trips_of, way, write_map

import procab
from procab import Ledger
from procab.core.paths import CheapestPaths, Hierarchy, nested_dissection_rank
from procab.learn import FitOptions, legs
from procab.learn.selection import select_legs
from procab.learn.training_set import select_training_set
from procab.learn.waypoints import find_waypoints
from procab.matching import Matcher
from procab.model.disclosure import DisclosureRule
from procab.network import read_network
from procab.simulate.drivers import Drivers
from procab.simulate.gps import GpsLogger, drive
from procab.simulate.town import write_town

TOWN = grid(12, 8)
THERE = along((50, 0), (1600, 0), (1600, 1100))
OUT_AND_BACK = np.concatenate([THERE, THERE[-2::-1]])
LAP = [(1800, 1200), (1800, 1400), (1600, 1400), (1600, 1200)]


def hierarchy_of(network):
    return Hierarchy(network.turns, nested_dissection_rank(network.turns))


def cut(frame, network=None, ledger=None):
    network = network or network_of(TOWN)
    matches = Matcher(network).match(trips_of(frame))
    return select_legs(matches, network, hierarchy_of(network), ledger or Ledger())


@pytest.fixture(scope="module")
def drivers(tmp_path_factory):
    rng = np.random.default_rng(0)
    path = tmp_path_factory.mktemp("town") / "map.osm.pbf"
    write_town(path, 24, rng)
    return Drivers(read_network(path), rng)


def shift(drivers, count, halt_s, interval_s):
    """Join simulated trips end to end. Return their log, and the time of each inner end."""
    network = drivers.network
    rng = np.random.default_rng(1)
    half = network.shapes.length[network.state_segment] / 2
    state = drivers.draw_address()
    times, points, clock = [], [], 0.0
    for _ in range(count):
        goal = drivers.draw_destination(state)
        segments = network.state_segment[drivers.draw_route(state, goal)]
        trajectory = drive(network, segments, half[state], half[goal], rng)
        times.append(clock + trajectory.time)
        points.append(trajectory.xy)
        clock = times[-1][-1] + halt_s
        state = goal
    at = np.arange(0, clock - halt_s, interval_s)
    xy = np.column_stack([np.interp(at, np.concatenate(times), v) for v in np.vstack(points).T])
    xy += GpsLogger(interval_s, 5).draw_errors(len(at), rng)
    lon, lat = network.shapes.unproject(xy).T
    frame = pd.DataFrame({"time": 1.7e9 + at, "lat": lat, "lon": lon, "trip": "shift"})
    return frame, 1.7e9 + np.array([time[-1] for time in times[:-1]])


@pytest.mark.parametrize(
    ("halt_s", "interval_s", "min_share"), [(90, 3, 0.8), (90, 15, 0.8), (0, 3, 0.5), (0, 15, 0.5)]
)
def test_trips_joined_end_to_end_are_cut_where_they_were_joined(
    drivers, halt_s, interval_s, min_share
):
    frame, true_ends = shift(drivers, 60, halt_s, interval_s)
    found = cut(frame, drivers.network)
    late_s = found.trips.last("time")[:-1, None] - true_ends
    is_near = (late_s >= -30) & (late_s <= halt_s + 30)
    precision, recall = is_near.any(axis=1).mean(), is_near.any(axis=0).mean()
    assert min(precision, recall) >= min_share


def test_a_trip_out_and_back_gives_two_legs_without_the_halt_between():
    ledger = Ledger()
    found = cut(log(THERE, [THERE[-1]] * 20, THERE[::-1], trip="errand"), ledger=ledger)
    assert found.trips.sizes.tolist() == [len(THERE)] * 2
    assert found.length() == pytest.approx([2650, 2650], abs=10)
    assert found.trips.table["ended"].tolist() == ["stop", "label"]
    assert found.piece("entered")[found.indptr[:-1]].tolist() == found.trips.first("time").tolist()
    assert (ledger.trips.dropped, ledger.fixes.dropped) == ({}, {"between legs": 20})
    assert ledger.notes == ["Trips that loop were cut into legs: 1 into 2."]


def test_a_stop_on_the_way_ends_a_leg_but_a_wait_at_the_lights_does_not():
    for fixes_waited, sizes in ((9, [36, 27]), (30, [11, 17, 27])):
        wait = [THERE[10]] * fixes_waited
        found = cut(log(THERE[:11], wait, OUT_AND_BACK[11:], trip="round"))
        assert found.trips.sizes.tolist() == sizes


def test_circling_for_parking_is_left_out():
    found = cut(log(along((50, 0), (1600, 0), (1600, 1200), *LAP * 4), trip="parking"))
    assert len(found) == 1
    drive_m, lap_m = 2750, 800
    assert drive_m - 50 < found.length()[0] < drive_m + lap_m


def test_a_halt_decides_among_cuts_that_are_equally_direct():
    # A cut anywhere on the far side would give two direct legs.
    for x in (900, 1300):
        out, back = (
            along((1100, 0), (800, 0), (800, 1400), (x, 1400)),
            along((x, 1400), (1400, 1400), (1400, 0), (1150, 0)),
        )
        found = cut(log(out, [out[-1]] * 12, back, trip="round"))
        assert found.trips.sizes.tolist() == [len(out), len(back)]


def test_the_only_way_round_a_river_is_kept_whole():
    corners = (0, 0), (900, 0), (1800, 0), (1800, 300), (900, 300), (0, 300)
    network = network_of([way(*ends) for ends in itertools.pairwise(corners)])
    fixes = log(along(*corners), trip="round")
    assert cut(fixes, network).trips.sizes.tolist() == [len(fixes)]


def test_a_trip_without_times_is_cut_where_it_turns_back():
    network = network_of(TOWN)
    matches = Matcher(network).match(trips_of(log(OUT_AND_BACK, trip="errand")))
    untimed = replace(matches.trips, fixes=matches.trips.fixes.assign(time=np.nan))
    found = select_legs(replace(matches, trips=untimed), network, hierarchy_of(network), Ledger())
    assert found.trips.sizes.tolist() == [len(THERE)] * 2


def test_pruning_finds_the_best_of_all_divisions(drivers):
    network = drivers.network
    matches = Matcher(network).match(trips_of(shift(drivers, 6, 0, 15)[0]))
    waypoints = find_waypoints(matches, network, np.ones(network.segment_count))
    cheapest = CheapestPaths(hierarchy_of(network), network.shapes.length[network.turn_segments[1]])
    penalty = 300 * waypoints.penalty_share
    count = len(penalty)
    start, end = np.divmod(np.arange(count**2), count)
    driven = (waypoints.cost_so_far[end] - waypoints.cost_so_far[start]).reshape(count, count)
    detour = driven - legs._least_costs(waypoints, cheapest, start, end).reshape(count, count)
    loss = np.minimum(detour.clip(0), legs.LEFT_OUT_SHARE * driven)
    best = [0.0]
    for stop in range(1, count):
        best.append((best + penalty[:stop] + loss[:stop, stop]).min())

    previous_cut, _ = legs._partition(waypoints, cheapest, penalty)
    total, stop = 0.0, count - 1
    while stop:
        total += penalty[previous_cut[stop]] + loss[previous_cut[stop], stop]
        stop = previous_cut[stop]
    assert total == pytest.approx(best[-1], rel=0.01)
    assert best[-1] < loss[0, -1] / 2


def errands(count, vehicles):
    """Trips out and back, one a day."""
    logs = []
    for day, vehicle in zip(range(count), itertools.cycle(vehicles)):
        seconds = 86400 * day + 10 * np.arange(len(OUT_AND_BACK))
        logs.append(
            log(OUT_AND_BACK, seconds=seconds, noise=3, seed=day, trip=day, vehicle=vehicle)
        )
    return pd.concat(logs)


def test_the_legs_of_a_trip_are_on_one_side_of_the_validation_split():
    network = network_of(TOWN)
    on_one_day = errands(30, "a").assign(time=lambda f: NOON + pd.to_timedelta(f.index * 10, "s"))
    matches = Matcher(network).match(trips_of(on_one_day))
    training = select_training_set(matches, network, hierarchy_of(network), FitOptions(), Ledger())
    out, back = training.is_validation.reshape(30, 2).T
    assert out.sum() == 6
    assert (out == back).all()


def test_a_model_counts_and_recognises_whole_trips(tmp_path):
    logs = errands(6, "ab")
    ledger = Ledger()
    options = {"offsets": False, "features": "length,turns", "ledger": ledger}
    procab.fit(logs, write_map(tmp_path, TOWN), **options).save(tmp_path / "model.procab")
    model = procab.load(tmp_path / "model.procab")
    training = model.fitted.training
    assert (ledger.trips.used, training.whole_trips, training.trips) == (6, 6, 12)
    assert ledger.fixes.used == training.fixes == len(logs)
    assert model.explain()["trips"] == 6
    assert model.fitted.logit_statistics.cluster_count == 6
    assert training.includes(trips_of(errands(8, "ab").assign(vehicle="c"))).sum() == 6


def test_legs_do_not_hide_that_one_vehicle_made_most_trips(tmp_path):
    logs = [log(THERE, trip=n, vehicle="a") for n in range(4)]
    logs += [log(OUT_AND_BACK, OUT_AND_BACK[1:], trip=0, vehicle=name) for name in "bc"]
    fitted = procab.fit(pd.concat(logs), write_map(tmp_path, TOWN)).fitted
    assert fitted.training.trips == 12
    rule = DisclosureRule(fitted)
    assert not rule.allows(np.arange(12))
    assert not rule.segments.any()
    assert rule.allows(np.arange(2, 12))
