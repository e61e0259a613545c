"""Propose repairs and put them on trial, in rounds, until no more are accepted."""

import numpy as np
from scipy.spatial import KDTree

from procab._util import Bools, Floats, Ledger
from procab.learn.repairs.centrelines import resample, trace_centrelines
from procab.learn.repairs.changes import Changes, are_never_opened, whole_segments
from procab.learn.repairs.evidence import tracks_by_repair
from procab.learn.repairs.junctions import missing_roads
from procab.learn.repairs.residuals import Fixes, unexplained_fixes
from procab.learn.repairs.trial import MIN_TRIPS, Traffic, Trial
from procab.learn.selection import MIN_CONFIDENCE
from procab.matching import MatchedTracks, Matcher, Matches
from procab.network import UNITS_PER_DEGREE, AddedRoad, Network, apply_repairs, select_repairs

# One repair can reveal the next, as where a missing road leads to a closed one.
MAX_ROUNDS = 3
# A stretch extends this far beyond its unexplained fixes, for its ends to be matched reliably.
MARGIN_FIXES = 2
MARGIN_M = 120.0
# A legal route within this many GPS tolerances may be the true one, with drift or a misdrawn road.
PARALLEL_TOLERANCES = 2.0
# In nats: the matcher's cost of a forbidden move when it is to keep to the law, and its costs of
# turning onto the candidates and of driving a metre on them.
FORBIDDEN_COST = 50.0
CANDIDATE_COST = 2.0
CANDIDATE_COST_PER_M = 0.005
# A closed segment that was matched this often is tried without the matcher's usual penalty.
MIN_CLOSED_PASSAGES = 2
# A road is not proposed if this share of it lies along those that are proposed already.
MAX_OVERLAP = 0.6


def repair_map(matches: Matches, drawn: Network, ledger: Ledger) -> Network:
    """Repair the map that these trips were matched on; `drawn` itself if none needs a repair."""
    if matches.trips.are_paths.any():
        return drawn
    fixes = Fixes.of(matches, drawn)
    is_unexplained = unexplained_fixes(matches, fixes, drawn, tolerances=PARALLEL_TOLERANCES)
    is_unexplained &= (matches.mean_confidence() >= MIN_CONFIDENCE)[fixes.trip]
    is_unexplained &= fixes.are_between(matches.fix_match("piece") >= 0)
    fixes = first_stretches = _stretches(fixes, is_unexplained)
    closed = _driven_segments(matches, drawn, drawn.segment_state < 0)
    traffic = Traffic(matches)
    changes = Changes()
    network = drawn
    for finished in range(MAX_ROUNDS):
        if len(fixes.tracks) < MIN_TRIPS:
            break
        ledger.progress("Repairing the map", finished, MAX_ROUNDS)
        legal = _match(fixes, network, FORBIDDEN_COST * _forbidden_moves(network))
        is_needed = unexplained_fixes(legal, fixes, network, tolerances=PARALLEL_TOLERANCES)
        roads = _propose_roads(fixes, is_needed, network)
        extended = changes.with_candidates(roads, closed).applied_to(drawn)
        open_segments = whole_segments(network)[network.state_segment]
        is_candidate = ~np.isin(whole_segments(extended), open_segments)
        tried = _match(fixes, extended, _candidate_costs(extended, is_candidate))
        segments, turns = Trial(tried, fixes, extended, is_candidate).accepted(is_needed, traffic)
        if not (segments or turns):
            break
        changes = changes.with_accepted(roads, segments, turns)
        network = changes.applied_to(drawn)
        closed = _driven_segments(tried, extended, is_candidate)
        # Elsewhere another round would find what this one did.
        changed = np.isin(whole_segments(extended), [*segments, *(turn[1] for turn in turns)])
        is_near = fixes.are_near(is_needed, np.flatnonzero(changed), extended)
        fixes = fixes.stretches(np.isin(fixes.track, fixes.track[is_near]))
    return _without_unused_repairs(network, first_stretches)


def _stretches(fixes: Fixes, is_unexplained: Bools) -> Fixes:
    return fixes.stretches(fixes.widen(is_unexplained, MARGIN_FIXES, MARGIN_M))


def _match(fixes: Fixes, network: Network, surcharge: Floats | None = None) -> MatchedTracks:
    return Matcher(network, surcharge=surcharge).match_tracks(fixes.tracks)


def _forbidden_moves(network: Network) -> Bools:
    """Flag the arcs of `all_turns` that are banned, or that enter or leave a closed segment."""
    moves = network.all_turns
    is_forbidden = np.ones(moves.arc_count, bool)
    is_forbidden[moves.arcs_between(*network.turn_segments)] = False
    return is_forbidden


def _candidate_costs(network: Network, is_candidate: Bools) -> Floats:
    """Compute the surcharge on each move, which makes the matcher prefer the known roads."""
    source, target = network.all_turns.source, network.all_turns.target
    cost = (
        CANDIDATE_COST * ~is_candidate[source]
        + CANDIDATE_COST_PER_M * network.shapes.length[target]
    )
    return np.where(is_candidate[target], cost, 0)


def _driven_segments(matches: MatchedTracks, network: Network, is_closed: Bools) -> set[int]:
    """Find the drawn segments, among the closed ones, that were matched several times."""
    segment = matches.piece("segment")
    segment = segment[is_closed[segment] & ~are_never_opened(segment, network)]
    whole = whole_segments(network)[segment]
    driven, counts = np.unique(whole[whole >= 0], return_counts=True)
    return set(driven[counts >= MIN_CLOSED_PASSAGES].tolist())


def _propose_roads(fixes: Fixes, is_unexplained: Bools, network: Network) -> list[AddedRoad]:
    """Propose roads where trips are unexplained. Of roads that overlap, only the first is kept."""
    tolerance = float(np.median(fixes.tolerance_m))
    proposed: list[AddedRoad] = []
    taken = np.zeros((0, 2))
    for line in trace_centrelines(fixes, is_unexplained, MIN_TRIPS):
        tree = KDTree(taken)
        for road in missing_roads(line, network, tolerance):
            lon, lat = road.shape_points.T / UNITS_PER_DEGREE
            points = resample(network.shapes.project(lat, lon))
            if np.mean(tree.query(points)[0] < tolerance) < MAX_OVERLAP:
                proposed.append(road)
                taken = np.vstack([taken, points])
    return proposed


def _without_unused_repairs(network: Network, stretches: Fixes) -> Network:
    """Drop the repairs whose trips have gone over to those of later rounds."""
    if not network.repairs:
        return network
    users = tracks_by_repair(_match(stretches, network), network)
    is_used = np.array([len(tracks) >= MIN_TRIPS for tracks in users])
    return apply_repairs(network.drawn, select_repairs(network.repairs, is_used))
