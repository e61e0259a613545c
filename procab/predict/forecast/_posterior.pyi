from collections.abc import Sequence

from procab._util import Floats, Ints

def mix_ends(
    shares: Floats,
    end_goal: Ints,
    neighbours: Ints,
    spread_share: float,
    known_share: float,
    on_map_count: int,
    base_distribution: Floats,
    min_base_share: float,
) -> Floats: ...
def log_likelihoods(
    from_here: Sequence[Floats], from_start: Sequence[Floats], on_map_count: int
) -> Floats: ...
def softmax(
    rows: Floats, likelihood_weight: float, scores: Floats, goal_counts: Ints, totals: Floats
) -> None: ...
def near_goal_weights(
    probability: Floats, log_sums: Sequence[Floats], min_log_sum: float
) -> tuple[Floats, Ints]: ...
def likeliest_goals(
    log_probability: Floats, from_here: Sequence[Floats], trips: Ints, from_via: Sequence[Floats]
) -> Ints: ...
def copy_rows(matrix: Floats) -> list[Floats]: ...
