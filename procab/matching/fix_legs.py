"""Cut matched routes into legs that run from fix to fix."""

from typing import NamedTuple

import numpy as np

from procab._util import (
    Bools,
    Floats,
    Ints,
    concat_ranges,
    group_sums,
    indptr_from_sizes,
    run_starts,
)
from procab.matching.matches import MatchedTracks


class FixLegs(NamedTuple):
    """The legs of the parts of some tracks. A part has two matched fixes or more, and no gap.

    Attributes:
        leg_counts: The number of legs of each part.
        confidence: Each part's mean confidence, weighted by length.
        indptr: Which pieces belong to each leg.
        segment: The segment of each piece.
        start: The offset at which each piece begins.
        end: The offset at which each piece ends.
        fix_part: The part of each fix; -1 if it is in none.
        fix_segment: The segment of each fix; -1 if it is in no part.
        fix_offset: Its offset there, which never falls back.
        fix_confidence: The confidence of its piece.
    """

    leg_counts: Ints
    confidence: Floats
    indptr: Ints
    segment: Ints
    start: Floats
    end: Floats
    fix_part: Ints
    fix_segment: Ints
    fix_offset: Floats
    fix_confidence: Floats


def cut_at_fixes(matched: MatchedTracks, is_stop: Bools) -> FixLegs:
    """Make a leg from each fix that is a stop to the next such fix of its part."""
    fix_piece = matched.fix_piece
    fixes = np.flatnonzero(fix_piece >= 0)
    run = np.cumsum(matched.piece("starts_run"))[fix_piece[fixes]]
    has_company = np.bincount(run)[run] > 1
    fixes = fixes[has_company]
    starts_part = run_starts(run[has_company])
    part = np.cumsum(starts_part) - 1
    piece = fix_piece[fixes]
    offset = matched.fix_match("offset")[fixes]
    # GPS error can put a fix behind the one before it.
    for later in np.flatnonzero(~run_starts(piece)).tolist():
        offset[later] = max(offset[later], offset[later - 1])

    stops = np.flatnonzero(is_stop[fixes])
    has_next = part[stops[:-1]] == part[stops[1:]]
    first = stops[:-1][has_next]
    last = stops[1:][has_next]
    sizes = piece[last] + 1 - piece[first]
    pieces = concat_ranges(piece[first], sizes)
    indptr = indptr_from_sizes(sizes)
    start = matched.piece("start")[pieces]
    end = matched.piece("end")[pieces]
    start[indptr[:-1]] = offset[first]
    end[indptr[1:] - 1] = offset[last]

    leg_counts = np.bincount(part[first], minlength=starts_part.sum())
    part_indptr = indptr[indptr_from_sizes(leg_counts)]
    # A part of no length still has a confidence.
    weight = end - start + 1e-6
    confidence = group_sums(weight * matched.piece("confidence")[pieces], part_indptr)
    confidence /= np.maximum(group_sums(weight, part_indptr), 1e-6)

    def by_fix(values: np.ndarray, missing: float) -> np.ndarray:
        spread = np.full(len(fix_piece), missing, values.dtype)
        spread[fixes] = values
        return spread

    return FixLegs(
        leg_counts,
        confidence,
        indptr,
        matched.piece("segment")[pieces],
        start,
        end,
        by_fix(part, -1),
        by_fix(matched.piece("segment")[piece], -1),
        by_fix(offset, 0),
        by_fix(matched.piece("confidence")[piece], 0),
    )
