import os
import signal
import socket
import threading

import pandas as pd
import pytest
from distributed import Client, LocalCluster

import procab
from procab._util import ServiceError, cluster
from procab.core.maxent import likelihood
from procab.matching import Matcher, TraceInputs, remove_checkpoints
from procab.network import read_network
from procab.traces import TraceReader, fleet, logs_on_cluster, read_trips, vehicle_parts

# Dask closes its sockets in its own time.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")


def local_cluster(workers, **settings):
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=50,
        protocol="tcp://",
        **settings,
    )


@pytest.fixture(scope="module")
def workers():
    with local_cluster(2) as local, Client(local) as client:
        yield client


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr("procab.matching.batches.PART_FIXES", 1000)
    monkeypatch.setattr(likelihood, "SHARD_PAIRS", 40)


def tasks_done(client):
    return client.run(lambda dask_worker: dask_worker.state.executed_count)


def test_a_cluster_fits_the_same_model(workers, sample, tmp_path):
    logs = pd.read_csv(sample / "train.csv").head(3000)
    address = workers.scheduler.address
    before = tasks_done(workers)
    for name, where in {"here": None, "there": address}.items():
        settings = {"features": "length,turns", "offsets": False, "cluster": where}
        procab.fit(logs, sample / "map.osm.pbf", **settings).save(tmp_path / name)
    assert (tmp_path / "here").read_bytes() == (tmp_path / "there").read_bytes()
    assert all(count > before[worker] + 5 for worker, count in tasks_done(workers).items())
    plugins = workers.run(lambda dask_worker: list(dask_worker.plugins))
    assert not any("procab" in name for names in plugins.values() for name in names)


@pytest.fixture
def daily_files(sample, tmp_path, monkeypatch):
    """Files that each hold some hours of every vehicle, and enough of them for several parts."""
    logs = pd.read_csv(sample / "train.csv").sort_values("time", kind="stable")
    (folder := tmp_path / "logs").mkdir()
    for number, start in enumerate(range(0, 8000, 1000)):
        logs[start : start + 1100].to_csv(folder / f"{number}.csv", index=False)
    (folder / "notes.json").write_text("{}")
    monkeypatch.setattr(likelihood, "SHARD_PAIRS", 1000)
    monkeypatch.setattr(logs_on_cluster, "SHARE_BYTES", 100_000)
    for module in fleet, vehicle_parts:
        monkeypatch.setattr(module, "MAX_FIXES_IN_MEMORY", 5000)
        monkeypatch.setattr(module, "FIXES_PER_PART", 2500)
    return folder


def test_workers_read_match_and_count_their_shares(
    workers, daily_files, sample, tmp_path, monkeypatch
):
    def fit(name, **settings):
        ledger = procab.Ledger()
        town = sample / "map.osm.pbf"
        with pytest.warns(procab.DroppedDataWarning, match="notes.json"):
            model = procab.fit(daily_files, town, sample_fixes=2000, ledger=ledger, **settings)
        model.save(tmp_path / name)
        return ledger.fixes, ledger.trips, (tmp_path / f"{name}.private").read_bytes()

    here = fit("here", keep_map=True)
    # The workers are other processes, and keep their readers.
    monkeypatch.delattr(TraceReader, "read")
    assert fit("there", keep_map=True, cluster=workers.scheduler.address) == here


def test_workers_find_the_area_of_a_large_map(workers, daily_files):
    def area(remote):
        return vars(TraceInputs(daily_files / "0.csv", None, procab.Ledger(), remote)._find_area())

    with cluster.connect_cluster(workers.scheduler.address) as remote:
        assert area(remote) == area(None)


def test_the_client_reads_what_workers_cannot(workers, daily_files, sample, monkeypatch):
    stamp = logs_on_cluster._stamp
    monkeypatch.setattr(logs_on_cluster, "_stamp", lambda source: (stamp(source)[0], 0))
    with cluster.connect_cluster(workers.scheduler.address) as remote:
        traces = TraceInputs(daily_files, None, procab.Ledger(), remote)
        source = traces.prepare_to_learn(read_network(sample / "map.osm.pbf"), 0)
    assert source.logs.trip_count == len(read_trips(daily_files, None, procab.Ledger()))


def test_a_killed_worker_loses_nothing(workers, sample):
    files = sample / "train.csv", sample / "map.osm.pbf"
    victim = min(workers.run(os.getpid).values())
    batches = procab.stream_matches(*files, cluster=workers.scheduler.address)
    first = next(batches)
    os.kill(victim, signal.SIGKILL)
    found = pd.concat([first, *batches], ignore_index=True)
    assert found.to_json() == procab.match(*files).to_json()


