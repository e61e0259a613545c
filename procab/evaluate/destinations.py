"""The distance from a trip's predicted destination to its last fix, by the share of it seen."""

from typing import Any

import numpy as np

from procab.arrays import Floats, mean
from procab.globe import distances
from procab.learn.ends import leaves_map
from procab.ledger import Ledger
from procab.matching import Matcher, Matches
from procab.model import FittedModel
from procab.predict import DestinationPredictor, UnanswerableError, locate
from procab.threads import in_parallel

SHARES = (10, 20, 40, 60, 80, 90)
METHODS = ("procab", "prior_alone", "last_fix")


def score_destinations(
    model: FittedModel, matches: Matches, jobs: int | None, ledger: Ledger
) -> dict[str, Any]:
    """Errors in km, for the trips whose destination is known and on the map."""
    network, predictor = model.network, DestinationPredictor(model)
    left_map = leaves_map(matches, network, matches.open_ends(network)[1])
    trips = matches.trips.take(np.flatnonzero(~left_map & ~matches.trips.cut_off))
    xy = network.shapes.project(trips.column("lat"), trips.column("lon"))
    matcher = Matcher(network, model.calibration)

    def errors(share: int) -> Floats:
        # A beginning is matched on its own: cut from the whole match, it would know its future.
        seen = np.maximum(trips.sizes * share // 100, 2)
        position = locate(matcher.match(trips.beginnings(seen)), network)
        guesses = np.repeat(xy[None, trips.bounds[:-1] + seen - 1], len(METHODS), axis=0)
        for trip in range(len(trips)):
            try:
                here = position(trip)
            except UnanswerableError:
                continue  # not yet on the map, where the last fix is all that any method has
            guesses[0, trip] = predictor.estimate(predictor.predict(here))
            guesses[1, trip] = predictor.estimate(predictor.before_driving(here))
        return distances(guesses, xy[trips.bounds[1:] - 1]) / 1000

    methods: dict[str, dict[str, float | None]] = {name: {} for name in METHODS}
    for done, km in enumerate(in_parallel(errors, SHARES, jobs)):
        ledger.progress("Scoring destinations", done + 1, len(SHARES))
        for name, row in zip(METHODS, km, strict=True):
            methods[name][str(SHARES[done])] = mean(row)
    return {"trips": len(trips), "unit": "km", "methods": methods}
