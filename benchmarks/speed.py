"""The speed of the commands on Porto and San Francisco, each beside a peer or a baseline.

python benchmarks/speed.py FOLDER [--peers PYTHON]

FOLDER holds porto/ and san-francisco/. PYTHON is an interpreter that has osrm-bindings.
"""

import argparse
import hashlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import follow
import gradient
import pandas as pd
import routes
import server
from measuring import best_time, partial_trips_of, procab_command, queries_of, run

import procab
from procab._util import parallel_map, thread_limit
from procab.core.maxent import PathLikelihood
from procab.matching import Matcher
from procab.traces import read_trips


def measure_fits(data, model):
    logs = data / "porto/train.csv.gz"
    roads = data / "porto/map.osm.pbf"
    fit = "fit", logs, "--map", roads, "-o", model, "-q"
    two = procab_command(*fit, "-j", 2)
    one = procab_command(*fit, "-j", 1)
    print(f"fit, Porto: {two}; on one thread {one}, {one.wall / two.wall:.2f} times as long")
    logs = data / "san-francisco/cabs.parquet"
    roads = data / "san-francisco/map.osm.pbf"
    cost = procab_command("fit", logs, "--map", roads, "-o", os.devnull, "-q")
    print(f"fit, San Francisco: {cost}")


def measure_matching(data, peers):
    logs = data / "porto/train.csv.gz"
    roads = data / "porto/map.osm.pbf"
    ours = procab_command("match", logs, "--map", roads, "-q", repeats=3)
    print(f"match, Porto: {ours}")
    if peers:
        script = Path(__file__).with_name("osrm_match.py")
        whole, calls = map(float, subprocess.check_output([peers, script, roads, logs]).split())
        print(
            f"A script round OSRM: {whole:.1f} CPU s, {whole / ours.cpu:.1f} times as long; "
            f"its calls alone {calls / ours.cpu:.1f} times"
        )


def measure_start_up(model):
    endpoints = "--from", "41.1496,-8.6110", "--to", "41.1621,-8.6307"
    floor = min(run(sys.executable, "-c", "import click, numpy, pyproj") for _ in range(5))
    route = procab_command("predict-route", model, *endpoints, "-q", repeats=5)
    print(f"One route from a cold start: {route}; importing click, NumPy and pyproj alone: {floor}")
    floor = min(run(sys.executable, "-c", "import click") for _ in range(5))
    print(f"--help: {procab_command('--help', repeats=5)}; importing click alone: {floor}")


def measure_destinations(model, logs):
    under_way = partial_trips_of(logs)
    trips = logs["trip"].nunique()

    def destinations():
        # Fresh caches: the same trips again would find their rows of Z there.
        return procab.Model(model.fitted).predict_destination(under_way, jobs=1)

    def matching():
        return list(model._matcher.stream(read_trips(under_way, None, procab.Ledger()), 1))

    whole = 1000 * best_time(destinations, 2) / trips
    matched = 1000 * best_time(matching, 2) / trips
    print(f"A destination: {whole - matched:.2f} CPU ms, and {matched:.2f} to read and match")


def measure_one_destination(model, logs):
    trips = [trip for _, trip in partial_trips_of(logs).groupby("trip", sort=False)][:200]
    times = [best_time(partial(model.predict_destination, trip), 1) for trip in trips]
    print(f"One destination in warm Python: {1000 * statistics.median(times):.1f} CPU ms")


def measure_evaluation(model, logs, folder):
    print(f"evaluate: {procab_command('evaluate', model, logs, '-q')}")
    print(f"report: {procab_command('report', model, logs, '-o', folder / 'report.html', '-q')}")


def measure_threads(model, logs):
    fitted = model.fitted
    queries = queries_of(logs)
    block = bytes(2**27)
    trips = read_trips(logs, None, procab.Ledger())
    matcher = Matcher(fitted.network)
    likelihood = PathLikelihood(fitted.walks.hierarchy, fitted.training.paths)
    under_way = partial_trips_of(logs)
    works = {
        "SHA-256, the machine's ceiling": lambda: list(parallel_map(hashlib.sha256, [block] * 8)),
        "Matching": lambda: list(matcher.stream(trips)),
        "Loss and gradient": lambda: [likelihood(fitted.cost) for _ in range(20)],
        "Routes": lambda: model.predict_routes(queries),
        "Destinations": lambda: procab.Model(fitted).predict_destination(under_way),
    }
    for name, work in works.items():
        walls = []
        for jobs in (1, 2):
            with thread_limit(jobs):
                walls.append(best_time(work, 2, time.perf_counter))
        print(f"{name}: two threads are {walls[0] / walls[1]:.2f} times as quick as one")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peers")
    options = parser.parse_args()
    warnings.simplefilter("ignore", procab.AssumptionWarning)
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "porto.procab")
        measure_fits(options.folder, path)
        measure_matching(options.folder, options.peers)
        measure_start_up(path)
        gradient.main(path)
        model = procab.load(path)
        porto = options.folder / "porto"
        logs = pd.read_csv(porto / "train.csv.gz")
        routes.main(path, porto / "train.csv.gz", porto / "map.osm.pbf", options.peers)
        measure_destinations(model, logs)
        measure_one_destination(model, logs)
        measure_threads(model, logs)
        follow.main(path, porto / "test.csv.gz", fixes=40_000)
        server.main(path, porto / "test.csv.gz", porto / "map.osm.pbf", options.peers)
        measure_evaluation(path, porto / "test.csv.gz", Path(scratch))


if __name__ == "__main__":
    main()
