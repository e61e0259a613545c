"""Models with costs of our choosing."""

import numpy as np
from sketch import network_of

from procab import Model
from procab.learn import features
from procab.matching import Calibration
from procab.model import FittedModel, Training, TripEnds
from procab.paths import dissection_rank

WEIGHTS = {"km of residential": 9, "soft left": 1.5, "soft right": 1, "u-turn": 5}


def planted_model(ways, weights=WEIGHTS, trips=(), left_map=()):
    """`trips` are pairs of first and last states, and `left_map` numbers those that drove off."""
    network = network_of(ways)
    road_features, nothing = features(network), np.zeros(network.turns.arc_count, np.int64)
    first, last = np.array(trips, np.int64).reshape(-1, 2).T
    offset, left = np.full(len(first), 50.0), np.isin(np.arange(len(first)), left_map)
    return Model(
        FittedModel(
            network=network,
            rank=dissection_rank(network.turns),
            cost=road_features.values @ road_features.weights(weights),
            weights=weights,
            ends=TripEnds(first, offset, last, offset, left, 0.1),
            calibration=Calibration(),
            timezone="UTC",
            training=Training(
                len(first),
                True,
                0,
                0.0,
                nothing,
                np.zeros(network.segment_count, np.int64),
                nothing[:0],
            ),
        )
    )
