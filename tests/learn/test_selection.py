import numpy as np
import pandas as pd
import pytest
from sketch import along, grid, log, network_of, trips_of, way, write_map

import procab
from procab import FitError, Ledger
from procab.core.paths import Hierarchy, nested_dissection_rank
from procab.learn.selection import select_legs, select_trips
from procab.matching import Matcher, to_observed_paths

TOWN = grid(8, 8)
GOOD = log(along((50, 0), (800, 0), (800, 950)), trip="good")


@pytest.fixture
def fit(tmp_path):
    def fit_logs(*logs):
        ledger = Ledger()
        model = procab.fit(list(logs), write_map(tmp_path, TOWN), ledger=ledger)
        return model.fitted, ledger

    return fit_logs


def test_a_smooth_track_beside_the_roads_is_left_out(fit):
    beside = log(along((30, 632), (1368, 632), (1368, 30), step=40), every=4, trip="beside")
    _, ledger = fit(GOOD, beside)
    assert ledger.trips.dropped == {"not along the roads": 1}


def test_bad_trips_are_left_out_and_counted(fit):
    short = log(along((50, 0), (250, 0)), trip="short")
    cyclic = log(along((50, 0), *[(200, 0), (200, 200), (0, 200), (0, 0)] * 3), trip="cyclic")
    noisy = log(along((50, 600), (1350, 600), step=20), every=2, noise=90, trip="noisy")
    away = log(along((0, 9000), (900, 9000)), trip="away")
    fitted, ledger = fit(GOOD, short, cyclic, noisy, away)
    assert ledger.trips.dropped == {
        "too short": 1,
        "too cyclic": 1,
        "too noisy": 1,
        "off the map": 1,
    }
    assert (ledger.trips.used, ledger.fixes.used) == (1, len(GOOD))
    assert fitted.training.turn_counts.sum() == 8
    with pytest.raises(FitError, match="1 too short"):
        fit(short)


def test_a_trip_that_leaves_the_map_teaches_turns_but_no_destination(fit):
    fitted, _ = fit(GOOD, log(along((50, 400), (3000, 400)), trip="leaving"))
    assert fitted.training.turn_counts.sum() == 8 + 6
    assert fitted.trip_ends.left_map.tolist() == [False, True]


def test_a_trip_that_the_log_cuts_off_teaches_turns_but_no_destination(fit):
    fitted, _ = fit(GOOD.drop(columns="trip"))
    assert (fitted.training.turn_counts.sum(), len(fitted.trip_ends.last_state)) == (8, 0)


@pytest.mark.parametrize("cause", ["wrong way", "silence"])
def test_nothing_is_learned_from_a_forbidden_or_guessed_road(cause):
    tags = {"oneway": "-1"} if cause == "wrong way" else {}
    ways = [way((x, 0), (x + 300, 0), **(tags if x == 900 else {})) for x in range(0, 2100, 300)]
    xy = along((50, 0), (2050, 0), step=50)
    xy = xy[np.abs(xy[:, 0] - 1050) > 200] if cause == "silence" else xy
    network = network_of(ways)
    found = to_observed_paths(
        Matcher(network).match(trips_of(log(xy, seconds=xy[:, 0] / 10))), network
    )
    assert network.roads.way[network.turn_segments[1][found.arcs] >> 1].tolist() == [2, 3, 6, 7]
    assert network.roads.way[network.state_segment[found.origin] >> 1].tolist() == [1, 5]


def test_a_habit_that_no_feature_explains_is_learned(fit):
    corners = (50, 0), (400, 0), (400, 600), (1000, 600), (1000, 1150)
    logs = [log(along(*corners), noise=3, seed=seed, trip=str(seed)) for seed in range(20)]
    fitted, _ = fit(pd.concat(logs))
    ends = logs[0][["lat", "lon"]].to_numpy()[[0, -1]]
    (route,) = procab.Model(fitted).predict_route(*ends).itertuples()
    assert route.roads == ["y0", "x2", "y3", "x5"]
    assert route.probability > 0.5


def test_a_gap_beyond_the_map_is_not_summed_out():
    away = log(along((50, 0), (2400, 0), (2400, 400), (50, 400)), trip="away")
    xy = np.concatenate([along((50, 0), (650, 0)), along((1000, 400), (1000, 1100))])
    outage = log(xy, seconds=10 * np.arange(15) + 1000 * (np.arange(15) > 6), trip="outage")
    network = network_of(TOWN)
    found = to_observed_paths(Matcher(network).match(trips_of([away, outage])), network)
    assert np.isfinite(found.gap_length).tolist() == [False, False, False, True]


def test_the_selected_paths_are_those_of_the_selected_trips():
    short = log(along((50, 0), (290, 0)), trip="short")
    entering = log(along((3000, 400), (50, 400)), trip="entering")
    xy = np.concatenate([along((50, 0), (650, 0)), along((1000, 400), (1000, 1100))])
    outage = log(xy, seconds=10 * np.arange(15) + 1000 * (np.arange(15) > 6), trip="outage")
    network = network_of(TOWN)
    matches = Matcher(network).match(trips_of([GOOD, short, entering, outage]))
    order = [matches.trips.table["trip"].tolist().index(name) for name in ("short", "outage")]
    matches = matches.take(np.array([*order, 0, 1, 2, 3]))
    hierarchy = Hierarchy(network.turns, nested_dissection_rank(network.turns))
    selected = select_legs(matches, network, hierarchy, Ledger())
    paths = to_observed_paths(selected, network)
    assert len(selected) == 4
    assert np.isfinite(paths.gap_length).sum() == 2
    expected = to_observed_paths(select_trips(matches, network, Ledger()), network)
    np.testing.assert_equal(vars(paths), vars(expected))


def test_a_model_forgives_the_wrong_way_that_its_fleet_drives(tmp_path):
    ways = [way((0, 0), (300, 0)), way((300, 0), (600, 0)), way((600, 0), (800, 0), oneway="-1")]
    ways += [way((800, 0), (1400, 0)), way((600, 0), (600, 150), (800, 150), (800, 0))]
    town = write_map(tmp_path, ways)
    model = procab.fit([log(along((50, 0), (1350, 0)), trip=str(n)) for n in range(10)], town)
    sparse = log([(50, 0), (500, 0), (950, 0), (1350, 0)], every=60)

    def ways_driven(roads):
        return [piece["way"] for piece in procab.match(sparse, roads).loc[0, "segments"]]

    assert (ways_driven(town), ways_driven(model)) == ([1, 2, 5, 4], [1, 2, 3, 4])
    ends = sparse[["lat", "lon"]].to_numpy()[[0, -1]]
    assert model.predict_route(*ends).loc[0, "ways"] == [1, 2, 5, 4]
