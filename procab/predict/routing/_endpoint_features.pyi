from procab._util import Bools, Floats, Ints
from procab.model import FittedModel
from procab.predict.snap import SnapCandidates

class GeometricFeatures:
    def __init__(
        self, length: Floats, is_two_way: Bools, is_origin: bool, error_scale_m: float
    ) -> None: ...
    def fill(
        self,
        matrix: Floats,
        points: Floats,
        positions: SnapCandidates,
        indptr: Ints,
        around: Floats,
    ) -> None: ...

class TripCounts:
    def __init__(
        self,
        model: FittedModel,
        points: Floats,
        states: Ints,
        other_points: Floats | None,
        vehicle: Ints | None,
        max_trips: int,
    ) -> None: ...
    def fill(
        self,
        matrix: Floats,
        points: Floats,
        other_points: Floats,
        vehicle: Ints,
        left_out: Ints | None,
        state: Ints,
        indptr: Ints,
    ) -> None: ...
