"""List the trips that are the evidence for each repair, and sum the repairs up for the user."""

from collections import Counter
from dataclasses import replace

import numpy as np

from procab._util import Ints, group_ids, option, run_starts
from procab.matching import MatchedTracks, Matches
from procab.network import Network, RepairKind

# What is done to one, and to several.
PHRASES = {
    RepairKind.WAY_OPENED: ("closed way opened", "closed ways opened"),
    RepairKind.DIRECTION_OPENED: ("direction opened", "directions opened"),
    RepairKind.TURN_ALLOWED: ("turn allowed", "turns allowed"),
    RepairKind.ROAD_ADDED: ("road added", "roads added"),
}


def tracks_by_repair(matches: MatchedTracks, network: Network) -> list[Ints]:
    """List the tracks that were seen to use each repair."""
    provenance = network.provenance
    state = matches.states(network)
    turn = network.turns.arcs_between(np.roll(state, 1), state)
    turn_repair = np.where(matches.follows_a_turn & (turn >= 0), provenance.turn_repair[turn], -1)
    used = np.maximum(provenance.segment_repair[matches.piece("segment")], turn_repair)
    piece = np.flatnonzero((used >= 0) & ~matches.piece("inferred"))
    pairs = np.unique(used[piece] * len(matches) + group_ids(matches.indptr)[piece])
    index, track = np.divmod(pairs, len(matches))
    return np.split(track, np.searchsorted(index, np.arange(1, len(network.repairs))))


def with_evidence(network: Network, matches: Matches) -> Network:
    """Give each repair the trips that used it, among these. Of one trip's legs, one counts."""
    if not network.repairs:
        return network
    whole_trip = matches.whole_trip
    users = [legs[run_starts(whole_trip[legs])] for legs in tracks_by_repair(matches, network)]
    pairs = zip(network.repairs, users, strict=True)
    repairs = tuple(replace(repair, trips=trips) for repair, trips in pairs)
    return replace(network, repaired_by=replace(network.provenance, repairs=repairs))


def describe_repairs(network: Network) -> str:
    """Say how many repairs of each kind the network has."""
    counts = Counter(repair.kind for repair in network.repairs)
    parts = [
        f"{counts[kind]:,} {PHRASES[kind][counts[kind] > 1]}" for kind in PHRASES if counts[kind]
    ]
    return (
        f"The map is repaired where the trips contradict it: {', '.join(parts)}. "
        f"To keep it as drawn, give {option('keep_map', True)}."
    )
