"""Whether planted effects are recovered, and whether standard errors cover. All data is simulated.

python benchmarks/recovery.py [--fleets 5] [--trials 300]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import t as student

import procab
from procab.learn.logit import learn_logit
from procab.model import road_feature_matrix
from procab.network import read_network
from procab.simulate.drivers import PREFERENCES, Drivers
from procab.simulate.effects import INCIDENT_COSTS, WEIGHT_CHANGES
from procab.simulate.routes import sample_paths

VEHICLES = 10
TRIPS = 6000
RUSH_PERIODS = "weekday morning rush", "weekday evening rush"
SECOND_KIND = WEIGHT_CHANGES["even-numbered vehicles"]
PLANTED = {
    "rush hour, km of primary": WEIGHT_CHANGES["weekday rush hours"]["km of primary"],
    "rain, km of trunk": WEIGHT_CHANGES["rain"]["km of trunk"],
    "second kind of driver, km of residential": SECOND_KIND["km of residential"],
    "second kind of driver, left": SECOND_KIND["left"],
    **INCIDENT_COSTS,
}


def recover_effects(folder, seed, *, effects):
    """Estimate the planted effects from one fleet's GPS logs, and the held-out gain of context."""
    procab.simulate_town(folder, vehicles=VEHICLES, trips=TRIPS, seed=seed, effects=True)
    incidents = pd.read_csv(folder / "incidents.csv")
    if not effects:
        procab.simulate_town(folder, vehicles=VEHICLES, trips=TRIPS, seed=seed)
    logs = folder / "train.csv", folder / "map.osm.pbf"
    model = procab.fit(*logs, context="weather" * effects, incidents=incidents)
    explanation = model.explain()
    level = {row["value"]: row["roads"] | row["turns"] for row in explanation["context"]}

    def contrast(these, those, kind):
        """Compute the difference in the cost of `kind` between two sets of levels.

        A road class is taken relative to the others: a change of all alike is barely identified.
        """
        others = {"trunk", "primary", "secondary", "residential"} - {kind}

        def mean(values):
            rows = [level.get(value, dict.fromkeys([kind, *others], 0)) for value in values]
            is_road = len(others) == 3
            return np.mean([r[kind] - is_road * np.mean([r[o] for o in others]) for r in rows])

        return (mean(these) - mean(those)) / explanation["seconds_per_cost"]

    off_peak = [name for name in model.fitted.periods.names if name not in RUSH_PERIODS]
    vehicles = sorted(model.fitted.training.vehicles)
    costs = {
        row["kind"]: row["seconds"] / explanation["seconds_per_cost"]
        for row in explanation["incidents"]
    }
    estimates = [
        contrast(RUSH_PERIODS, off_peak, "primary"),
        contrast(["rain"], ["dry"], "trunk"),
        contrast(vehicles[1::2], vehicles[::2], "residential"),
        contrast(vehicles[1::2], vehicles[::2], "left"),
        *(costs[kind] for kind in INCIDENT_COSTS),
    ]
    turns = model.with_incidents(incidents).evaluate(folder / "test.csv")["turns"]
    methods = turns["methods"]
    gain = methods["procab"]["log_likelihood"] - methods["procab_no_context"]["log_likelihood"]
    return dict(zip(PLANTED, estimates, strict=True)) | {
        "held-out gain a trip": gain * turns["decisions"] / turns["trips"]
    }


def coverage(folder, trials, repeats):
    """Find the share of 95% intervals that hold the planted weight, for 40 vehicles of 20 trips."""
    procab.simulate_town(folder, blocks=12, trips=10)
    drivers = Drivers(read_network(folder / "map.osm.pbf"), np.random.default_rng(repeats))
    features = road_feature_matrix(drivers.network, PREFERENCES)
    truth = list(PREFERENCES.values())
    covered = {"by vehicle": [], "by trip": []}
    for _ in range(trials):
        observed = sample_paths(drivers, 800 // repeats, repeats)
        for name, cluster in zip(covered, (observed.trip // 20, observed.trip), strict=True):
            logit = learn_logit(drivers.walks.hierarchy, features, observed, cluster)
            critical_t = student.ppf(0.975, logit.logit_statistics.cluster_count - 1)
            error = np.sqrt(logit.logit_statistics.covariance.diagonal())
            inside = np.abs(np.subtract(logit.weights, truth)) < critical_t * error
            covered[name].append(np.where(np.isnan(error), np.nan, inside))
    return {f"{name}, x{repeats}": np.nanmean(rows, axis=0) for name, rows in covered.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fleets", type=int, default=5)
    parser.add_argument("--trials", type=int, default=300)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        for effects in (True, False) if options.fleets else ():
            fits = [
                recover_effects(Path(name), seed, effects=effects) for seed in range(options.fleets)
            ]
            table = pd.DataFrame(fits).agg(["mean", "min", "max"]).T
            print(table.assign(planted=pd.Series(PLANTED) * effects).round(3).to_string(), "\n")
        if options.trials:
            shares = coverage(Path(name), options.trials, repeats=1)
            shares |= coverage(Path(name), options.trials, repeats=4)
            table = pd.DataFrame(shares, list(PREFERENCES))
            print(pd.concat([table, table.agg(["mean"])]).round(3).to_string())


if __name__ == "__main__":
    main()
