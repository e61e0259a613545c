"""How the cost of `fit` grows, on simulated towns.

python benchmarks/growth.py [--metropolis FOLDER]

--metropolis fits the size of Ziebart's thesis instead, with costs that depend on the period and the
driver. Simulating that takes a quarter of an hour, so FOLDER keeps it for the next run.
"""

import argparse
import os
import tempfile
from pathlib import Path

import pandas as pd
from measuring import procab_command

import procab

BASE = {"blocks": 30, "vehicles": 20, "trips": 1500}
METROPOLIS = {"blocks": 330, "vehicles": 25, "trips": 7400, "effects": True}


def time_fit(folder, *options):
    inputs = folder / "train.csv", "--map", folder / "map.osm.pbf"
    return procab_command("fit", *inputs, "-o", os.devnull, "-q", *options)


def simulate(folder, **sizes):
    """Simulate a town, unless the folder has one. Return the folder and its number of fixes."""
    if not (folder / "truth.json").exists():
        procab.simulate_town(folder, **sizes)
    return folder, len(pd.read_csv(folder / "train.csv"))


def measure_fit(scratch):
    # Trips across a larger town are longer, so fewer of them have as many fixes.
    variants = {
        "The base": {},
        "Ten times the fixes": {"trips": 15_000},
        "Ten times the vehicles": {"vehicles": 200},
        "Ten times the map": {"blocks": 95, "trips": 550},
    }
    base = None
    for number, (name, sizes) in enumerate(variants.items()):
        folder, fixes = simulate(scratch / str(number), **BASE | sizes)
        cost = time_fit(folder, "-j", 1)
        base = base or cost
        print(f"{name}, {fixes:,} fixes: {cost}; {cost.cpu / base.cpu:.1f} times the CPU time")


def measure_metropolis(folder):
    folder, fixes = simulate(folder, **METROPOLIS)
    two_threads = time_fit(folder, "-j", 2)
    one_thread = time_fit(folder, "-j", 1)
    print(f"A simulated metropolis, {fixes:,} fixes: {two_threads}")
    print(f"On one thread: {one_thread}, {one_thread.wall / two_threads.wall:.2f} times as long")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--metropolis", type=Path, metavar="FOLDER")
    if metropolis := parser.parse_args().metropolis:
        measure_metropolis(metropolis)
    else:
        with tempfile.TemporaryDirectory() as name:
            measure_fit(Path(name))
