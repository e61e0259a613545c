"""Conversion of the particle filter's raw output into `MatchedTracks`."""

from typing import NamedTuple

import numpy as np

from procab._util import (
    ArrayDict,
    Bools,
    Floats,
    Ints,
    concat_ranges,
    distances,
    group_sums,
    indptr_from_sizes,
)
from procab.matching.goodness_of_fit import on_route_probability
from procab.matching.matches import MatchedTracks, Unmatched
from procab.matching.motion import OFF_MAP_DISTANCE_M, SAME_PLACE_M, Motion
from procab.network import Network

# A piece that is no longer than this was touched but not driven.
MIN_PIECE_LENGTH_M = 0.01


class FilterOutput(NamedTuple):
    """The routes that the filter found.

    Attributes:
        indptr: Which pieces belong to each trip.
        segment: Each piece's segment.
        starts_run: Whether each piece is the first of its trip, or follows a gap.
        start: The offset on its segment at which each piece begins.
        end: The offset at which each piece ends.
        rival_odds: For each piece, the summed odds of the rival routes that avoid it.
        fix_piece: Each fix's piece; -1 if it is unmatched.
        fix_offset: Each fix's offset on the segment of its piece.
        fix_distance: Each fix's distance from that point.
    """

    indptr: Ints
    segment: Ints
    starts_run: Bools
    start: Floats
    end: Floats
    rival_odds: Floats
    fix_piece: Ints
    fix_offset: Floats
    fix_distance: Floats


def read_out(
    output: FilterOutput, motion: Motion, network: Network, has_candidates: Bools
) -> MatchedTracks:
    """Tidy the routes' ends, time their pieces, and say why each unmatched fix was left out.

    Values are rounded as in the trip record, so that logs and their records give the same model.
    """
    output = _drop_empty_ends(output)
    confidence = _confidences(output, motion)
    output = _project_logged_positions(output, motion, network)
    start = output.start.round(2)
    end = np.maximum(output.start, output.end).round(2)
    matched = output.fix_piece >= 0
    piece = output.fix_piece[matched]
    offset = output.fix_offset.round(2)
    offset[matched] = offset[matched].clip(start[piece], end[piece])
    into_piece = offset[matched] - start[piece]
    pieces: ArrayDict = {
        "segment": output.segment,
        "start": start,
        "end": end,
        "entered": _entry_times(
            end - start, output.starts_run, piece, into_piece, motion.time[matched]
        ),
        "starts_run": output.starts_run,
        "inferred": _find_inferred(len(start), output.fix_piece, motion),
        "confidence": confidence.round(3),
    }
    piece_or_reason = np.select(
        [matched, _are_off_map(motion, network, ~matched), has_candidates],
        [output.fix_piece - output.indptr[motion.trip], Unmatched.OFF_THE_MAP, Unmatched.OUTLIER],
        Unmatched.NO_ROAD_NEARBY,
    )
    fix_matches: ArrayDict = {
        "piece": piece_or_reason,
        "offset": offset,
        "distance": np.hypot(output.fix_distance, motion.off_course_m).round(2),
    }
    return MatchedTracks(motion.trips, pieces, output.indptr, fix_matches)


def _drop_empty_ends(output: FilterOutput) -> FilterOutput:
    """Drop the empty pieces at either end of each run, and give their fixes to the neighbours.

    They arise where a fix at a junction touches a road that was never driven.
    """
    starts_run = output.starts_run
    ends_run = np.roll(starts_run, -1)
    is_driven = output.end > output.start + MIN_PIECE_LENGTH_M
    # A run must keep one piece, even if it has nothing but empty ends.
    is_only_piece = starts_run & (ends_run | np.roll(ends_run & ~is_driven, -1))
    keep = is_driven | ~(starts_run | ends_run) | is_only_piece

    matched = output.fix_piece >= 0
    old_piece = output.fix_piece[matched]
    piece = output.fix_piece.copy()
    piece[matched] = np.cumsum(keep)[old_piece] - 1 + (starts_run & ~keep)[old_piece]
    # A fix moves to the start of the next piece, or to the end of the previous one.
    offset = output.fix_offset.copy()
    offset[matched] = np.select(
        [keep[old_piece], starts_run[old_piece]], [offset[matched], 0], np.inf
    )
    return FilterOutput(
        indptr=indptr_from_sizes(group_sums(keep, output.indptr).astype(np.int64)),
        segment=output.segment[keep],
        starts_run=np.diff(np.cumsum(starts_run)[keep], prepend=0) > 0,
        start=output.start[keep],
        end=output.end[keep],
        rival_odds=output.rival_odds[keep],
        fix_piece=piece,
        fix_offset=offset,
        fix_distance=output.fix_distance,
    )


