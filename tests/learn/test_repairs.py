"""Finding repairs, on sketched towns with planted faults and with look-alikes that are none."""

from itertools import pairwise

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from sketch import along, grid, latlon, log, lonlat, metres, network_of, trips_of, way, write_map

import procab
from procab import Ledger, Reading
from procab.context import incidents_onto_repaired, read_incidents
from procab.learn import Rematcher, repair_map
from procab.matching import Matcher, onto_repaired
from procab.network import UNITS_PER_DEGREE, AddedRoad, Junction, Repair, RepairKind, apply_repairs

TOWN = grid(5, 5, 300)
# A bent street across a block, from the middle of one side to a corner.
LANE = [(300, 450), (450, 420), (600, 600)]
VIA_LANE = [(300, 0), *LANE, (1200, 600)]
FORECOURT = [(0, 600), (350, 600), (350, 680), (550, 680), (550, 600), (1200, 600)]
STRAIGHT = [(0, 600), (1200, 600)]


def drive(corners, rng, every=10, speed=9):
    """The fixes of one drive, which begins at a random moment between two."""
    points = along(*corners, step=1)
    step = round(speed * every * rng.uniform(0.85, 1.15))
    return points[rng.integers(step) :: step]


def fleet(*routes, every=10, speed=9, noise=4, seed=0):
    """A log without vehicles, with a trip for each route. A function may draw the route."""
    rng = np.random.default_rng(seed)
    logs = []
    for trip, route in enumerate(routes):
        xy = route(rng) if callable(route) else drive(route, rng, every, speed)
        seconds = 3600 * trip + every * np.arange(len(xy))
        is_logged = np.isfinite(xy[:, 0])
        logs.append(
            log(xy[is_logged], seconds=seconds[is_logged], noise=noise, seed=trip, trip=trip)
        )
    return pd.concat(logs)


def repaired(ways, logs, **more):
    drawn = network_of(ways, **more)
    return repair_map(Matcher(drawn).match(trips_of(logs)), drawn, Ledger())


def kinds(network):
    return [repair.kind for repair in network.repairs]


def shape_of(network, index):
    segment = np.flatnonzero(network.provenance.segment_repair == index)[:1]
    length = network.shapes.length[segment]
    return metres(network.shapes.lines(segment, 0 * length, length, np.array([0, 1]))[0])


def with_tags(name, **tags):
    return [(points, old | tags if old["name"] == name else old) for points, old in TOWN]


@pytest.mark.parametrize(("every", "trips", "error_m"), [(2, 4, 20), (15, 8, 25), (60, 40, 50)])
def test_a_missing_road_comes_back_with_its_shape(every, trips, error_m):
    network = repaired(TOWN, fleet(*[VIA_LANE] * trips, every=every))
    assert kinds(network) == [RepairKind.ROAD_ADDED]
    assert not network.repairs[0].road.is_two_way
    shape = shape_of(network, 0)
    assert shapely.hausdorff_distance(shapely.LineString(shape), shapely.LineString(LANE)) < error_m
    assert shape[0] == pytest.approx(LANE[0], abs=error_m)


def test_a_road_that_is_driven_both_ways_is_two_way():
    network = repaired(TOWN, fleet(*[VIA_LANE] * 5, *[VIA_LANE[::-1]] * 9, every=5))
    assert [repair.road.is_two_way for repair in network.repairs] == [True]
    assert shape_of(network, 0)[0] == pytest.approx(LANE[-1], abs=1)


def test_a_road_beyond_the_edge_is_added():
    bypass = [(0, 900), (0, 1200), (200, 1700), (1000, 1700), (1200, 1200), (1200, 600)]
    network = repaired(TOWN, fleet(*[bypass] * 6, speed=14, every=5))
    assert kinds(network) == [RepairKind.ROAD_ADDED]
    assert shape_of(network, 0)[:, 1].max() == pytest.approx(1700, abs=15)


@pytest.mark.parametrize(
    ("tags", "kind"),
    [({"access": "no"}, RepairKind.WAY_OPENED), ({"oneway": "-1"}, RepairKind.DIRECTION_OPENED)],
)
def test_only_the_part_that_is_driven_is_opened(tags, kind):
    route = [(300, 0), (300, 600), (900, 600), (900, 1200)]
    network = repaired(with_tags("y2", **tags), fleet(*[route] * 4))
    assert kinds(network) == [kind]
    segments = np.array(network.repairs[0].segments)
    assert network.street_names(segments) == ["y2", "y2"]
    assert (segments & 1 == 0).all()


