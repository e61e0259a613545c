"""Propose repairs and put them on trial, in rounds, until the trips are explained."""

import itertools

import numpy as np
from scipy.spatial import KDTree

from procab._util import Bools, Floats, Ints, Ledger, group_ids, group_sums, indptr_from_sizes, indptr_from_starts, parallel_map, run_starts
from procab.learn.repairs.centrelines import resample, trace_centrelines
from procab.learn.repairs.changes import Changes, whole_segments
from procab.learn.repairs.junctions import missing_roads
from procab.learn.repairs.residuals import Fixes, forbidden_pieces, unexplained_fixes
from procab.learn.repairs import trial
from procab.learn.repairs.trial import Traffic, judge_candidates
from procab.learn.selection import MIN_CONFIDENCE
from procab.matching import GpsCalibration, MatchedTracks, Matcher, Matches, onto_repaired
from procab.network import UNITS_PER_DEGREE, AddedRoad, Network

MAX_ROUNDS = 3
# A stretch extends this far beyond its unexplained fixes, for its ends to be matched reliably.
MARGIN_FIXES = 3
MARGIN_M = 150.0
# In nats: the matcher's cost of a forbidden move when it is to keep to the law, and that of
# entering a candidate and driving a metre of it.
FORBIDDEN_COST = 50.0
CANDIDATE_COST = 2.0
CANDIDATE_COST_PER_M = 0.005
# A legal route within this many GPS tolerances may be the true one, with drift or a misdrawn road.
PARALLEL_TOLERANCES = 2.0


def find_repairs(matches: Matches, drawn: Network) -> Network:
    fixes = Fixes.of(matches, drawn)
    is_reliable = matches.mean_confidence() >= MIN_CONFIDENCE
    is_unexplained = unexplained_fixes(matches, fixes, drawn, tolerances=PARALLEL_TOLERANCES) & is_reliable[fixes.trip]
    traffic = Traffic(matches)
    changes = Changes()
    network = drawn
    closed = _driven_closed_segments(matches, drawn, drawn.segment_state < 0)
    for _ in range(MAX_ROUNDS):
        fixes = fixes.stretches(fixes.widen(is_unexplained, MARGIN_FIXES, MARGIN_M))
        if len(fixes.tracks) < trial.MIN_TRIPS:
            break
        legal = Matcher(network, surcharge=FORBIDDEN_COST * _forbidden_moves(network)).match_tracks(fixes.tracks)
        is_unexplained = unexplained_fixes(legal, fixes, network, tolerances=PARALLEL_TOLERANCES)
        roads = _propose_roads(fixes, is_unexplained, network)
        candidate = changes.with_candidates(roads, closed).applied_to(drawn)
        is_candidate = ~np.isin(whole_segments(candidate), whole_segments(network)[network.state_segment])
        cost = is_candidate * (CANDIDATE_COST + CANDIDATE_COST_PER_M * candidate.shapes.length)
        moves = candidate.all_turns
        surcharge = cost[moves.target] - CANDIDATE_COST * (is_candidate[moves.source] & is_candidate[moves.target])
        tried = Matcher(candidate, surcharge=surcharge).match_tracks(fixes.tracks)
        segments, turns = judge_candidates(tried, fixes, candidate, is_candidate, is_unexplained, traffic)
        trial.DEBUG.append(("round", len(fixes.xy), len(roads), len(closed), len(segments), len(turns)))
        if not (segments or turns):
            break
        closed = {s for s in _driven_closed_segments(tried, candidate, is_candidate) if s >= 0}
        changes = changes.with_accepted(roads, segments, turns)
        network = changes.applied_to(drawn)
    return network


def repair_map(matches: Matches, drawn: Network) -> tuple[Network, Matches]:
    network = find_repairs(matches, drawn)
    return network, Matches.join(list(Matcher(network).stream(matches.trips)))


def _forbidden_moves(network: Network) -> Bools:
    """Flag the arcs of `all_turns` that enter a closed segment, or are banned."""
    moves = network.all_turns
    is_forbidden = np.ones(moves.arc_count, bool)
    is_forbidden[moves.arcs_between(*network.turn_segments)] = False
    return is_forbidden


def _driven_closed_segments(matches: MatchedTracks, network: Network, is_closed: Bools) -> set[int]:
    segment = matches.piece("segment")
    whole, counts = np.unique(whole_segments(network)[segment[is_closed[segment]]], return_counts=True)
    return set(whole[counts >= 2].tolist())


def _propose_roads(fixes: Fixes, is_unexplained: Bools, network: Network) -> list[AddedRoad]:
    """Propose roads where trips are unexplained. Of roads that overlap, only the first is kept."""
    tolerance = float(np.median(fixes.tolerance_m))
    proposed: list[AddedRoad] = []
    taken = np.zeros((0, 2))
    for line in trace_centrelines(fixes, is_unexplained, trial.MIN_TRIPS):
        tree = KDTree(taken)
        for road in missing_roads(line, network, tolerance):
            lon, lat = road.shape_points.T / UNITS_PER_DEGREE
            points = resample(network.shapes.project(lat, lon))
            if np.mean(tree.query(points)[0] < tolerance) < 0.6:
                proposed.append(road)
                taken = np.vstack([taken, points])
    return proposed
