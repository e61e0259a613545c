from procab._util import Bools, Floats, Ints
from procab.network import NearbyRoads

def nearest_positions(
    near: NearbyRoads,
    radius: Floats,
    segment_state: Ints,
    segment_length: Floats,
    avoided: Bools | None,
    margin_m: float,
    max_radius: float,
    max_count: int,
) -> tuple[Ints, Floats, Floats, Ints, bool]: ...
