"""Turn tables, categories, and networks without coordinates."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from link_paths import link_grid, random_paths
from scipy.optimize import minimize
from scipy.sparse.csgraph import dijkstra
from sketch import lonlat
from turn_grid import LINKS, NAMES, TURNS, as_lists, dense_cost, draw_paths, sums

import procab
from procab.model import road_feature_matrix
from procab.network import (
    UNITS_PER_DEGREE,
    AddedRoad,
    Junction,
    Repair,
    RepairKind,
    apply_repairs,
    read_network,
)

PATHS = draw_paths(240)
PLAIN_LINKS = LINKS[["id", "from", "to", "minutes"]].assign(directed=1)
SURFACES = np.where(LINKS["id"] % 4 == 0, "gravel", "asphalt")


def logit(tables, features=NAMES, paths=PATHS, **options):
    return procab.fit(paths, tables, features=features, offsets=False, **options)


def turns_of(network):
    left, entered = (network.way_ids[segments].tolist() for segments in network.turn_segments)
    return set(zip(left, entered, strict=True))


def listed(turns):
    return set(zip(turns["from_link"], turns["to_link"], strict=True))


@pytest.fixture(scope="module")
def model():
    return logit(TURNS)


def test_a_turn_table_alone_gives_the_maximum_of_the_dense_likelihood(model):
    paths = as_lists(PATHS)
    taken = np.concatenate([[links[:-1], links[1:]] for links in paths], axis=1)
    ends = np.array([links[[0, -1]] for links in paths]).T

    def loss(weights):
        cost = dense_cost(weights)
        return cost[*taken].sum() + np.log(sums(cost)[*ends]).sum()

    best = minimize(loss, [1, 1, 3], bounds=[(0.7, 3), (0, 3), (1, 9)], tol=1e-12)
    assert model.weights == pytest.approx(dict(zip(NAMES, best.x, strict=True)), abs=1e-3)
    assert model.explain()["logit"]["log_likelihood"] == pytest.approx(-best.fun)


def test_an_update_by_further_paths_gives_the_logit_of_all(model):
    is_early = PATHS["trip"].isin(PATHS["trip"].unique()[:100])
    updated = procab.update(logit(TURNS, paths=PATHS[is_early]), PATHS[~is_early])
    assert updated.weights == pytest.approx(model.weights)


def test_the_same_network_in_other_forms_gives_the_same_weights(model, tmp_path):
    left_turns = TURNS.loc[TURNS["left_turn"] == 1, ["from_link", "to_link", "left_turn"]]
    PLAIN_LINKS.rename(columns={"id": "link_id"}).to_csv(tmp_path / "link.csv", index=False)
    movements = TURNS.rename(columns={"from_link": "ib_link_id", "to_link": "ob_link_id"})
    movements.to_csv(tmp_path / "movement.csv", index=False)
    for tables in (
        TURNS.sample(frac=1, random_state=0),
        [TURNS.drop(columns="minutes"), PLAIN_LINKS],
        # Here the U-turn is the built-in feature.
        [PLAIN_LINKS, left_turns.assign(banned="no")],
        tmp_path,
    ):
        assert list(logit(tables).weights.values()) == pytest.approx(
            list(model.weights.values()), abs=1e-3
        )


def test_which_turns_exist():
    some = TURNS[TURNS["from_link"] < 3].iloc[1:]
    missing = listed(TURNS.iloc[:1])
    assert turns_of(read_network(TURNS.iloc[1:])) == listed(TURNS) - missing
    assert turns_of(read_network([PLAIN_LINKS, some])) == listed(TURNS) - missing
    assert turns_of(read_network([PLAIN_LINKS, some.assign(banned=0)])) == listed(TURNS)
    banned = some.assign(allowed="No")
    assert turns_of(read_network([PLAIN_LINKS, banned])) == listed(TURNS) - listed(some)


def test_a_path_by_a_missing_turn_is_reported():
    first, second = as_lists(PATHS)[0][:2]
    turns = TURNS[(TURNS["from_link"] != first) | (TURNS["to_link"] != second)]
    with pytest.warns(procab.DroppedDataWarning, match=f"no turn leads from link {first} to"):
        logit(turns)
    with pytest.warns(procab.DroppedDataWarning, match=f"{first} to {second}, which the map bans"):
        logit([PLAIN_LINKS, turns])


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        (pd.concat([TURNS, TURNS.iloc[:1].assign(minutes=9)]), "repeats an earlier turn"),
        (TURNS.assign(to_link=TURNS["to_link"].shift()), "row 1.*every turn needs one"),
        (TURNS.assign(banned="perhaps"), "'perhaps' in column 'banned'"),
        (TURNS.iloc[:0], "has no turns"),
        ([TURNS, TURNS], "one link table and one turn table"),
        ([TURNS, "city.osm.pbf"], "goes with a link table"),
        ([PLAIN_LINKS, TURNS.assign(to_link=TURNS["from_link"]).iloc[:1]], "No turn of"),
        (PLAIN_LINKS.assign(length_m=-1), "is not a length"),
    ],
)
def test_bad_tables_are_refused(tables, message):
    with pytest.raises(procab.ProcabError, match=message):
        read_network(tables)


def test_a_turn_table_goes_with_two_way_links_that_have_lines():
    turns = pd.DataFrame({"from_link": ["00e"], "to_link": ["10n"], "fee": [2], "banned": [0]})
    network = read_network([link_grid(), turns])
    fee = road_feature_matrix(network, ["fee"]).values[:, 0]
    left, entered = (network.way_ids[segments][fee > 0] for segments in network.turn_segments)
    assert (left.tolist(), entered.tolist(), fee.sum()) == (["00e"], ["10n"], 2)


def test_categories_are_dummies_whose_commonest_level_is_the_reference():
    untidy = pd.Series(SURFACES).mask(LINKS["id"] == 4, " Gravel")
    links = PLAIN_LINKS.assign(surface=untidy, gravel=1 * (SURFACES == "gravel"))
    by_text = logit(links, "minutes,surface,u-turn,link-constant")
    by_number = logit(links, "minutes,gravel,u-turn,link-constant").weights
    by_number["link surface=gravel"] = by_number.pop("link gravel")
    assert by_text.weights == pytest.approx(by_number, abs=1e-3)
    assert "as the reference" in by_text.explain()["logit"]["collinearity"]["link surface=asphalt"]


def test_one_category_of_turns_can_be_named_and_is_saved(model, tmp_path):
    kind = np.select([TURNS["left_turn"] == 1, TURNS["u_turn"] == 1], ["left", "back"], "other")
    turns = TURNS[["from_link", "to_link", "minutes"]].assign(kind=kind)
    logit(turns, "minutes,kind=left,kind=back").save(tmp_path / "model")
    loaded = procab.load(tmp_path / "model")
    assert list(loaded.weights.values()) == pytest.approx(list(model.weights.values()), abs=1e-3)
    assert [turn["kind"] for turn in loaded.explain()["turns"]] == list(loaded.weights)


def test_text_attributes_count_by_the_kilometre():
    links = link_grid()
    is_gravel = links.index % 3 == 0
    options = {"features": "length,turns", "paths": random_paths(60)}
    text = pd.DataFrame({"way": links["id"][is_gravel], "surface": "gravel"})
    by_text = logit(links, attributes=text, **options).weights
    by_number = logit(links, attributes=text.assign(surface=1), **options).weights
    assert by_text["km x surface=gravel"] == by_number["km x surface"]


def test_columns_whose_names_differ_only_in_their_units_are_told_apart():
    network = read_network(TURNS.assign(**{"toll (car)": 1, "toll (van)": 2}))
    assert road_feature_matrix(network, ["toll (van)"]).labels == ["toll (van)"]


def test_a_link_that_a_repair_cuts_counts_once():
    turns = pd.DataFrame({"from_link": ["00e"], "to_link": ["00e"], "fee": [1], "banned": [0]})
    drawn = read_network([link_grid().assign(surface="tar"), turns])
    shape = (np.array(lonlat([(150, 0), (150, 250)])) * UNITS_PER_DEGREE).round().astype(int)
    ends = (Junction(drawn.way_ids[::2].tolist().index(link), 0.5) for link in ("00e", "01e"))
    road = AddedRoad(shape, *ends, is_two_way=True, road_class=6, speed_kmh=30.0)
    network = apply_repairs(drawn, [Repair(1, RepairKind.ROAD_ADDED, road=road)])
    values = road_feature_matrix(network, ["surface", "link-constant", "fee"]).values[:, :3]
    left, entered = network.turn_segments
    is_on_link = (network.way_ids[left] == "00e") & (network.way_ids[entered] == "00e")
    assert values[is_on_link & (left != entered ^ 1)].tolist() == [[0, 0, 0]] * 2
    assert (values[is_on_link & (left == entered ^ 1)] == 1).all()


def test_free_text_is_no_feature():
    links = PLAIN_LINKS.assign(remark=[f"link {link}" for link in LINKS["id"]])
    with pytest.raises(procab.ArgumentError, match="up to 30 categories, are 'minutes'"):
        logit(links, "remark")


@pytest.mark.parametrize(("column", "metres"), [("length_km", 1000), ("Length (mi)", 1609.344)])
def test_lengths_come_from_a_column_with_a_unit(column, metres):
    links = PLAIN_LINKS.rename(columns={"minutes": column})
    scores = logit(links, "length,u-turn").score(PATHS[PATHS["trip"] == 0])
    expected = metres * LINKS["minutes"][as_lists(PATHS)[0]].sum()
    assert scores.loc[0, "length_m"] == pytest.approx(expected, abs=0.1)
    assert scores.geometry.isna().all()


def test_no_length_is_made_up(model):
    scores = model.score(PATHS[PATHS["trip"] < 9])
    assert scores[["length_m", "expected_m", "extra_m", "geometry"]].isna().all(axis=None)
    assert scores["error"].isna().all()
    assert model.explain()["unit"] == "links"
    with pytest.raises(procab.ArgumentError, match="no lengths in a known unit"):
        logit(TURNS, "length")
    without_unit = PLAIN_LINKS.rename(columns={"minutes": "length"})
    assert list(logit(without_unit, "length,u-turn").weights) == ["link length", "u-turn"]


def test_the_default_model_is_fitted_and_evaluated_on_unseen_paths():
    model = procab.fit(PATHS, TURNS)
    unseen = draw_paths(30, seed=1).assign(trip=lambda rows: rows["trip"] + 1000)
    figures = model.evaluate(pd.concat([PATHS, unseen]))
    assert list(figures) == ["trips", "turns", "routes", "travel_times"]
    assert figures["trips"]["held_out"] == 30
    assert figures.predictions["driven_ways"].tolist() == list(map(list, as_lists(unseen)))
    assert figures.predictions.geometry.isna().all()


def test_the_commands_list_links_in_the_place_of_lines(model, run, tmp_path):
    model.save(tmp_path / "model")
    query = "predict-route", tmp_path / "model", "--from", "link:0", "--to", "link:47"
    route = json.loads(run(*query).stdout)
    ways = route["properties"]["ways"]
    cost = dense_cost(list(model.weights.values()))
    assert route["geometry"] is route["properties"]["length_m"] is None
    assert cost[ways[:-1], ways[1:]].sum() == pytest.approx(dijkstra(cost)[0, 47])
    table = run(*query, "--format", "table").stdout
    assert ", ".join(map(str, ways)) in table
    assert "nan" not in table


def test_a_logit_without_an_output_prints_its_coefficients(model, run, tmp_path):
    PATHS.to_csv(tmp_path / "paths.csv", index=False)
    TURNS.to_csv(tmp_path / "turns.csv.gz", index=False)
    words = "fit", tmp_path / "paths.csv", "--map", tmp_path / "turns.csv.gz", "--no-offsets"
    printed = json.loads(run(*words, "--features", ",".join(NAMES)).stdout)
    assert printed["logit"]["coefficients"] == model.explain()["logit"]["coefficients"]


def test_reranking_learns_what_costs_cannot():
    # Two routes cross at one link, and no trip changes from one to the other there.
    routes = [["o", "a", "x", "b", "d"], ["o", "p", "x", "q", "d"]]
    steps = {step for route in routes for step in itertools.pairwise(route)}
    turns = pd.DataFrame(sorted(steps), columns=["from_link", "to_link"])
    paths = pd.DataFrame({"trip": range(600), "link": routes * 300}).explode("link")
    route = procab.fit(paths, turns).predict_route("link:o", "link:d").iloc[0]
    assert route.ways in routes
    assert route.probability > 0.35  # By any costs it is a quarter.


def test_what_needs_coordinates_is_refused(model, tmp_path):
    log = pd.DataFrame({"lat": [0, 0.01], "lon": [0, 0.01], "time": [0, 60]})
    for call in (
        lambda: procab.fit(log, TURNS),
        lambda: procab.match(PATHS, TURNS),
        lambda: model.score(log),
        lambda: model.predict_route((0, 0), (0.01, 0.01)),
        lambda: model.predict_destination(PATHS),
        lambda: model.predict_turn(PATHS),
        lambda: model.tracker(),
        lambda: model.evaluate(draw_paths(6, seed=2), tasks="destinations"),
        lambda: model.with_incidents(log.assign(kind="accident").drop(columns="time")),
        lambda: model.report(tmp_path / "report.html"),
        lambda: procab.plot(model.score(PATHS[PATHS["trip"] == 0]), model, tmp_path / "plot.png"),
    ):
        with pytest.raises(procab.InputError, match="no coordinates"):
            call()


def test_text_that_only_labels_an_attribute_leaves_it_its_weight():
    links = link_grid()
    tolls = pd.DataFrame({"way": links["id"][:8], "toll": [1, 2] * 4, "operator": ["A", "B"] * 4})
    options = {"features": "length,turns", "paths": random_paths(40)}
    with pytest.warns(procab.DroppedDataWarning, match="only labels the values of 'toll'"):
        labelled = logit(links, attributes=tolls, **options)
    assert labelled.weights == logit(links, attributes=tolls[["way", "toll"]], **options).weights


def test_a_row_of_units_is_no_turn():
    turns = pd.DataFrame({"from_link": ["-", "1"], "to_link": ["-", "2"], "delay": ["s", "5"]})
    with pytest.raises(procab.InputError, match="is no id"):
        read_network(turns, "car")
