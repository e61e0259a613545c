"""Routes name their repairs, `legal` keeps to the drawn map, and a closure wins over a repair."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import shapely
from repaired_town import (
    FLEET,
    FLEET_ROUTES,
    WAY_ID,
    WAYS,
    added_road,
    as_table,
    drawn_map,
    drives,
    fit_with,
    fleet_logs,
    fleet_repairs,
)
from scipy.sparse import csr_array
from sketch import latlon, metres, way

from procab.core.paths import Walks
from procab.model import ContextEffects, ContextKey, CostCache, SparseRows, with_fewer_repairs
from procab.network import Correspondence

DRAWN = drawn_map()
KINDS = ["closed way opened", "direction opened", "turn allowed", "road added"]


@pytest.fixture(scope="module")
def town():
    return fit_with(DRAWN, fleet_repairs(DRAWN), fleet_logs())


@pytest.fixture(scope="module")
def town_file(town, tmp_path_factory):
    town.save(path := tmp_path_factory.mktemp("repaired") / "town.procab")
    return path


def queries_of(pairs):
    rows = [(*latlon(*origin), *latlon(*destination)) for origin, destination in pairs]
    return pd.DataFrame(rows, columns=["from_lat", "from_lon", "to_lat", "to_lon"])


FLEET_QUERIES = queries_of((corners[0], corners[-1]) for corners in FLEET_ROUTES)


def offences(geometry):
    """Judge a line by the tags and the restriction of the sketch, without the network."""
    points = shapely.remove_repeated_points(shapely.LineString(metres(geometry).round())).coords
    steps = list(itertools.pairwise(points))
    found = set()
    for start, end in steps:
        step = shapely.LineString([start, end])
        on = [tags for line, tags in WAYS if shapely.LineString(line).covers(step)]
        if not on:
            found.add("road added")
        elif on[0].get("access") == "no":
            found.add("closed way opened")
        elif on[0].get("oneway") and end[1] > start[1]:
            found.add("direction opened")
    for (before, at), (_, after) in itertools.pairwise(steps):
        if at == (1600, 400) and before[0] < 1600 and after[1] > 400:
            found.add("turn allowed")
    return found


def test_the_list_of_repairs(town):
    repairs = town.repairs().set_index("kind").loc[KINDS]
    assert repairs["name"].tolist() == ["Bus Gate", "x3", "y1 to x4", "y1 to y2"]
    assert repairs["ways"].tolist() == [[5], [8], [2, 9], [-1]]
    assert repairs[["trips", "vehicles"]].to_numpy().tolist() == [[10, 5]] * 4
    assert [metres(line).round().tolist() for line in repairs.geometry] == [
        [[400, 0], [400, 400]],
        [[1200, 0], [1200, 400]],
        [[1575, 400], [1600, 400], [1600, 425]],
        [[600, 400], [600, 800]],
    ]
    for url, place in zip(repairs["url"], [(400, 200), (1200, 200), (1600, 400)], strict=False):
        assert url.startswith("https://www.openstreetmap.org/?mlat=")
        assert list(map(float, url.split("/")[-2:])) == pytest.approx(latlon(*place), abs=1e-6)


@pytest.mark.parametrize("suffix", ["csv", "geojson", "geojsonl", "gpkg", "parquet", "gpx"])
def test_the_command_writes_and_replaces_each_format(run, town_file, model_file, tmp_path, suffix):
    path = tmp_path / f"repairs.{suffix}"
    run("repairs", town_file, "-o", path)
    size = path.stat().st_size
    assert "has no repairs" in run("repairs", model_file, "-o", path).stderr
    run("repairs", town_file, "-o", path)
    assert path.stat().st_size == size > 0


def test_the_terminal_shows_repairs(run, town_file, tmp_path):
    table = run("repairs", town_file, "--format", "table", "--plot", tmp_path / "p.svg").stdout
    assert "Gate" in table
    assert "4 repairs to the map" in (tmp_path / "p.svg").read_text(encoding="utf-8")
    query = FLEET_QUERIES.head(1).to_csv(index=False)
    route = run("predict-route", town_file, "-", "--format", "table", stdin=query).stdout
    assert "(closed way opened: Bus Gate)" in " ".join(route.split())


def test_routes_name_their_repairs_and_legal_ones_have_none(town):
    best = town.predict_routes(FLEET_QUERIES)
    assert [repair["kind"] for repairs in best["repairs"] for repair in repairs] == KINDS
    # Some of these points lie on the repairs.
    points = [(100, 0), (400, 200), (600, 600), (1200, 200), (1300, 400), (1600, 700), (900, 800)]
    queries = queries_of(itertools.permutations(points, 2))
    routes = town.predict_routes(queries, alternatives=3)
    for line, repairs in zip(routes.geometry, routes["repairs"], strict=True):
        assert {repair["kind"] for repair in repairs} == offences(line)
    legal = town.predict_routes(queries, alternatives=3, legal=True)
    assert legal["error"].isna().all()
    assert not any(map(offences, legal.geometry))
    assert not any(legal["repairs"])


def with_random_effect(fitted):
    """Give one vehicle a weight for each feature, and an offset for each state."""
    rng = np.random.default_rng(0)
    columns = fitted.feature_columns()
    matrices = (
        np.column_stack([columns[feature] for feature in fitted.features]),
        rng.random((1, len(fitted.features))),
        rng.random((1, fitted.network.turns.size)),
    )
    sparse = (SparseRows.from_csr(csr_array(matrix)) for matrix in matrices)
    return replace(fitted, effects=ContextEffects({}, ("vehicle",), (FLEET[0],), *sparse))


@pytest.mark.parametrize("key", [ContextKey(), ContextKey(levels=(0,))])
def test_legal_probabilities_are_the_models_given_that_no_repair_is_used(town, key):
    fitted = with_random_effect(town.fitted)
    walks = CostCache(fitted).costs_for(key).walks
    network = fitted.network
    is_repair = network.provenance.segment_repair[network.turn_segments[1]] >= 0
    is_repair |= network.provenance.turn_repair >= 0
    closed = Walks(walks.hierarchy, np.where(is_repair, np.inf, walks.cost))
    # A walk runs from the end of one state to the end of another, so these must not be cut.
    is_whole = (network.provenance.span[network.state_segment >> 1] == [0, 1]).all(axis=1)
    states = np.flatnonzero(is_whole & (network.provenance.drawn_state >= 0))
    drawn_states = Correspondence(network, network.drawn).states[states]
    legal = CostCache(with_fewer_repairs(fitted)).costs_for(key).walks
    found = legal.log_table(drawn_states, drawn_states)
    assert found == pytest.approx(closed.log_table(states, states))
    assert np.abs(found - walks.log_table(states, states)).max() > 1


def test_a_habit_through_a_repair_is_not_patched_into_a_legal_route():
    corners = [(0, 700), (0, 400), (200, 400), (200, 0), (700, 0)]
    model = fit_with(DRAWN, [added_road(DRAWN, *corners[2:4])], drives(corners, FLEET[:1] * 6))
    ends = latlon(*corners[0]), latlon(*corners[-1])
    assert model.predict_route(*ends).loc[0, "roads"] == ["x0", "y1", "y0"]
    assert model.predict_route(*ends, legal=True).loc[0, "roads"] == ["x0", "y0"]


def test_flows_and_trips_under_way_keep_to_the_map(run, town_file, tmp_path):
    def offences_of(*arguments, stdin):
        features = run(*arguments, stdin=stdin).features
        return set().union(*(offences(shapely.geometry.shape(f["geometry"])) for f in features))

    demand = FLEET_QUERIES.to_csv(index=False)
    under_way = as_table(drives([(0, 0), (350, 0)], FLEET[:1])).to_csv(index=False)
    for command, table in (
        (["flows"], demand),
        (["predict-route"], demand),
        (["predict-turn"], under_way),
        (["predict-route", "--partial"], under_way),
    ):
        assert "closed way opened" in offences_of(*command, town_file, "-", stdin=table)
        assert not offences_of(*command, town_file, "-", "--legal", stdin=table)
    assert "Bus Gate" in run("follow", town_file, stdin=under_way).stdout
    assert "Bus Gate" not in run("follow", town_file, "--legal", stdin=under_way).stdout
    usual, legal = (
        run("predict-destination", town_file, "-", *flag, stdin=under_way).features[0]["properties"]
        for flag in ([], ["--legal"])
    )
    assert legal["eta_s"] > usual["eta_s"]


@pytest.mark.parametrize("legal", [False, True])
def test_a_closure_wins(town, legal):
    def ways(row, *incidents, **closure):
        model = town.with_incidents(*incidents, **closure)
        return model.predict_routes(FLEET_QUERIES.iloc[[row]], legal=legal)["ways"].iloc[0]

    lat, lon = latlon(600, 600)
    on_link = pd.DataFrame({"kind": ["road closure"], "lat": lat, "lon": lon})
    assert WAY_ID["Bus Gate"] not in ways(0, close=WAY_ID["Bus Gate"])
    assert WAY_ID["x3"] not in ways(1, close=WAY_ID["x3"])
    assert -1 not in ways(3, close=-1) + ways(3, on_link)
    cut_road = town.with_incidents(close=WAY_ID["y2"])
    flows = cut_road.flows(queries_of([((0, 700), (1600, 700))]), legal=legal)
    on_y2 = flows[flows["way"] == WAY_ID["y2"]]
    assert on_y2["before"].sum() > 0 == on_y2["trips"].sum()


def test_a_way_round_names_its_repairs_and_a_legal_trip_meets_no_hazard_on_one(town):
    lat, lon = latlon(600, 600)
    model = town.with_incidents(pd.DataFrame({"kind": ["accident"], "lat": lat, "lon": lon}))
    under_way = as_table(drives([(100, 400), (350, 400)], FLEET[:1]))
    (hazard,) = model.predict_turn(under_way).loc[0, "hazards"]
    assert (hazard["way"], hazard["way_round"]["repairs"]) == (-1, [])
    assert model.predict_turn(under_way, legal=True).loc[0, "hazards"] == []


def test_an_added_road_is_closed_with_the_road_that_it_duplicates():
    timed = way((800, 0), (800, 400), (800, 800), name="x2", access__conditional="no @ 07:00-09:00")
    drawn = drawn_map([timed if tags["name"] == "x2" else (line, tags) for line, tags in WAYS])
    beside = [(760, 0), (760, 400)]
    logs = drives([(500, 0), *beside, (500, 400)], FLEET)
    model = fit_with(drawn, [added_road(drawn, *beside)], logs)

    def ways(model, **query):
        return set(model.predict_route(latlon(500, 0), latlon(500, 400), **query).loc[0, "ways"])

    def closed_at(x, y):
        lat, lon = latlon(x, y)
        return model.with_incidents(pd.DataFrame({"kind": ["closed"], "lat": lat, "lon": lon}))

    both = {-1, WAY_ID["x2"]}
    assert ways(model) & both == ways(closed_at(800, 600)) & both == {-1}
    assert ways(model.with_incidents(close=-1)) & both == {WAY_ID["x2"]}
    assert not ways(model, time="2024-05-06 08:00") & both
    for closed in (
        model.with_incidents(close=WAY_ID["x2"]),
        closed_at(800, 200),
        closed_at(760, 200),
    ):
        assert not ways(closed) & both
        assert not ways(closed, legal=True) & both


def test_the_shortest_and_the_fastest_route_do_not_know_the_repairs(town):
    logs = as_table(fleet_logs(FLEET[:1]))
    logs["time"] += pd.Timedelta(days=1)
    trips = town.evaluate(logs).predictions
    assert (trips["routes_procab_match_90"] == 1).all()
    assert not trips[["routes_shortest_match_90", "routes_fastest_match_90"]].any(axis=None)
