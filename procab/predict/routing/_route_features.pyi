from procab._util import Floats, Ints
from procab.model import RouteConstants
from procab.predict.routing._trip_index import TripIndex
from procab.predict.routing.candidates import CandidateRoutes
from procab.predict.snap import SnapCandidates

class StateSets:
    def __init__(self, indptr: Ints, states: Ints, state_count: int) -> None: ...
    def metres_within(self, routes: CandidateRoutes, chosen: Ints) -> Floats: ...
    def similar_metres(
        self,
        routes: CandidateRoutes,
        index: TripIndex,
        constants: RouteConstants,
        straight_share: float,
    ) -> Floats: ...

class TripEndDensity:
    def __init__(
        self, state: Ints, offset: Floats, state_count: int, scale_m: float, pseudocount: float
    ) -> None: ...
    def log_counts(self, positions: SnapCandidates, rows: Ints) -> Floats: ...
