"""When each piece of a route was entered, and which pieces the log does not witness."""

import numpy as np

from procab.arrays import Flags, Floats, Ints, bounds_of, ranges


def passing_times(
    driven: Floats, opens: Flags, piece: Ints, into_piece: Floats, time: Floats
) -> Floats:
    """The time at the start of each piece, at a steady speed between the matched fixes round it.

    Args:
        driven: The length of each piece.
        opens: Which pieces follow a gap; the first of their fixes is at their start.
        piece: The piece of each matched fix, in order.
        into_piece: How far each of those is from its piece's start.
        time: When each was taken.
    """
    # Whole centimetres add up exactly, wherever in the batch a trip lies.
    begin = bounds_of(np.round(100 * driven).astype(np.int64))[:-1]
    at = begin[piece] + np.round(100 * into_piece).astype(np.int64)
    after = np.searchsorted(piece, np.arange(len(driven)))
    before = np.where(opens, after, after - 1)
    share = (begin - at[before]) / np.maximum(at[after] - at[before], 1)
    return (time[before] + share.clip(0, 1) * (time[after] - time[before])).round(1)


def unwitnessed(opens: Flags, piece: Ints, after_silence: Flags) -> Flags:
    """The pieces that lie wholly between the two matched fixes round a silence."""
    inferred = np.zeros(len(opens), bool)
    later = np.flatnonzero(after_silence[1:]) + 1
    inferred[ranges(piece[later - 1] + 1, np.maximum(piece[later] - piece[later - 1] - 1, 0))] = (
        True
    )
    return inferred
