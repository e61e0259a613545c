"""Fits that count some trips and keep a sample of the others, and updates of them."""

import weakref
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sketch import along, grid, log, way, write_map

import procab
from procab import Ledger
from procab.cli.views import format_explanation
from procab.core.maxent import PathCounts, PathLikelihood
from procab.learn import Fading, read_history
from procab.learn.repairs import numbered_in_order
from procab.learn.streaming import storage
from procab.learn.streaming.sampling import HASH_COLUMNS, choose_sample
from procab.learn.training_set import TrainingSet
from procab.matching import TripSource
from procab.model import lock_private, private_path
from procab.model.sharing import shared_model

DAY_S = 86_400
NORTH = [(0, 0), (0, 400), (800, 400)]
SOUTH = [(0, 0), (800, 0), (800, 400)]


@pytest.fixture(scope="module")
def halves(sample):
    """The town's earlier and later trips, each with a label."""
    fixes = procab.segment(sample / "train.csv").query("dropped == ''")
    fixes = fixes[["vehicle", "trip", "time", "lat", "lon"]]
    start = fixes.groupby(["vehicle", "trip"])["time"].transform("min")
    is_early = start < start.quantile(0.75)
    return fixes[is_early], fixes[~is_early]


@pytest.fixture(scope="module")
def town(sample):
    return sample / "map.osm.pbf"


@pytest.fixture(scope="module")
def whole(halves, town):
    return procab.fit(pd.concat(halves), town)


@pytest.fixture(scope="module")
def counted(halves, town):
    return procab.fit(pd.concat(halves), town, sample_fixes=1500)


@pytest.fixture(scope="module")
def early(halves, town):
    return procab.fit(halves[0], town, sample_fixes=1500)


@pytest.fixture(scope="module")
def updated(early, halves):
    return procab.update(early, halves[1])


def drives(corners, count, day, every=6, step=60):
    """Drives of as many vehicles, a minute apart, on a day counted from the sketches' own."""
    logs = []
    for number in range(count):
        drive = log(along(*corners, step=step), every=every, noise=2, seed=1000 * day + number)
        shift = pd.Timedelta(days=day, minutes=number)
        logs.append(drive.assign(time=drive["time"] + shift, vehicle=f"v{number}", trip=day))
    return pd.concat(logs)


def log_likelihood(model, of):
    """The log-likelihood of the trips of one model under another's costs."""
    likelihood = PathLikelihood(of.fitted.walks.hierarchy, of.fitted.training.paths)
    return likelihood.log_likelihood(model.fitted.cost)


def test_weighted_counts_give_the_likelihood_of_repeated_paths(whole):
    fitted = whole.fitted
    hierarchy = fitted.walks.hierarchy
    paths = fitted.training.paths
    times = np.arange(fitted.training.trips) % 3
    repeated = paths.take(np.arange(len(paths)).repeat(times[paths.trip]))
    parts = [paths.take(rows) for rows in np.array_split(np.arange(len(paths)), 3)]
    counts = [PathCounts.of(hierarchy.graph, part, None, 1.0 * times) for part in parts]
    value, gradient = PathLikelihood(hierarchy, PathCounts.sum(counts), barrier=0)(fitted.cost)
    log_sums = fitted.walks.log_pairs(repeated.origin, repeated.destination)
    assert value == pytest.approx(fitted.cost[repeated.arcs].sum() + log_sums.sum())
    assert gradient == pytest.approx(PathLikelihood(hierarchy, repeated, barrier=0)(fitted.cost)[1])


def test_counted_trips_teach_the_costs_and_the_times_what_kept_ones_do(whole, counted, town):
    training = counted.fitted.training
    assert training.all_trips == whole.fitted.training.whole_trips > 4 * training.whole_trips
    assert counted.fitted.account == whole.fitted.account
    sample = read_history(counted.fitted).sample.trips
    assert 1500 <= len(sample.fixes) < 1500 + sample.sizes.max()

    alone = procab.fit(
        sample.to_fix_table().assign(
            time=pd.to_datetime(sample.column("time"), unit="s", utc=True)
        ),
        town,
    )
    best = log_likelihood(whole, whole)
    assert best - log_likelihood(counted, whole) < (best - log_likelihood(alone, whole)) / 4
    times = whole.fitted.travel_times[-1]
    assert counted.fitted.travel_times[-1] == pytest.approx(times, rel=0.02)
    assert counted.speeds()["passes"].sum() == whole.speeds()["passes"].sum()


