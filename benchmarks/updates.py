"""The accuracy and the CPU time of a model that grows by updates, beside one fit of all its logs.

python benchmarks/updates.py FOLDER

FOLDER holds porto/. The training trips come in the order of time, and the test trips score both.
"""

import itertools
import statistics
import sys
import tempfile
import warnings
from pathlib import Path

import pandas as pd
from measuring import procab_command

import procab

# The shares of the trips that the model has had after the fit, and after each update.
SHARES = (0.35, 0.7, 0.8, 0.9, 1.0)


def accuracy(model, test):
    figures = procab.load(model).evaluate(test, tasks=["routes", "destinations"])
    routes = figures["routes"]["methods"]["procab_reranked"]
    mean_km = statistics.mean(figures["destinations"]["methods"]["procab"].values())
    return f"{routes['distance_matched']:.1%} of the distance matched; {mean_km:.3f} km"


def main(data):
    warnings.simplefilter("ignore", procab.AssumptionWarning)
    porto = data / "porto"
    roads = porto / "map.osm.pbf"
    logs = pd.read_csv(porto / "train.csv.gz")
    share = logs.groupby("trip")["time"].transform("min").rank(pct=True)
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "logs.csv")
        model = Path(scratch, "porto.procab")
        cost = procab_command("fit", porto / "train.csv.gz", "--map", roads, "-o", model, "-q")
        print(f"One fit: {cost}; {accuracy(model, porto / 'test.csv.gz')}")
        for before, after in itertools.pairwise((0, *SHARES)):
            logs[(before < share) & (share <= after)].to_csv(path, index=False)
            words = (
                ("update", model, path) if before else ("fit", path, "--map", roads, "-o", model)
            )
            print(f"{words[0]}, {before:.0%} to {after:.0%}: {procab_command(*words, '-q')}")
        print(f"After the updates: {accuracy(model, porto / 'test.csv.gz')}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
