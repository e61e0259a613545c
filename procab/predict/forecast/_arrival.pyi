from collections.abc import Sequence

from procab._util import Floats

def seconds_to_goals(
    log_sums: Sequence[Floats], timed_log_sums: Floats, cost_per_second: float, beyond_s: Floats
) -> Floats: ...
def cdfs(
    goal_seconds: Sequence[Floats],
    more_s: Floats,
    slowdown: Floats,
    probability: Floats,
    shift_s: float,
    edges: Floats,
    kernel: Floats,
) -> Floats: ...