def test_a_model_recognises_the_trips_that_it_only_counted(counted, halves):
    with pytest.raises(procab.InputError, match="used in training"):
        counted.evaluate(halves[1])


def test_the_shared_times_owe_nothing_to_trips_that_the_rule_cannot_see(counted):
    fitted = counted.fitted
    changed = replace(
        fitted, travel_times=2 * fitted.travel_times, pass_totals=fitted.pass_totals.scaled(2)
    )
    shared, other = shared_model(fitted), shared_model(changed)
    assert np.array_equal(shared.travel_times, other.travel_times)
    assert np.array_equal(shared.pass_totals.seconds, other.pass_totals.seconds)
    assert not len(shared.history)


def test_an_update_has_the_sample_and_the_counts_of_one_fit(updated, counted, whole):
    once, twice = read_history(counted.fitted), read_history(updated.fitted)
    assert sorted(once.sample.trips.first("time")) == sorted(twice.sample.trips.first("time"))
    assert np.array_equal(once.counts.paths.arcs, twice.counts.paths.arcs)
    assert np.array_equal(once.counts.paths.pairs, twice.counts.paths.pairs)
    assert updated.fitted.account == counted.fitted.account
    assert log_likelihood(updated, whole) == pytest.approx(log_likelihood(counted, whole), rel=0.02)


def test_logs_given_twice_count_once(early, updated, halves):
    ledger = Ledger()
    assert procab.update(updated, pd.concat(halves), ledger=ledger).fitted is updated.fitted
    assert ledger.trips.used == 0
    overlapping = procab.update(early, pd.concat(halves))
    assert np.array_equal(overlapping.fitted.cost, updated.fitted.cost)


def test_trips_without_dates_are_told_apart_by_their_places(tmp_path):
    """Every trip's clock starts at zero, so those of one route agree but for their GPS errors."""
    old, new = (
        logs.assign(time=6 * logs.groupby("vehicle").cumcount().to_numpy())
        for logs in (drives(NORTH, 60, 0), drives(NORTH, 10, 1))
    )
    model = procab.fit(old, write_map(tmp_path, grid(5, 3)), sample_fixes=1000)
    model = procab.update(model, pd.concat([old, new]))
    assert model.fitted.training.counted_trips
    assert model.fitted.training.all_trips == 70
    assert procab.update(model, pd.concat([old, new])).fitted is model.fitted


def test_paths_that_share_a_number_are_not_one_vehicles():
    links = pd.DataFrame(
        {"link": [1, 2, 3, 4], "from_node": [1, 2, 2, 3], "to_node": [2, 3, 3, 4], "length_m": 99}
    )
    weeks = [pd.DataFrame({"trip": 1, "link": [1, middle, 4]}) for middle in (2, 3)]
    model = procab.update(procab.fit(weeks[0], links), weeks[1])
    assert model.fitted.training.vehicles == procab.fit(weeks, links).fitted.training.vehicles


def test_tables_say_when_they_count_a_sample(run, counted, tmp_path):
    counted.save(path := tmp_path / "town.procab")
    words = f"random sample: {counted.fitted.training.whole_trips} of the model's 400 trips"
    assert words in run("places", path).stderr
    assert words in format_explanation(counted.explain(), for_file=True)


def test_a_small_update_keeps_the_tuning_until_enough_is_new(town, halves):
    first = procab.fit(halves[0], town)
    second = procab.update(first, halves[1])
    assert second.fitted.endpoint_choice is first.fitted.endpoint_choice
    assert second.fitted.training.whole_trips > first.fitted.training.whole_trips
    later = halves[1].assign(time=halves[1]["time"] + pd.Timedelta(days=70))
    third = procab.update(second, later)
    assert third.fitted.endpoint_choice.weights != first.fitted.endpoint_choice.weights
    assert read_history(third.fitted).untuned_fixes == 0


