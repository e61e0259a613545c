from collections.abc import Sequence

from procab._util import Floats, Ints
from procab.model.constants import DestinationConstants

FIX_FEATURE_KEYS: tuple[str, ...]

class FixFeatures:
    def __init__(self, goals_km: Floats, constants: DestinationConstants) -> None: ...
    def values(self, log_likelihoods: Floats, points_km: Floats) -> Floats: ...
    def add_weighted(
        self, scores: Floats, weights: Floats, log_likelihoods: Floats, points_km: Floats
    ) -> None: ...

class EndCounter:
    def __init__(self, cell: Ints, origins: Floats, hour: Ints, inverse_share: Floats) -> None: ...
    def log_ratios(
        self,
        ends: Ints,
        first: Ints,
        stop: Ints,
        origins: Floats | None,
        scale_m: float,
        max_distance_m: float,
        hour_weights: Floats | None,
        pseudocount: float,
    ) -> Floats: ...

def add_weighted(
    totals: Floats, weights: Floats, features: Sequence[Floats], cell: Ints | None
) -> None: ...
