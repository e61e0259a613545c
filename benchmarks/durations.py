"""How well `predict-route` gives the time from door to door, on trips that the model has not seen.

python benchmarks/durations.py LOGS MAP (--test LOGS | --holdout DATE)

A test trip counts if `fit` would learn from it, and both its ends are on the map.
"""

import argparse

import numpy as np
import pandas as pd

from procab import Ledger, Model
from procab.learn import FitOptions, fit_model, select_trips
from procab.matching import Matcher, Matches
from procab.network import read_network
from procab.traces import held_out_trips, parse_holdout, read_trips


def match(logs, network):
    return Matches.join(list(Matcher(network).stream(read_trips(logs, None, Ledger()))))


def report(model, test):
    trips = test.trips
    queries = pd.DataFrame(
        {
            "from_lat": trips.first("lat"),
            "from_lon": trips.first("lon"),
            "to_lat": trips.last("lat"),
            "to_lon": trips.last("lon"),
            "time": pd.to_datetime(trips.first("time"), unit="s", utc=True),
            "vehicle": trips.table["vehicle"].to_numpy(),
        }
    )
    routes = model.predict_routes(queries).assign(real_s=trips.last("time") - trips.first("time"))
    routes = routes[test.has_matched_ends() & routes["error"].isna()]
    error_s = routes["duration_s"] - routes["real_s"]
    is_covered = routes["real_s"].between(routes["duration_low_s"], routes["duration_high_s"])
    width_s = routes["duration_high_s"] - routes["duration_low_s"]
    print(
        f"{len(routes):,} trips: mean error {error_s.abs().mean():.0f} s, "
        f"too short for {(error_s < 0).mean():.1%}; the 80% interval covers "
        f"{is_covered.mean():.1%}, and is {width_s.mean():.0f} s wide."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs")
    parser.add_argument("map")
    test_trips = parser.add_mutually_exclusive_group(required=True)
    test_trips.add_argument("--test", help="Test on these logs.")
    test_trips.add_argument("--holdout", help="Test on the trips from this date on.")
    options = parser.parse_args()
    network = read_network(options.map)
    training = match(options.logs, network)
    if options.test:
        test = match(options.test, network)
    else:
        is_test = held_out_trips(
            training.trips.first("time"), parse_holdout(options.holdout, network.timezone)
        )
        test = training.take(np.flatnonzero(is_test))
        training = training.take(np.flatnonzero(~is_test))
    model = Model(fit_model(training, network, FitOptions(), Ledger()))
    report(model, select_trips(test, network, Ledger()))


if __name__ == "__main__":
    main()