def test_a_trip_is_sampled_with_the_chance_of_its_weight():
    hashes = np.random.default_rng(0).integers(2**62, size=(30_000, 4))
    age = np.arange(30_000) % 3
    start = 1.7e9 - age * 7 * DAY_S
    trips = pd.DataFrame(hashes, columns=HASH_COLUMNS).assign(start=start, fixes=1, is_on_map=True)
    fading = Fading(7, 1.7e9)
    for room, scale in (np.inf, 1), (8750, 0.5):
        shares = np.bincount(age, choose_sample(trips, fading, room)) / 10_000
        assert shares == pytest.approx(scale * np.array([1, 0.5, 0.25]), abs=0.015)
    assert not choose_sample(trips.assign(is_on_map=age > 0), Fading(), 19_000)[age == 0].any()


@pytest.mark.parametrize(("half_life", "northern_share"), [(None, 0.75), (10, 3 / 11)])
@pytest.mark.parametrize("at_once", [False, True])
def test_old_trips_fade(tmp_path, half_life, northern_share, at_once):
    """Thirty days are three half-lives, after which 60 northern drives weigh 7.5, against 20."""
    ways = [
        way((-300, 0), (0, 0)),
        way(*NORTH, name="N"),
        way(*SOUTH),
        way((800, 400), (1100, 400)),
    ]
    old, new = (
        drives([(-290, 0), *corners, (1090, 400)], count, day)
        for corners, count, day in ((NORTH, 60, 0), (SOUTH, 20, 30))
    )
    model = procab.fit(
        [old, new] if at_once else old, write_map(tmp_path, ways), half_life=half_life
    )
    model = model if at_once else procab.update(model, new)
    ends = [old[["lat", "lon"]].iloc[row].tolist() for row in (0, -1)]
    query = pd.DataFrame([ends[0] + ends[1]], columns=["from_lat", "from_lon", "to_lat", "to_lon"])
    flows = model.flows(query)
    assert flows.loc[flows["name"] == "N", "trips"].max() == pytest.approx(northern_share, abs=0.06)


def test_dates_that_would_fade_everything_are_refused(tmp_path):
    town = write_map(tmp_path, grid(5, 3))
    model = procab.fit(drives(NORTH, 4, 0), town, half_life=7)
    with pytest.raises(procab.InputError, match="would have faded"):
        procab.update(model, drives(NORTH, 4, 7168))
    with pytest.raises(procab.InputError, match="no date"):
        procab.update(model, drives(SOUTH, 4, 1).drop(columns="time"))


def test_a_few_late_dates_do_not_fade_the_other_trips(tmp_path):
    town = write_map(tmp_path, grid(5, 3))
    right, wrong = drives(NORTH, 20, 0), drives(SOUTH, 2, 40)
    with pytest.warns(procab.AssumptionWarning, match="2 of the trips are dated long after"):
        model = procab.fit([right, wrong], town, half_life=7)
    assert read_history(model.fitted).weight == pytest.approx(22, rel=0.01)
    with pytest.raises(procab.InputError, match="would have faded"):
        procab.update(model, drives(SOUTH, 2, 41))
    later = procab.update(model, drives(SOUTH, 10, 42))
    assert read_history(later.fitted).weight == pytest.approx(20 / 64 + 1.6 + 10, rel=0.1)

    # Nor do they count when the half-life is set afterwards.
    model = procab.update(procab.fit(right, town), wrong)
    with pytest.warns(procab.AssumptionWarning, match="dated long after"):
        model = procab.update(model, right, half_life=7)
    assert read_history(model.fitted).weight == pytest.approx(22, rel=0.01)


def test_a_sample_of_one_trip_is_enough_beside_the_counts(tmp_path):
    town = write_map(tmp_path, grid(5, 3))
    model = procab.fit([drives(NORTH, 3, 0), drives(SOUTH, 1, 60)], town, half_life=7)
    assert (model.fitted.training.whole_trips, model.fitted.training.all_trips) == (1, 4)


