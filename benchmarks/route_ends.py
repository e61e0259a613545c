"""What the fitted choice of a route's ends gains, and whether the stated probability comes true.

python benchmarks/route_ends.py MODEL TEST_LOGS

Each test trip is asked for by its first and last fix, its time and its vehicle, and compared with
its own match. The fixed ends are those of a model of format 3, under the same costs and reranking.
"""

import argparse
from collections import Counter
from dataclasses import replace

import numpy as np

import procab
from procab.context import TripContext
from procab.learn import select_trips
from procab.matching import Matcher, Matches
from procab.model import CostCache, EndpointChoice
from procab.predict.routing import RoutePredictor, RouteQueries
from procab.predict.routing.end_shares import END_M
from procab.traces import read_trips


def predict(model, trips):
    """Return the best route of each trip that has one, and the errors of the others."""
    predictor = RoutePredictor(model)
    queries = RouteQueries.from_trips(trips, model.network)
    best = {}
    errors = {}
    for rows, costs in CostCache(model).groups(TripContext.from_trips(trips)):
        routes, failures = predictor.predict(queries.take(rows), costs)
        best |= {row: route for row, (route,) in routes.by_row().items()}
        errors |= failures
    return best, errors


def compare(route, matches, trip, segment_count):
    """Return the precision, the recall, the probability, and whether the core was driven."""
    pieces = slice(matches.indptr[trip], matches.indptr[trip + 1])
    driven = np.bincount(
        matches.piece("segment")[pieces], matches.piece_length[pieces], segment_count
    )
    metres = route.end - route.start
    shared_m = np.minimum(driven, np.bincount(route.segment, metres, segment_count)).sum()
    along = metres.cumsum()
    core = route.segment[(along > END_M) & (along - metres < along[-1] - END_M)]
    precision = shared_m / max(metres.sum(), 1)
    return precision, shared_m / driven.sum(), route.probability, driven[core].all()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("logs")
    options = parser.parse_args()
    model = procab.load(options.model).fitted
    network = model.network
    trips = read_trips(options.logs, None, procab.Ledger())
    routes, errors = predict(model, trips)
    print(f"{len(routes):,} of {len(trips):,} trips get a route.")
    for error, count in Counter(errors.values()).most_common():
        print(f"  {count:,}: {error}")

    matches = Matches.join(list(Matcher(network).stream(trips)))
    matches = select_trips(matches, network, procab.Ledger())
    matches = matches.take(np.flatnonzero(matches.has_matched_ends()))
    variants = {"Fitted": model, "Fixed": replace(model, endpoint_choice=EndpointChoice())}
    for name, variant in variants.items():
        routes, _ = predict(variant, matches.trips)
        rows = [compare(routes[trip], matches, trip, network.segment_count) for trip in routes]
        precision, recall, stated, is_driven = np.array(rows).T
        print(
            f"{name} ends, {len(rows):,} trips: precision {precision.mean():.1%}, recall "
            f"{recall.mean():.1%}; mean probability {stated.mean():.1%}, driven "
            f"{is_driven.mean():.1%}, Brier score {((stated - is_driven) ** 2).mean():.3f}."
        )


if __name__ == "__main__":
    main()
