"""List the training trips that are the evidence for each repair."""

from dataclasses import replace

import numpy as np

from procab._util import group_ids
from procab.matching import Matches
from procab.network import Network


def with_evidence(network: Network, matches: Matches) -> Network:
    """Give each repair the trips that drove it, among these."""
    if not network.repairs:
        return network
    provenance = network.provenance
    state = matches.states(network)
    turn = network.turns.arcs_between(np.roll(state, 1), state)
    turn_repair = np.where(matches.follows_a_turn & (turn >= 0), provenance.turn_repair[turn], -1)
    used = np.maximum(provenance.segment_repair[matches.piece("segment")], turn_repair)
    piece = np.flatnonzero((used >= 0) & ~matches.piece("inferred"))
    pairs = np.unique(used[piece] * len(matches) + group_ids(matches.indptr)[piece])
    index, trip = np.divmod(pairs, len(matches))
    trips = np.split(trip, np.searchsorted(index, np.arange(1, len(network.repairs))))
    repairs = tuple(replace(r, trips=t) for r, t in zip(network.repairs, trips, strict=True))
    return replace(network, repaired_by=replace(provenance, repairs=repairs))