def test_an_update_adds_repairs_and_carries_the_counts_over(tmp_path):
    ways = [*grid(5, 5, block=300), way((0, 0), (0, -600), oneway="-1"), way((0, -600), (0, -1200))]
    first_lane = [(300, 0), (300, 450), (450, 420), (600, 600), (1200, 600)]
    second_lane = [(0, 600), (750, 600), (780, 750), (900, 900), (1200, 900)]
    old = [drives(first_lane, 20, 0, 4, 40), drives([(1200, 600), (0, 600), (0, -1100)], 20, 1)]
    # One vehicle's road is not shared, and so gets a later number than its place among the repairs.
    old[0] = old[0].assign(trip=old[0]["vehicle"], vehicle="v0")
    model = procab.fit(old, write_map(tmp_path, ways), sample_fixes=1000)
    assert [repair.number for repair in model.fitted.network.repairs] == [2, 1]
    later = procab.update(model, drives(second_lane, 25, 2, 4, 40))
    assert sorted(model.repairs()["kind"]) == ["direction opened", "road added"]
    assert sorted(later.repairs()["kind"]) == ["direction opened", "road added", "road added"]

    # Carried counts still describe whole paths, as long as before.
    before, network = (numbered_in_order(each.fitted.network) for each in (model, later))
    counts = read_history(model.fitted).counts
    carried = counts.onto_repaired(network, before)
    turns = network.turns
    paths = carried.paths
    inflow = np.bincount(turns.target, paths.arcs, turns.size)
    outflow = np.bincount(turns.source, paths.arcs, turns.size)
    ending = np.bincount(paths.destinations, paths.pairs, turns.size)
    starting = np.bincount(paths.origins, paths.pairs, turns.size)
    assert counts.trips > 5
    assert read_history(later.fitted).counts.trips > counts.trips
    assert np.array_equal(inflow - outflow, ending - starting)
    driven_m = counts.paths.arcs @ before.shapes.length[before.turn_segments[1]]
    assert paths.arcs @ network.shapes.length[network.turn_segments[1]] == pytest.approx(
        driven_m, rel=1e-4
    )
    assert carried.passes.seconds.sum() == pytest.approx(counts.passes.seconds.sum(), rel=1e-4)


def test_an_update_keeps_the_options_of_the_fit(lively, tmp_path):
    model = procab.load(lively / "town.procab")
    logs = pd.read_csv(lively / "test.csv").head(3000).rename(columns=str.upper)
    later = procab.update(model, logs, incidents=lively / "incidents.csv")
    assert later.fitted.effects.columns == model.fitted.effects.columns
    assert set(later.fitted.effects.factors) == set(model.fitted.effects.factors)
    costs = model.fitted.effects.incident_costs
    assert later.fitted.effects.incident_costs == pytest.approx(costs, rel=0.2)
    incidents = read_history(model.fitted).options.incidents
    assert len(read_history(later.fitted).options.incidents) == len(incidents)


def test_a_plain_logit_is_updated_to_that_of_all_the_logs(halves, town):
    settings = {"features": "time,turns", "offsets": False, "fixed": {"u-turn": 20}}
    model = procab.update(procab.fit(halves[0], town, **settings), halves[1])
    assert model.weights == pytest.approx(procab.fit(pd.concat(halves), town, **settings).weights)
    with pytest.raises(procab.ArgumentError, match="standard errors"):
        procab.update(model, halves[1], half_life=30)


def test_logs_of_another_place_are_refused(early, halves):
    with pytest.raises(procab.FitError, match="off the map"):
        procab.update(early, halves[1].assign(lat=halves[1]["lat"] + 1))


def test_the_command_updates_a_model_in_place(run, early, updated, halves, tmp_path):
    early.save(path := tmp_path / "town.procab")
    halves[1].to_csv(tmp_path / "new.csv", index=False)
    run("update", path, tmp_path / "new.csv")
    assert np.array_equal(procab.load(path).fitted.cost, updated.fitted.cost)
    files = {file: file.read_bytes() for file in tmp_path.iterdir()}
    assert "had all these trips" in run("update", path, tmp_path / "new.csv").stderr
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == files

    (tmp_path / "town.procab.private").unlink()
    assert (
        "only with its private file" in run("update", path, tmp_path / "new.csv", status=1).stderr
    )


