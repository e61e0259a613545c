from typing import Any

from procab._util import Floats, Ints

def driven_pieces(indptr: Ints, metres: Floats) -> tuple[Ints, Ints]: ...
def sum_pieces(
    indptr: Ints, segment: Ints, metres: Floats, segment_m: Floats, segment_s: Floats, period: Ints
) -> Floats: ...
def list_runs(indptr: Ints, code: Ints, labels: tuple[str, ...] | None) -> list[list[Any]]: ...
def list_repairs(
    indptr: Ints,
    segment: Ints,
    segment_state: Ints,
    state_segment: Ints,
    turn_indptr: Ints,
    turn_target: Ints,
    segment_repair: Ints,
    turn_repair: Ints,
) -> list[list[int]]: ...
