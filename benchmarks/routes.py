"""The speed of route queries: a large table beside OSRM, its flows, alternatives, and one route.

python benchmarks/routes.py MODEL LOGS MAP [PYTHON]

PYTHON is an interpreter that has osrm-bindings.
"""

import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import best_time, procab_command, queries_of

import procab

TABLE_ROWS = 20_000
# The queries are those of the trips, with each end moved by about 10 m, so that no two are equal.
SCATTER_DEGREES = 1e-4


def measure_table(model_path, queries, roads, peers):
    rng = np.random.default_rng(0)
    table = queries.sample(TABLE_ROWS, replace=True, random_state=rng)
    coordinates = ["from_lat", "from_lon", "to_lat", "to_lon"]
    table[coordinates] += rng.normal(0, SCATTER_DEGREES, (TABLE_ROWS, 4))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "queries.csv")
        table.to_csv(path, index=False, float_format="%.6f")
        ours = procab_command("predict-route", model_path, path, "-q", repeats=2)
        rate = TABLE_ROWS / ours.cpu
        print(f"predict-route, {TABLE_ROWS:,} queries: {ours}; {rate:,.0f} a CPU second")
        flows = procab_command("flows", model_path, path, "-q", repeats=1)
        print(f"flows between the same points: {flows}")
        if peers:
            script = Path(__file__).with_name("osrm_routes.py")
            rates = map(float, subprocess.check_output([peers, script, roads, path]).split())
            for name, theirs in zip(("OSRM's calls", "A script round OSRM"), rates, strict=True):
                print(
                    f"{name}: {theirs:,.0f} a CPU second; procab does {rate / theirs:.2f} as many"
                )


def measure_calls(model, queries):
    plain, varied = (
        best_time(partial(model.predict_routes, queries[:1000], alternatives=count, jobs=1), 2)
        for count in (0, 2)
    )
    print(f"Two alternatives: {varied / plain:.1f} times as long as a plain route")
    answered = queries[:200][model.predict_routes(queries[:200])["error"].isna().to_numpy()]
    ends = [((q.from_lat, q.from_lon), (q.to_lat, q.to_lon)) for q in answered.itertuples()]
    times = [best_time(partial(model.predict_route, *pair), 1) for pair in ends]
    print(f"One route in warm Python: {1000 * statistics.median(times):.1f} CPU ms")


def main(model_path, logs, roads, peers=None):
    queries = queries_of(pd.read_csv(logs))
    measure_table(model_path, queries, roads, peers)
    measure_calls(procab.load(model_path), queries)


if __name__ == "__main__":
    main(*sys.argv[1:])
