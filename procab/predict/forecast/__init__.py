"""Forecasts for trips under way: next turn, destination, arrival time and hazards.

- `position` reduces a matched partial trip to its first and present states.
- `goals`, `similarity`, `prior`, `destination_features` and `destination` give the posterior over
  goals, which `places` summarises for users.
- `posterior` sums the road ahead over those goals, for `turn`, `arrival` and `hazards`.
- `inference` joins these for a block of trips, and `known` does so if their destinations are known.
- `forecast` gives one trip's view of its block.
- `under_way` splits a batch into blocks, by its contexts and incidents.
- `answers`, `frames` and `tracker` give the results to users.
"""

from procab.predict.forecast.arrival import ArrivalPredictor
from procab.predict.forecast.destination import DestinationPredictor, PointEstimate
from procab.predict.forecast.destination_features import BAYES_WEIGHTS, DEPARTURE_KEYS, STATIC_KEYS
from procab.predict.forecast.forecast import Forecast
from procab.predict.forecast.frames import (
    append_idle_vehicles,
    continuation_results,
    destination_results,
    turn_results,
)
from procab.predict.forecast.goals import PLACE_RADIUS_M, Goals, grid_cells
from procab.predict.forecast.inference import GoalInference, Predictors
from procab.predict.forecast.known import KnownInference
from procab.predict.forecast.places import geometric_median, geometric_medians
from procab.predict.forecast.position import PositionColumns, TripLocator, TripPosition
from procab.predict.forecast.posterior import KnownPosteriors
from procab.predict.forecast.prior import DestinationPrior, new_place_share
from procab.predict.forecast.similarity import TripSimilarity
from procab.predict.forecast.tracker import Tracker
from procab.predict.forecast.under_way import Forecaster, KnownDestination, TripsUnderWay

__all__ = [
    "BAYES_WEIGHTS",
    "DEPARTURE_KEYS",
    "PLACE_RADIUS_M",
    "STATIC_KEYS",
    "ArrivalPredictor",
    "DestinationPredictor",
    "DestinationPrior",
    "Forecast",
    "Forecaster",
    "GoalInference",
    "Goals",
    "KnownDestination",
    "KnownInference",
    "KnownPosteriors",
    "PointEstimate",
    "PositionColumns",
    "Predictors",
    "Tracker",
    "TripLocator",
    "TripPosition",
    "TripSimilarity",
    "TripsUnderWay",
    "append_idle_vehicles",
    "continuation_results",
    "destination_results",
    "geometric_median",
    "geometric_medians",
    "grid_cells",
    "new_place_share",
    "turn_results",
]