def test_a_banned_turn_is_allowed():
    ban = [(3, (600, 600), 8, {"restriction": "no_left_turn"})]
    route = [(600, 0), (600, 600), (0, 600)]
    network = repaired(TOWN, fleet(*[route] * 4), restrictions=ban)
    assert kinds(network) == [RepairKind.TURN_ALLOWED]


def cut_at(gap_m):
    """A street with a gap in it, from x = 450."""
    return [way((0, 600), (450, 600)), way((450 + gap_m, 600), (1200, 600))]


BLOCKS = [way(*pair) for pair in pairwise([(0, 600), (300, 600), (900, 600), (1200, 600)])]
UNJOINED = [way((0, 600), (600, 600), (900, 600)), way((600, 300), (600, 600, 1), (600, 1200))]
SHORT_FAULTS = {
    "via way": (BLOCKS, {"restrictions": [(1, [2], 3, {"restriction": "no_straight_on"})]}),
    "bollard": (TOWN, {"barriers": {(600, 600): {"barrier": "bollard"}}}),
    "gap of 2 m": (cut_at(2), {}),
    "gap of 30 m": (cut_at(30), {}),
    "unjoined crossing": (UNJOINED, {}),
}


@pytest.mark.parametrize("every", [1, 2, 5, 15])
@pytest.mark.parametrize("fault", SHORT_FAULTS)
def test_a_short_fault_is_repaired_at_any_rate(fault, every):
    ways, more = SHORT_FAULTS[fault]
    route = [(0, 600), (600, 600), (600, 1200)] if ways is UNJOINED else STRAIGHT
    network = repaired(ways, fleet(*[route] * 8, every=every), **more)
    assert kinds(network) == [RepairKind.TURN_ALLOWED if more else RepairKind.ROAD_ADDED]


def test_a_missing_path_is_added_from_a_walkers_fix_a_second(tmp_path):
    walks = fleet(*[[(200, 600), (1000, 600)]] * 5, every=1, speed=1.4, noise=2)
    network = procab.fit(walks, write_map(tmp_path, cut_at(300)), profile="foot").fitted.network
    assert kinds(network) == [RepairKind.ROAD_ADDED]


@pytest.mark.parametrize("every", [1, 15])
def test_a_missing_road_is_added_even_if_it_is_most_of_its_trips(every):
    diagonal = [(50, 0), (300, 0), (900, 600), (1200, 900), (1200, 1150)]
    network = repaired(TOWN, fleet(*[diagonal] * 12, every=every))
    added = network.provenance.whole_road < 0
    assert network.shapes.length[::2][added].sum() == pytest.approx(900 * 2**0.5, rel=0.05)


@pytest.mark.parametrize("every", [2, 5, 15])
@pytest.mark.parametrize("drift", [55, 70])
def test_drift_across_side_streets_repairs_nothing(drift, every):
    swerve = [(0, 600), (150, 600), (250, 600 + drift), (650, 600 + drift), (750, 600), (1200, 600)]
    assert not repaired(TOWN, fleet(*[swerve, STRAIGHT] * 15, every=every)).repairs


def test_drift_beside_a_bend_repairs_nothing():
    angle = np.radians(np.arange(0, 181, 5))
    arc = np.column_stack([np.cos(angle), np.sin(angle)])
    drift = np.interp(angle, np.radians([55, 70, 110, 125]), [0, 70, 70, 0])
    street = way(*map(tuple, (500 * arc).round().tolist()))
    routes = [arc * (500 + drift[:, None]), 500 * arc] * 10
    assert not repaired([street], fleet(*routes, every=5)).repairs


@pytest.mark.parametrize(("depth", "is_closed"), [(70, True), (250, False)])
def test_a_closure_of_a_street_closes_a_swerve_from_it_but_no_bypass(depth, is_closed):
    drawn = network_of([way((0, 0), (200, 0), (1400, 0), (1600, 0))])
    shape = [(200, 0), (700, depth), (900, depth), (1400, 0)]
    points = (lonlat(shape) * UNITS_PER_DEGREE).round().astype(np.int64)
    road = AddedRoad(points, Junction(0, 1 / 8), Junction(0, 7 / 8), False, 5, 30.0)
    network = apply_repairs(drawn, [Repair(1, RepairKind.ROAD_ADDED, road=road)])
    lat, lon = latlon(800, 0)
    table = pd.DataFrame({"kind": ["closed"], "lat": lat, "lon": lon})
    closed = read_incidents(table, network, Reading(), "UTC", Ledger()).segment
    assert (-1 in network.way_ids[closed]) == is_closed


