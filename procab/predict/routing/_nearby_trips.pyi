from procab._util import Floats, Ints

def nearest_within(
    trips: Floats, queries: Floats, radius: Floats, count: int
) -> tuple[Ints, Floats, Ints]: ...
