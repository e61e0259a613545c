"""Whole commands on Porto, beside those of an earlier release. Each release fits its own model.

python benchmarks/releases.py FOLDER PROCAB

FOLDER holds porto/, and PROCAB is the path of the earlier release's command.
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd
from measuring import PROCAB, queries_of, run


def commands(porto, queries, model):
    logs = porto / "train.csv.gz", "--map", porto / "map.osm.pbf"
    ends = "--from", "41.1496,-8.6110", "--to", "41.1621,-8.6307"
    return {
        "fit": ("fit", *logs, "-o", model),
        "match": ("match", *logs),
        "predict-route, the test trips": ("predict-route", model, queries),
        "predict-route, one query": ("predict-route", model, *ends),
        "predict-destination": ("predict-destination", model, porto / "test.csv.gz"),
    }


def main(data, earlier):
    porto = data / "porto"
    with tempfile.TemporaryDirectory() as scratch:
        queries = Path(scratch, "queries.csv")
        queries_of(pd.read_csv(porto / "test.csv.gz")).to_csv(queries, index=False)
        old, new = (commands(porto, queries, Path(scratch, name)) for name in ("old", "new"))
        for name in new:
            before = min(run(earlier, *old[name], "-q") for _ in range(2))
            after = min(run(*PROCAB, *new[name], "-q") for _ in range(2))
            print(f"{name}: {before}, against {after}: {before.cpu / after.cpu:.2f} times less CPU")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
