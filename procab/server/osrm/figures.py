"""Round the parts of a leg so that they add up to it."""

import numpy as np

from procab._util import Floats


def round_parts(parts: Floats, total: float) -> Floats:
    """Round the running sum of some parts to a tenth, so that they add up to the rounded total."""
    running = np.minimum(np.cumsum(parts).round(1), total)
    running[-1] = total
    rounded: Floats = np.diff(running, prepend=0).round(1)
    return rounded
