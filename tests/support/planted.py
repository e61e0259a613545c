"""Models with costs of our choosing."""

import numpy as np
from sketch import latlon, network_of, way

from procab import Model
from procab.core.paths import nested_dissection_rank
from procab.matching import GpsCalibration
from procab.model import (
    DEFAULT_FEATURES,
    FittedModel,
    TrainingSummary,
    TripEnds,
    road_feature_matrix,
)
from procab.network import Network
from procab.predict.forecast import TripPosition

WEIGHTS = {"km of residential": 9, "left": 1.5, "right": 1, "u-turn": 5}


def planted_model(ways, weights=WEIGHTS, trips=(), left_map=(), features=DEFAULT_FEATURES, **more):
    """Build a model with these weights by label, without fitting it.

    `ways` is a network, or the ways of one. `trips` are pairs of a first and a last state, and
    `left_map` holds the indices of those that drove off the map.
    """
    network = ways if isinstance(ways, Network) else network_of(ways, **more)
    default_features = road_feature_matrix(network, features)
    named_features = road_feature_matrix(network, weights)
    first_state, last_state = np.array(trips, np.int64).reshape(-1, 2).T
    trip_count = len(first_state)
    offset = np.full(trip_count, 50.0)
    has_left_map = np.isin(np.arange(trip_count), left_map)
    return Model(
        FittedModel(
            network=network,
            elimination_rank=nested_dissection_rank(network.turns),
            cost=default_features.values @ default_features.weights(weights),
            features=named_features.features,
            weights=named_features.weights(weights),
            weights_without_offsets=named_features.weights(weights),
            trip_ends=TripEnds(
                first_state, offset, last_state, offset, has_left_map, return_probability=0.1
            ),
            gps_calibration=GpsCalibration(),
            timezone="UTC",
            training=TrainingSummary(
                trips=trip_count,
                converged=True,
                evaluations=0,
                log_likelihood=0.0,
                turn_counts=np.zeros(network.turns.arc_count, np.int64),
                segment_counts=np.zeros(network.segment_count, np.int64),
                fix_hashes=np.zeros(0, np.int64),
            ),
        )
    )


def query(origin, destination, **columns):
    """Build one row of queries, between two points in metres."""
    names = "from_lat", "from_lon", "to_lat", "to_lon"
    return dict(zip(names, (*latlon(*origin), *latlon(*destination)), strict=True)) | columns


def fork():
    """Sketch one-way roads to the east: way 1, then the straight 3 or the longer 4, then 2."""
    corners = [
        [(-400, 0), (0, 0)],
        [(1000, 0), (1400, 0)],
        [(0, 0), (1000, 0)],
        [(0, 0), (500, 300), (1000, 0)],
    ]
    names = "West", "East", "Straight", "Bow"
    return [way(*c, oneway="yes", name=name) for c, name in zip(corners, names, strict=True)]


def position_on(fitted, first_state, state, offset=10.0):
    """Build the position of a trip that began on `first_state` and is on `state`."""
    segments = fitted.network.state_segment[[first_state, state]]
    origin, point = fitted.network.shapes.point_at(segments, np.full(2, offset))
    return TripPosition(first_state, offset, origin, state, offset, point)
