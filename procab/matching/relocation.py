"""Move matches from a map onto the same map with further repairs, without matching again."""

from dataclasses import replace

import numpy as np

from procab._util import group_ids, run_starts
from procab.matching.matches import Matches
from procab.network import Correspondence, Network


def onto_repaired(matches: Matches, network: Network, matched_on: Network | None = None) -> Matches:
    """Express matches on `matched_on`, or else on the drawn map, in the segments of `network`.

    The time at which a trip passes a cut is interpolated between its fixes.
    """
    matched_on = matched_on or network.drawn
    if len(network.roads) == len(matched_on.roads):
        return matches
    segment, start, end = map(matches.piece, ("segment", "start", "end"))
    parts = Correspondence(matched_on, network).pieces(segment, start, end)
    whole = group_ids(parts.indptr)
    is_first = run_starts(whole)
    is_cut = (network.provenance.span[parts.segment >> 1] != [0, 1]).any(axis=1)
    pieces = {name: column[whole] for name, column in matches.pieces.items()}
    pieces["segment"] = parts.segment
    pieces["start"] = np.where(is_cut, parts.start.round(2), pieces["start"])
    pieces["end"] = np.where(is_cut, parts.end.round(2), pieces["end"])
    pieces["starts_run"] &= is_first

    # Each fix moves on through the parts of its piece, until it lies on one.
    fix = np.flatnonzero(matches.fix_match("piece") >= 0)
    old_piece = matches.fix_piece[fix]
    piece = parts.indptr[old_piece]
    length = pieces["end"] - pieces["start"]
    into_piece = matches.fix_match("offset")[fix] - start[old_piece]
    while (
        is_beyond := (into_piece > length[piece]) & (piece + 1 < parts.indptr[old_piece + 1])
    ).any():
        into_piece -= is_beyond * length[piece]
        piece += is_beyond

    piece_m = np.cumsum(length) - length
    if len(fix):
        fix_m = piece_m[piece] + into_piece.clip(0, length[piece])
        entered = np.interp(piece_m, fix_m, matches.trips.column("time")[fix]).round(3)
        pieces["entered"] = np.where(is_first, pieces["entered"], entered)
    indptr = parts.indptr[matches.indptr]
    fix_matches = {name: column.copy() for name, column in matches.fix_matches.items()}
    fix_matches["piece"][fix] = piece - indptr[group_ids(matches.trips.indptr)[fix]]
    offset = (pieces["start"][piece] + into_piece).round(2)
    fix_matches["offset"][fix] = offset.clip(pieces["start"][piece], pieces["end"][piece])
    return replace(matches, pieces=pieces, indptr=indptr, fix_matches=fix_matches)
