from .answers import Answer
from .errors import UnanswerableError, UnplacedPointError
from .frames import answer_frame
from .itineraries import Itineraries, join_legs
from .route import Route, Routes
from .snap import MAX_SNAP_DISTANCE_M, are_on_map, states_without_ends
from .snap_limits import SnapLimits, nearest_roads
from .unknown_context import ContextCheck

__all__ = [
    "MAX_SNAP_DISTANCE_M",
    "Answer",
    "ContextCheck",
    "Itineraries",
    "Route",
    "Routes",
    "SnapLimits",
    "UnanswerableError",
    "UnplacedPointError",
    "answer_frame",
    "are_on_map",
    "join_legs",
    "nearest_roads",
    "states_without_ends",
]