def test_an_update_waits_for_another_of_the_same_file(run, early, updated, halves, tmp_path):
    early.save(path := tmp_path / "town.procab")
    halves[1].to_csv(tmp_path / "new.csv", index=False)
    with ThreadPoolExecutor() as pool, lock_private(private_path(path)):
        waiting = pool.submit(run, "update", path, tmp_path / "new.csv")
        assert not wait([waiting], 0.3).done
        updated.save(path)
    assert "had all these trips" in waiting.result().stderr


def test_a_model_without_a_history_names_the_remedy(released_models, halves):
    with pytest.raises(procab.InputError, match="Fit it again"):
        procab.update(procab.load(released_models / "simulated-format-3.procab"), halves[1])


def logs_of_the_stored_history():
    """The logs of `history-1.procab`: drives along a lane that its map lacks, on two days."""
    lane = [(300, 0), (300, 450), (450, 420), (600, 600), (1200, 600)]
    days = enumerate(["dry", "wet"])
    return pd.concat(drives(lane, 20, day, 4, 40).assign(weather=sky) for day, sky in days)


def test_the_logs_and_the_sample_are_freed_before_the_last_steps(halves, town, monkeypatch):
    watched = {}
    alive = {}

    def watch(cls, name, part):
        original = cls.__init__

        def init(self, *arguments):
            original(self, *arguments)
            watched[name] = weakref.ref(getattr(self, part))

        monkeypatch.setattr(cls, "__init__", init)

    def list_alive(stage, done, total):
        alive[stage] = [name for name, reference in watched.items() if reference() is not None]

    watch(TripSource, "logs", "logs")
    watch(TrainingSet, "sample", "matches")
    procab.fit(halves[0], town, ledger=Ledger(progress=list_alive))
    assert alive["Matching trips"] == ["logs"]
    assert alive["Learning costs"] == ["sample"]
    assert alive["Learning destinations"] == []


def test_a_stored_history_can_still_be_updated(released_models):
    model = procab.load(released_models / "history-1.procab")
    history = read_history(model.fitted)
    options = history.options
    assert (options.context_columns, list(options.attributes)) == (("weather",), ["toll"])
    assert (len(options.incidents), options.sample_fixes) == (1, 1000)
    assert (len(history.sample), history.counts.trips) == (28, 12)
    assert history.weight == pytest.approx(20 + 20 * 2 ** (-1 / 30), rel=1e-3)

    old = logs_of_the_stored_history()
    new = drives([(0, 0), (0, 900), (900, 900)], 10, 31).assign(weather="wet")
    later = procab.update(model, pd.concat([old, new]))
    assert later.fitted.training.all_trips == 50
    assert list(later.repairs()["kind"]) == ["road added"]
    assert read_history(later.fitted).weight == pytest.approx(history.weight / 2 + 10, rel=1e-3)


def test_a_damaged_history_is_refused(early, monkeypatch):
    fitted = early.fitted
    history = read_history(fitted)
    entries = {}
    monkeypatch.setattr(storage, "pack", lambda given, *_, **__: entries.update(given) or b"")
    storage.pack_history(history)
    monkeypatch.undo()
    arrays = {key: value for key, value in entries.items() if np.ndim(value) and len(value)}
    for key, value in arrays.items():
        if isinstance(value, np.ndarray) and not key.startswith("options"):
            content = storage.pack(entries | {key: value[:-1]}, storage.HEADER)
            packed = np.frombuffer(pa.compress(content, "zstd", asbytes=True), np.uint8)
            with pytest.raises(procab.InputError, match="damaged"):
                read_history(replace(fitted, history=packed))
    with pytest.raises(procab.InputError, match="damaged"):
        read_history(replace(fitted, history=fitted.history[:-100]))
