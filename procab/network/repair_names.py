"""Say where a repair is: its segments in the order of driving, and the streets that it concerns."""

import numpy as np

from procab._util import Ints
from procab.network.network import Network
from procab.network.repairs import Repair, RepairKind


def added_segments(network: Network, repair: Repair) -> Ints:
    """List the forward segments of a road that a repair adds, from its start to its end."""
    provenance = network.provenance
    parts = np.flatnonzero(provenance.whole_road == -repair.number)
    segments: Ints = 2 * parts[np.argsort(provenance.span[parts, 0])]
    return segments


def repair_name(network: Network, repair: Repair) -> str | None:
    """Name the street that is opened, or the streets that a turn or an added road connects."""
    if repair.road:
        segments = added_segments(network, repair)
        start_node = network.roads.start_node.ravel()
        names = [_street_at(network, node) for node in start_node[[segments[0], segments[-1] ^ 1]]]
    else:
        names = network.drawn.street_names(np.array(repair.segments))
    distinct = [name for name in dict.fromkeys(names) if name]
    if not distinct:
        return None
    if repair.kind == RepairKind.ROAD_ADDED and len(distinct) == 1:
        return f"off {distinct[0]}"
    return " to ".join(distinct)


def _street_at(network: Network, node: int) -> str:
    """Name one of the streets that meet at a node; empty if none has a name."""
    segments = np.flatnonzero(network.roads.start_node.ravel() == node)
    return min(filter(None, network.street_names(segments)), default="")
