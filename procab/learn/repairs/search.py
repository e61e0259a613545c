"""Propose repairs and put them on trial, in rounds."""

import numpy as np

from procab._util import Bools, Floats, Ledger, parallel_map
from procab.learn.repairs.changes import Changes, are_never_opened, whole_segments
from procab.learn.repairs.evidence import tracks_by_repair
from procab.learn.repairs.proposals import RoadProposer
from procab.learn.repairs.residuals import OFF_ROAD_TOLERANCES, Fixes, unexplained_fixes
from procab.learn.repairs.trial import MIN_TRIPS, Traffic, Trial
from procab.learn.repairs.witnesses import are_aligned, without_copies
from procab.matching import GpsCalibration, MatchedTracks, Matcher, Matches
from procab.network import Network, apply_repairs, select_repairs

# One repair can reveal the next, as where a missing road leads to a closed one.
MAX_ROUNDS = 2
# Dense logs are thinned to about this spacing, below which a step is mostly GPS error.
FIX_SPACING_M = 20.0
# A subtrack extends this far beyond its fixes off the roads, for its ends to be matched reliably.
MARGIN_FIXES = 2
MARGIN_M = 120.0
# A legal route within this many GPS tolerances may be the true one, with drift or a misdrawn road.
PARALLEL_TOLERANCES = 2.0
# Between fixes closer in time than this, a U-turn is only the matcher's way round a banned turn.
MIN_U_TURN_S = 20.0
# In nats: the matcher's cost of a forbidden move when it is to keep to the law, and its costs of
# turning onto the candidates and of driving a metre on them.
FORBIDDEN_COST = 50.0
CANDIDATE_COST = 2.0
CANDIDATE_COST_PER_M = 0.005
# A closed segment that was matched this often is tried without the matcher's usual penalty.
MIN_CLOSED_PASSAGES = 2
# A thread matches about so many fixes at a time.
BATCH_FIXES = 4000


def repair_map(matches: Matches, matched_on: Network, ledger: Ledger) -> Network:
    """Repair the map that these trips were matched on. It keeps the repairs that it has.

    Those must be `numbered_in_order`.
    """
    if matches.trips.are_paths.any():
        return matched_on
    drawn = matched_on.drawn
    typical_mps = drawn.thresholds.typical_speed_mps
    fixes = Fixes.of(matches, matched_on)
    is_unexplained, is_wanted = _find_suspect_fixes(matches, fixes, matched_on)
    fixes = fixes.spaced(FIX_SPACING_M / typical_mps)
    for flags in is_unexplained, is_wanted:
        # A fix stands for those that were dropped after it.
        flags[fixes.row] = np.logical_or.reduceat(flags, fixes.row)
    proposer = RoadProposer(fixes, matches.fix_match("distance")[fixes.row])
    fixes = without_copies(
        fixes.subtracks(fixes.widen(is_wanted[fixes.row], MARGIN_FIXES, MARGIN_M))
    )
    fixes = first_subtracks = fixes.thinned(is_unexplained[fixes.row])
    closed = _driven_segments(matches, matched_on, matched_on.segment_state < 0)
    traffic = Traffic(matches, matched_on)
    changes = known = Changes.of(matched_on)
    network = matched_on
    for finished in range(MAX_ROUNDS):
        if len(fixes.tracks) < MIN_TRIPS:
            break
        ledger.progress("Repairing the map", finished, MAX_ROUNDS)
        is_needed = _lack_a_legal_route(fixes, network, is_unexplained[fixes.row])
        # In a dense log, the legal match holds fixes back at an obstacle and breaks further on.
        is_nearby = fixes.within(is_needed, MARGIN_M, MARGIN_M / typical_mps)
        is_needed |= is_unexplained[fixes.row] & is_nearby
        is_kept = fixes.in_tracks_with(is_needed)
        fixes = fixes.subtracks(is_kept)
        is_needed = is_needed[is_kept]
        if len(fixes.tracks) < MIN_TRIPS:
            break
        roads = proposer.propose(fixes, is_needed, network)
        extended = changes.with_candidates(roads, closed).applied_to(drawn)
        open_segments = whole_segments(network)[network.state_segment]
        is_candidate = ~np.isin(whole_segments(extended), open_segments)
        surcharge = _candidate_costs(extended, is_candidate)
        tried = _match(fixes, Matcher(extended, surcharge=surcharge))
        segments, turns = Trial(tried, fixes, extended, is_candidate).accepted(is_needed, traffic)
        if not (segments or turns):
            break
        changes = changes.with_accepted(roads, segments, turns)
        network = changes.applied_to(drawn)
        closed = _driven_segments(tried, extended, is_candidate)
        # Elsewhere another round would find what this one did.
        changed = np.isin(whole_segments(extended), [*segments, *(turn[1] for turn in turns)])
        is_near = fixes.are_near(is_needed, np.flatnonzero(changed), extended)
        fixes = fixes.subtracks(fixes.in_tracks_with(is_near))
    if changes is known:
        return matched_on
    return _without_unused_repairs(network, first_subtracks, known)