def _project_logged_positions(
    output: FilterOutput, motion: Motion, network: Network
) -> FilterOutput:
    """Give each smoothed fix the offset and the distance of the position that was logged."""
    fix = np.flatnonzero((output.fix_piece >= 0) & motion.noise.any(axis=1))
    if len(fix) == 0:
        return output
    shapes = network.shapes
    segment = output.segment[output.fix_piece[fix]]
    length = shapes.length[segment]
    noise = motion.noise[fix]
    smoothed_offset = np.minimum(output.fix_offset[fix], length)
    bearing = np.radians(shapes.bearing(segment, smoothed_offset - 1, smoothed_offset + 1))
    along = noise[:, 0] * np.sin(bearing) + noise[:, 1] * np.cos(bearing)
    offset = output.fix_offset.copy()
    offset[fix] = (smoothed_offset + along).clip(0, length)
    distance = output.fix_distance.copy()
    distance[fix] = distances(motion.xy[fix] + noise, shapes.point_at(segment, offset[fix]))
    return output._replace(fix_offset=offset, fix_distance=distance)


def _are_off_map(motion: Motion, network: Network, is_unmatched: Bools) -> Bools:
    """Tell which of the unmatched fixes were logged far from every road."""
    distance = motion.nearest_road_m.copy()
    fix = np.flatnonzero(is_unmatched & motion.noise.any(axis=1))
    logged_xy = motion.xy[fix] + motion.noise[fix]
    distance[fix] = network.spatial_index.distance_to_road(logged_xy, OFF_MAP_DISTANCE_M)
    return np.isinf(distance)


def _confidences(output: FilterOutput, motion: Motion) -> Floats:
    """Compute the probability of each piece: that a route explains the fixes, and that it is this.

    The first is a mean over the piece's fixes. A piece without any takes that of the next fix.
    """
    matched = output.fix_piece >= 0
    on_route = on_route_probability(output.fix_distance, motion)[matched]
    indptr = np.searchsorted(output.fix_piece[matched], np.arange(len(output.segment) + 1))
    count = np.diff(indptr)
    mean = group_sums(on_route, indptr) / np.maximum(count, 1)
    return np.where(count > 0, mean, on_route[indptr[:-1]]) / (1 + output.rival_odds)


def _entry_times(
    length: Floats, starts_run: Bools, piece: Ints, into_piece: Floats, time: Floats
) -> Floats:
    """Interpolate the time at the start of each piece, linearly between the matched fixes.

    Args:
        length: The length of each piece.
        starts_run: Which pieces follow a gap; the first of their fixes is at their start.
        piece: The piece of each matched fix, in order.
        into_piece: Each matched fix's distance from the start of its piece.
        time: Each matched fix's time.
    """
    # Whole centimetres add up exactly, wherever in the batch a trip lies.
    piece_cm = indptr_from_sizes(np.round(100 * length).astype(np.int64))[:-1]
    fix_cm = piece_cm[piece] + np.round(100 * into_piece).astype(np.int64)
    after = np.searchsorted(piece, np.arange(len(length)))
    before = np.where(starts_run, after, after - 1)
    fraction = (piece_cm - fix_cm[before]) / np.maximum(fix_cm[after] - fix_cm[before], 1)
    entered: Floats = time[before] + fraction.clip(0, 1) * (time[after] - time[before])
    return entered.round(3)


def _find_inferred(piece_count: int, fix_piece: Ints, motion: Motion) -> Bools:
    """Flag the pieces that were driven wholly during a silence, or during a run of outliers."""
    fix = np.flatnonzero(fix_piece >= 0)
    before, after = fix[:-1], fix[1:]
    has_moved = distances(motion.xy[after], motion.xy[before]) > SAME_PLACE_M
    spans_outliers = (np.diff(fix) > 2) & has_moved
    spans_silence = np.diff(np.cumsum(motion.follows_silence)[fix]) > 0
    is_unobserved = spans_outliers | spans_silence
    start = fix_piece[before[is_unobserved]] + 1
    stop = fix_piece[after[is_unobserved]]
    inferred = np.zeros(piece_count, bool)
    inferred[concat_ranges(start, np.maximum(stop - start, 0))] = True
    return inferred