def test_an_interrupted_match_resumes(sample, tmp_path, monkeypatch):
    files = sample / "test.csv", sample / "map.osm.pbf"
    parts = tmp_path / "parts"
    whole = procab.match(*files)
    matched = []
    match = Matcher.match
    finished = next(procab.stream_matches(*files, parts=parts, jobs=1))
    monkeypatch.setattr(Matcher, "match", lambda *args: matched.append(args[1]) or match(*args))
    assert procab.match(*files, parts=parts).to_json() == whole.to_json()
    assert sum(map(len, matched)) == len(whole) - len(finished)
    matched.clear()
    procab.match(*files, parts=parts, profile="foot")
    assert sum(map(len, matched)) == len(whole)


def test_a_cluster_without_workers_is_named(sample, monkeypatch):
    monkeypatch.setattr(cluster, "WORKER_TIMEOUT_S", 0.2)
    with (
        local_cluster(0) as idle,
        pytest.raises(ServiceError, match="has no worker"),
    ):
        procab.match(sample / "test.csv", sample / "map.osm.pbf", cluster=idle.scheduler_address)


def test_an_adaptive_cluster_starts_its_first_worker(monkeypatch):
    monkeypatch.setattr(cluster, "WORKER_TIMEOUT_S", 20)
    with local_cluster(0, processes=False) as idle:
        idle.adapt(minimum=0, maximum=1, interval="50ms")
        with cluster.connect_cluster(idle.scheduler_address) as remote:
            assert list(remote.map(abs, [], [-1, -2])) == [1, 2]


@pytest.mark.parametrize("where", ["block", "making tasks", "task"])
def test_an_error_of_a_file_is_not_the_clusters(workers, tmp_path, where):
    absent = tmp_path / "absent"

    def work():
        with cluster.connect_cluster(workers.scheduler.address) as remote:
            if where == "block":
                absent.stat()
            tasks = map(os.stat, [absent]) if where == "making tasks" else [absent]
            list(remote.map(os.stat, [], tasks))

    with pytest.raises(FileNotFoundError, match="absent"):
        work()


def test_the_command_keeps_its_parts_only_until_the_end(workers, run, sample, tmp_path):
    words = "match", sample / "test.csv", "--map", sample / "map.osm.pbf"
    run(*words, "-o", tmp_path / "there.geojsonl", "--cluster", workers.scheduler.address)
    assert [path.name for path in tmp_path.iterdir()] == ["there.geojsonl"]
    assert (tmp_path / "there.geojsonl").read_bytes() == run(*words).stdout_bytes


def test_a_match_outlives_another_that_shares_its_folder(sample, tmp_path):
    files = sample / "test.csv", sample / "map.osm.pbf"
    parts = tmp_path / "parts"
    batches = procab.stream_matches(*files, parts=parts, jobs=1)
    first = next(batches)
    remove_checkpoints(parts)
    assert len(first) + sum(map(len, batches)) == len(procab.match(*files))


@pytest.mark.parametrize("form", ["", "127.0.0.1:abc", "http://{}", "tls://{}", "tcp://{}"])
def test_a_wrong_address_is_one_message(form, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_TIMEOUT_S", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = form.format(f"127.0.0.1:{deaf.getsockname()[1]}")
        with (
            pytest.raises(procab.ProcabError, match="tcp://HOST:8786"),
            cluster.connect_cluster(address),
        ):
            pass


def test_a_worker_is_no_scheduler(workers):
    address = min(workers.nthreads())
    with (
        pytest.raises(procab.ProcabError, match="tcp://HOST:8786"),
        cluster.connect_cluster(address),
    ):
        pass


@pytest.mark.parametrize(
    ("lost", "message"), [("worker", "no worker"), ("all", "no longer answers")]
)
def test_a_cluster_that_is_lost_midway_is_one_message(monkeypatch, lost, message):
    with local_cluster(1) as local:

        def work():
            with cluster.connect_cluster(local.scheduler_address) as remote:
                assert list(remote.map(abs, [], [-1])) == [1]
                monkeypatch.setattr(cluster, "WORKER_TIMEOUT_S", 0.2)
                monkeypatch.setattr(cluster, "POLL_INTERVAL_S", 0.2)
                local.close() if lost == "all" else local.sync(local.workers[0].close)
                list(remote.map(abs, [], [-1]))

        monkeypatch.setattr(cluster, "CONNECT_TIMEOUT_S", 1)
        with pytest.raises(ServiceError, match=message):
            work()


def test_an_interrupt_does_not_wait_for_a_silent_scheduler(workers, monkeypatch):
    answered = threading.Event()
    waits = []
    monkeypatch.setattr(
        Client, "unregister_worker_plugin", lambda *_: waits.append(answered.wait(30))
    )
    monkeypatch.setattr(cluster, "CONNECT_TIMEOUT_S", 60)
    monkeypatch.setattr(cluster, "INTERRUPT_TIMEOUT_S", 0.2)

    def interrupted():
        with cluster.connect_cluster(workers.scheduler.address) as remote:
            assert list(remote.map(max, [2], [1])) == [2]
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert not waits
    answered.set()