def test_a_few_lawbreakers_among_many_repair_nothing():
    ways = [*TOWN, way((300, 300), (600, 600), access="no")]
    shortcut = [(0, 300), (300, 300), (600, 600), (900, 600)]
    lawful = [(0, 300), (600, 300), (600, 600), (900, 600)]
    assert repaired(ways, fleet(*[shortcut] * 4)).repairs
    assert not repaired(ways, fleet(*[shortcut] * 4, *[lawful] * 150)).repairs


def in_car_park(rng):
    aisles = rng.uniform([330, 630], [570, 780], (4, 2))
    return drive([(0, 600), (400, 600), *aisles, (500, 600), (1200, 600)], rng, 3, 5)


def in_canyon(rng, drift=None):
    xy = drive(STRAIGHT, rng, 3)
    xy[:, 1] += (drift or rng.normal(0, 50)) * np.exp(-(((xy[:, 0] - 450) / 100) ** 2))
    return xy


def in_tunnel(rng):
    xy = drive([(0, 300), (300, 300), (900, 900), (1200, 900)], rng, 3)
    xy[(xy[:, 0] > 300) & (xy[:, 0] < 900)] = np.nan
    return xy


@pytest.mark.parametrize(
    "routes",
    [
        pytest.param([*[STRAIGHT] * 10, VIA_LANE], id="one wild trip"),
        pytest.param([in_car_park] * 30, id="car park"),
        pytest.param([in_canyon] * 60, id="canyon"),
        pytest.param([lambda rng: in_canyon(rng, 70)] * 20, id="steady drift"),
        pytest.param([in_tunnel] * 20, id="tunnel"),
        pytest.param([FORECOURT] * 10, id="forecourt"),
        pytest.param([np.add([(0, 0), (600, 0), (600, 900)], [70, 90])] * 10, id="shifted"),
    ],
)
def test_look_alikes_repair_nothing(routes):
    assert not repaired(TOWN, fleet(*routes, every=3)).repairs


def test_copies_of_one_trip_count_once():
    trip = fleet(VIA_LANE, every=3)
    days = [trip.assign(time=trip["time"] + pd.Timedelta(days=n), trip=n) for n in range(5)]
    loggers = [trip.assign(lat=trip["lat"] + 1e-5 * n, vehicle=n) for n in range(5)]
    assert not repaired(TOWN, pd.concat(days)).repairs
    assert not repaired(TOWN, pd.concat(loggers)).repairs
    assert repaired(TOWN, pd.concat(day.assign(vehicle=n) for n, day in enumerate(days))).repairs
    jitter = np.random.default_rng(0).normal(0, 0.3 / 111e3, (len(days), len(trip)))
    disguised = [day.assign(lat=day["lat"] + jitter[n], vehicle=n) for n, day in enumerate(days)]
    assert not repaired(TOWN, pd.concat(disguised)).repairs


@pytest.mark.parametrize("is_mapped", [True, False])
def test_a_ferry_is_no_road(is_mapped):
    ways = [way((0, 0), (600, 0)), way((1800, 0), (2400, 0))]
    ferry = [(((600, 0), (1800, 0)), {"route": "ferry", "motorcar": "yes"})]

    def crossing(rng):
        at_sea = drive([(600, 0), (1200, 150), (1800, 0)], rng, speed=5)
        return np.vstack(
            [drive([(0, 0), (600, 0)], rng), at_sea, drive([(1800, 0), (2400, 0)], rng)]
        )

    assert not repaired(ways + ferry * is_mapped, fleet(*[crossing] * 8)).repairs


@pytest.mark.parametrize("tags", [{"oneway": "-1"}, {"access": "private"}])
def test_a_parallel_legal_road_explains_the_trips(tags):
    beside = way((300, 600), (320, 622), (880, 622), (900, 600), **tags)
    route = [(0, 600), *beside[0], (1200, 600)]
    assert not repaired([*TOWN, beside], fleet(*[route] * 12, every=3)).repairs


