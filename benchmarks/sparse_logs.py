"""What a model is worth on sparse logs.

    python benchmarks/sparse_logs.py FOLDER

FOLDER holds map.osm.pbf, train.csv.gz and test.csv.gz, with a fix every 15 s. The test trips are
thinned and matched with and without the model; the reference is their own match at 15 s, made
without it. Then the training trips are thinned, to see whether `fit` would gain by matching them
again with the costs that it has just learned.
"""

import sys
from pathlib import Path

import numpy as np
from scipy import sparse

from procab import Ledger
from procab._util import group_ids, group_sums, indptr_from_sizes
from procab.analysis.evaluate import evaluate
from procab.learn import FitOptions, fit_model, select_trips
from procab.matching import Matcher, Unmatched
from procab.model import CostCache
from procab.network import read_network
from procab.traces import Trips, read_trips

INTERVAL_S = 15
THINNED_INTERVALS_S = (60, 120)


def thin(trips, seconds):
    """Keep one fix in every so many seconds, and each trip's last."""
    index_in_trip = np.arange(len(trips.fixes)) - trips.indptr[group_ids(trips.indptr)]
    keep = index_in_trip % (seconds // INTERVAL_S) == 0
    keep[trips.indptr[1:] - 1] = True
    return Trips(
        trips.table,
        trips.fixes[keep],
        indptr_from_sizes(group_sums(keep, trips.indptr).astype(int)),
    )


def metres_driven(matches, network):
    indices = group_ids(matches.indptr), matches.piece("segment")
    return sparse.csr_array((matches.piece_length, indices), (len(matches), network.segment_count))


def main(folder):
    network = read_network(folder / "map.osm.pbf")
    train = read_trips(folder / "train.csv.gz", None, Ledger())
    test = read_trips(folder / "test.csv.gz", None, Ledger())
    plain = Matcher(network)
    model = fit_model(plain.match(train), network, FitOptions(), Ledger())
    reference = select_trips(plain.match(test), network, Ledger())
    off_map = reference.unmatched_fixes(Unmatched.OFF_THE_MAP)
    reference = reference.take(np.flatnonzero(off_map == 0))
    truth = metres_driven(reference, network)

    print(f"Mismatch with the 15 s match of {len(reference)} test trips")
    for seconds in THINNED_INTERVALS_S:
        for name, matcher in (
            ("map", plain),
            ("model", Matcher(network, model.gps_calibration, model.route_prior)),
        ):
            found = metres_driven(matcher.match(thin(reference.trips, seconds)), network)
            print(
                f"  {seconds:3} s, with the {name:5} {abs(found - truth).sum() / truth.sum():6.2%}"
            )

    print(
        "Held-out turn log-likelihood and distance matched, by how the training trips were matched"
    )
    for seconds in THINNED_INTERVALS_S:
        matcher = plain
        for name in ("once", "twice"):
            model = fit_model(matcher.match(thin(train, seconds)), network, FitOptions(), Ledger())
            # Real trips sometimes pass a closure.
            costs = CostCache(model, enforce_closures=False)
            figures = evaluate(costs, [test], None, Ledger())
            turns = figures["turns"]["methods"]["procab"]
            routes = figures["routes"]["methods"]["procab"]
            print(
                f"  {seconds:3} s, {name:5} {turns['log_likelihood']:.4f}",
                f"{routes['distance_matched']:.1%}",
            )
            matcher = Matcher(network, model.gps_calibration, model.route_prior)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
