"""Routes, destinations and turns from a fitted model."""

from procab.predict.destination import DestinationPredictor
from procab.predict.position import Position, locate
from procab.predict.route import RoutePredictor
from procab.predict.snap import UnanswerableError
from procab.predict.turn import TurnPredictor

__all__ = [
    "DestinationPredictor",
    "Position",
    "RoutePredictor",
    "TurnPredictor",
    "UnanswerableError",
    "locate",
]