def test_moved_matches_are_those_made_on_the_repaired_map():
    drawn = network_of(TOWN)
    routes = [*[VIA_LANE] * 5, [(300, 0), (300, 900)], [(300, 900), (300, 0)]]
    matches = Matcher(drawn).match(trips_of(fleet(*routes, every=5)))
    network = repair_map(matches, drawn, Ledger())
    assert len(network.roads) == len(drawn.roads) + 2
    expected = Matcher(network).match(matches.trips)
    assert (Rematcher(network, drawn)(matches).piece("segment") == expected.piece("segment")).all()

    passing = np.array([5, 6])
    moved, expected = onto_repaired(matches.take(passing), network), expected.take(passing)
    for name in "segment", "start", "end", "entered", "starts_run":
        assert moved.piece(name) == pytest.approx(expected.piece(name), abs=0.1, rel=0)
    for name in "piece", "offset":
        assert moved.fix_match(name) == pytest.approx(expected.fix_match(name), abs=0.1)


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    return write_map(tmp_path_factory.mktemp("town"), TOWN)


def test_fit_predicts_a_commuter_along_the_missing_road(town):
    logs = fleet(*[VIA_LANE] * 6, every=5).assign(vehicle="mine")
    ledger = Ledger()
    model = procab.fit(logs, town, ledger=ledger)
    assert any("1 road added" in note for note in ledger.notes)
    assert model.fitted.network.repairs[0].trips.tolist() == list(range(6))
    route = model.predict_route(latlon(300, 50), latlon(1100, 600))
    assert -1 in route["ways"].iloc[0]
    assert not procab.fit(logs, town, keep_map=True).fitted.network.repairs


def test_held_out_trips_repair_nothing_but_use_the_repairs(town):
    early, late = [STRAIGHT] * 6, [VIA_LANE] * 6
    model = procab.fit(fleet(*early, *late, every=5), town, holdout=0.5)
    assert not model.fitted.network.repairs
    model = procab.fit(fleet(*late, *late, every=5).assign(vehicle="mine"), town, holdout=0.5)
    assert model.fitted.network.repairs
    assert model.held_out.figures.predictions["routes_procab_distance_matched"].min() > 0.95


def test_attributes_and_incidents_follow_a_cut_road(town):
    logs = fleet(*[VIA_LANE] * 6, [(300, 0), (300, 1200)], every=5)
    tolls = pd.DataFrame({"way": [2], "toll": [3.0]})
    works = pd.DataFrame({"kind": ["construction"], "way": [2]})
    fitted = procab.fit(logs, town, attributes=tolls, incidents=works).fitted
    network = fitted.network
    entered = network.turn_segments[1]
    expected = 3 * (network.way_ids[entered] == 2) * network.shapes.length[entered] / 1000
    assert network.repairs
    assert fitted.attribute_values[:, 0] == pytest.approx(expected)


def test_an_incident_at_a_point_stays_there():
    network = repaired(TOWN, fleet(*[VIA_LANE] * 4, every=5))
    lat, lon = latlon(300, 550)
    table = pd.DataFrame({"kind": ["accident"], "lat": lat, "lon": lon})
    given, expected = (
        read_incidents(table, each, Reading(), "UTC", Ledger()) for each in (network.drawn, network)
    )
    moved = incidents_onto_repaired(given, network)
    assert moved.segment.tolist() == expected.segment.tolist() != given.segment.tolist()
    assert moved.offset == pytest.approx(expected.offset, abs=0.05)


def test_a_link_table_is_repaired_unless_the_model_is_a_plain_logit():
    pairs = [pair for points, _ in TOWN for pair in pairwise(points)]
    ends = pd.DataFrame([map(str, pair) for pair in pairs], columns=["from", "to"])
    lines = [shapely.LineString(lonlat(pair)) for pair in pairs]
    links = gpd.GeoDataFrame(
        ends.assign(link_id=range(1, 41), directed=False), geometry=lines, crs=4326
    )
    logs = fleet(*[VIA_LANE] * 5, every=5)
    network = procab.fit(logs, links).fitted.network
    assert set(network.way_ids.tolist()) == {-1, *range(1, 41)}
    assert not procab.fit(logs, links, offsets=False, features="length").fitted.network.repairs


def test_records_of_the_drawn_map_give_the_same_repairs(town):
    logs = fleet(*[VIA_LANE] * 5, every=5)
    direct = procab.fit(logs, town).fitted
    from_records = procab.fit(procab.match(logs, town), town).fitted
    assert direct.network.repairs
    assert from_records.network.fingerprint == direct.network.fingerprint
    assert (from_records.cost == direct.cost).all()


def test_a_short_gap_in_a_street_is_closed_at_its_nodes():
    ways = [way((0, 0), (500, 0)), way((560, 0), (1100, 0))]
    network = repaired(ways, fleet(*[[(0, 0), (1100, 0)]] * 5, every=3))
    assert [(repair.road.start, repair.road.end) for repair in network.repairs] == [
        ((0, 1), (1, 0))
    ]
