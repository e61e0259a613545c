"""Watch one vehicle's live fixes for a shift against the map."""

from array import array

import numpy as np

from procab.matching.datums import describe_shift
from procab.matching.shift_search import MIN_GOOD_CLOSENESS, are_on_map, closeness, find_shift
from procab.network import Network

# A fix is kept if it is this far from the last one kept, which is about 50 m.
SPACING_DEGREES = 0.0005
# The kept fixes are looked at whenever there are this many more, and the latest of them count.
CHECK_INTERVAL_FIXES = 40
MAX_FIXES = 160


class ShiftMonitor:
    """Tells from a vehicle's own earlier fixes whether it is shifted.

    Attributes:
        message: The shift, its likely cause and the remedy; empty while none is known.
        network: The map, which may be replaced.
    """

    __slots__ = ("_count", "_next_search", "_positions", "message", "network")

    def __init__(self, network: Network) -> None:
        self.message = ""
        self.network = network
        self._positions = array("d")
        self._count = 0
        self._next_search = 0

    def add(self, lat: float, lon: float) -> None:
        """Take the vehicle's next fix."""
        kept = self._positions
        if kept and max(abs(lat - kept[-2]), abs(lon - kept[-1])) < SPACING_DEGREES:
            return
        kept.extend((lat, lon))
        self._count += 1
        if self._count % CHECK_INTERVAL_FIXES == 0:
            del kept[: -2 * MAX_FIXES]
            self._check()

    def _check(self) -> None:
        network = self.network
        xy = network.shapes.project(*np.array(self._positions).reshape(-1, 2).T)
        xy = xy[np.isfinite(xy).all(axis=1)]
        latest = xy[-CHECK_INTERVAL_FIXES:]
        on_map = latest[are_on_map(latest, network)]
        if len(on_map) == 0:
            return
        if closeness(on_map, network).mean() >= MIN_GOOD_CLOSENESS:
            self.message = ""
        elif not self.message and self._count >= self._next_search:
            shift = find_shift(xy, network)
            if shift and not shift.is_slight:
                self.message = f"this vehicle's fixes {describe_shift(shift, network)}"
            else:
                # Searches grow rarer, or a noisy receiver would cause one at every check.
                self._next_search = 2 * self._count
