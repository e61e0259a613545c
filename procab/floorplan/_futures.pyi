import numpy as np
from numpy.typing import NDArray

from procab._util import Bools, Floats, Ints

def expected_headings(
    indptr: Ints,
    target: Ints,
    cost: Floats,
    moves: Floats,
    value: Floats,
    headings: NDArray[np.float32],
) -> int: ...
def steer(
    paths: Floats,
    starts: Floats,
    goals: Ints,
    stop_radii: Floats,
    goal_cells: Floats,
    headings: NDArray[np.float32],
    nearest_state: Ints,
    depth: Floats,
    gains: Floats,
    pass_radius: float,
) -> None: ...
def are_clear(paths: Floats, depth: Floats) -> Bools: ...
def k_medians(paths: Floats, draws: Floats, iterations: int) -> tuple[Floats, Ints]: ...
