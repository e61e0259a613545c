from procab._util import Floats, Ints
from procab.core.paths import DrawnWalks
from procab.predict.routing.endpoints import EndpointPairs

def allocate_draws(
    endpoints: EndpointPairs, best: Ints, draw_counts: Floats, state_count: int
) -> tuple[Ints, Ints, Ints, Ints]: ...
def merge_walks(
    cheapest_turns: Ints, cheapest_indptr: Ints, drawn: DrawnWalks, seed_indptr: Ints
) -> tuple[Ints, Ints, Ints, Floats]: ...
def group_by_query(pair: Ints, pair_indptr: Ints) -> tuple[Ints, Ints]: ...
def follow_turns(
    endpoints: EndpointPairs,
    pair: Ints,
    turns: Ints,
    indptr: Ints,
    target: Ints,
    state_length: Floats,
    turn_cost: Floats,
) -> tuple[Ints, Ints, Floats, Floats, Floats, Floats]: ...
