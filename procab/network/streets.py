"""Follow a street through its junctions, by going straight on."""

from collections.abc import Iterator

import numpy as np

from procab._util import Bools, run_starts
from procab.network.network import Network

# A street goes on by the straightest move, unless that turns by more than this.
MAX_BEND_DEGREES = 45.0
# A road that leaves a street, and returns to it from no further than this, only swerves from it.
MAX_SWERVE_M = 150.0


class Streets:
    """The chains of segments that continue each other (strokes), among those marked as usable."""

    def __init__(self, network: Network, is_usable: Bools) -> None:
        moves = network.all_turns
        angle = np.abs(network.shapes.turn_angle(moves.source, moves.target))
        is_onward = is_usable[moves.source] & is_usable[moves.target] & (angle < MAX_BEND_DEGREES)
        arcs = np.flatnonzero(is_onward)
        arcs = arcs[np.lexsort((angle[arcs], moves.source[arcs]))]
        arcs = arcs[run_starts(moves.source[arcs])]
        self._next = np.full(network.segment_count, -1)
        self._next[moves.source[arcs]] = moves.target[arcs]
        self._length = network.shapes.length

    def ahead(self, segment: int, metres: float) -> Iterator[int]:
        """Yield this segment, and those of its street that start within a distance of its end."""
        seen = {-1}
        metres += self._length[segment]
        while segment not in seen and metres >= 0:
            yield segment
            seen.add(segment)
            metres -= self._length[segment]
            segment = int(self._next[segment])
