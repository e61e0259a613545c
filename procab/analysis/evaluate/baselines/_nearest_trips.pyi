from procab._util import Floats, Ints

def nearest_trips(
    states: Ints,
    origins: Floats,
    trips_by_state: Ints,
    indptr: Ints,
    trip_origins: Floats,
    penalty_m: float,
    count: int,
) -> Ints: ...