def _match(fixes: Fixes, matcher: Matcher) -> MatchedTracks:
    """Match the tracks in batches, on all threads."""
    batch = fixes.tracks.indptr[fixes.track] // BATCH_FIXES
    batches = (fixes.subtracks(batch == number).tracks for number in np.unique(batch))
    return MatchedTracks.of_batches(fixes.tracks, list(parallel_map(matcher.match_tracks, batches)))


def _find_suspect_fixes(matches: Matches, fixes: Fixes, network: Network) -> tuple[Bools, Bools]:
    """Flag the unexplained fixes; and them with the adjoining ones that their trial needs."""
    is_unexplained = unexplained_fixes(matches, fixes, network, tolerances=PARALLEL_TOLERANCES)
    is_unexplained &= are_aligned(matches, fixes)[fixes.trip]
    # No repair can be seen before a trip's first matched fix or after its last.
    is_unexplained &= fixes.are_between(matches.fix_match("piece") >= 0)
    is_off_road = matches.fix_match("distance") > OFF_ROAD_TOLERANCES * fixes.tolerance_m
    # A turn that is banned after a certain approach can be judged only with all of that approach.
    is_on_approach = _are_on_via_ways(matches, network)
    return is_unexplained, fixes.grow(is_unexplained, is_off_road | is_on_approach)


def _are_on_via_ways(matches: Matches, network: Network) -> Bools:
    """Flag the fixes on the via ways of a turn restriction, in trips that came by its from way."""
    is_via = matches.states(network) != network.segment_state[matches.piece("segment")]
    return np.append(is_via, False)[np.maximum(matches.fix_piece, -1)]


def _lack_a_legal_route(fixes: Fixes, network: Network, was_unexplained: Bools) -> Bools:
    """Flag the fixes that no legal route explains, even with a generous GPS error."""
    calibration = GpsCalibration(fixes.typical_tolerance_m / 2)
    surcharge = FORBIDDEN_COST * _forbidden_moves(network)
    legal = _match(fixes, Matcher(network, calibration, surcharge=surcharge))
    is_unexplained = unexplained_fixes(
        legal, fixes, network, tolerances=PARALLEL_TOLERANCES, u_turn_s=MIN_U_TURN_S
    )
    # The few fixes at the end of a subtrack may not be worth the cost of a gap to the matcher.
    return is_unexplained & (was_unexplained | fixes.are_between(legal.fix_match("piece") >= 0))


def _forbidden_moves(network: Network) -> Bools:
    """Flag the arcs of `all_turns` that are banned, or that enter or leave a closed segment."""
    moves = network.all_turns
    is_forbidden = np.ones(moves.arc_count, bool)
    is_forbidden[moves.arcs_between(*network.turn_segments)] = False
    return is_forbidden


def _candidate_costs(network: Network, is_candidate: Bools) -> Floats:
    """Compute the surcharge on each move, which makes the matcher prefer the known roads."""
    moves = network.all_turns
    cost = CANDIDATE_COST_PER_M * network.shapes.length[moves.target]
    cost += CANDIDATE_COST * ~is_candidate[moves.source]
    return np.where(is_candidate[moves.target], cost, 0)


def _driven_segments(matches: MatchedTracks, network: Network, is_closed: Bools) -> set[int]:
    """Find the drawn segments, among the closed ones, that were matched several times."""
    segment = matches.piece("segment")
    segment = segment[is_closed[segment] & ~are_never_opened(segment, network)]
    whole = whole_segments(network)[segment]
    driven, counts = np.unique(whole[whole >= 0], return_counts=True)
    return set(driven[counts >= MIN_CLOSED_PASSAGES].tolist())


def _without_unused_repairs(network: Network, fixes: Fixes, known: Changes) -> Network:
    """Drop the new repairs whose trips have gone over to other repairs."""
    users = tracks_by_repair(_match(fixes, Matcher(network)), network)
    trip = fixes.trip[fixes.tracks.indptr[:-1]]
    is_used = np.array([len(np.unique(trip[tracks])) >= MIN_TRIPS for tracks in users])
    is_used |= [known.includes(repair) for repair in network.repairs]
    if is_used.all():
        return network
    return apply_repairs(network.drawn, select_repairs(network.repairs, is_used))
