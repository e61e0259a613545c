"""Trips in, matches out."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from procab.arrays import Flags, Ints, bounds_of, group_sums
from procab.matching._filter import ParticleFilter
from procab.matching.calibration import Calibration
from procab.matching.evidence import silences, weigh
from procab.matching.matches import Matches, Unmatched
from procab.matching.motion import Motion
from procab.matching.prior import roadway
from procab.matching.timing import passing_times, unwitnessed
from procab.network import Network
from procab.threads import in_parallel
from procab.traces import Trips

BATCH_FIXES = 10_000
# A fix this far from every road is off the map, not merely on a lane that the map lacks.
OFF_MAP_METRES = 200.0


@dataclass(frozen=True)
class Limits:
    """How hard the filter looks.

    Attributes:
        particles: The most that are kept.
        gap_cost: The cost of leaving the roads and finding them again.
        top_speed: Metres a second; a route that needs more, `spare_reach` aside, is refused.
    """

    particles: int = 16
    gap_cost: float = 13.0
    top_speed: float = 65.0
    spare_reach: float = 100.0
    seed: int = 0


class Matcher:
    """The same trip always gets the same match, whatever the batch and the number of threads."""

    def __init__(self, network: Network, calibration: Calibration | None = None) -> None:
        self.network, self.calibration = network, calibration or Calibration()
        self.limits = Limits()
        self._roadway, self._index = roadway(network), network.index

    def stream(
        self, trips: Trips, jobs: int | None = None, fixes: int = BATCH_FIXES
    ) -> Iterator[Matches]:
        """Match in batches, on all cores by default."""
        return in_parallel(self.match, trips.batches(fixes), jobs)

    def match(self, trips: Trips) -> Matches:
        motion = Motion(trips, self.network)
        clearance = self._index.clearance(motion.xy, OFF_MAP_METRES)
        scale = self.calibration.error_scales(
            np.where(clearance < 100, clearance, np.nan), trips.bounds
        )
        speed_cost = self.calibration.speed_costs(motion)
        evidence = weigh(motion, self.network, scale[motion.trip], speed_cost)
        bounds, segment, opens, start, end, doubt, piece, offset, distance = ParticleFilter(
            self._roadway, evidence, self.limits
        ).run()

        start, end = start.round(2), np.maximum(start, end).round(2)
        matched = piece >= 0
        keep, on = _without_empty_ends(opens, end > start, piece[matched])
        opens = np.diff(np.cumsum(opens)[keep], prepend=0) > 0
        moved = np.flatnonzero(keep)[on] - piece[matched]
        segment, start, end = segment[keep], start[keep], end[keep]
        bounds = bounds_of(group_sums(keep, bounds).astype(np.int64))
        offset[matched] = np.select([moved > 0, moved < 0], [0, np.inf], offset[matched])
        offset[matched] = offset[matched].round(2).clip(start[on], end[on])

        piece[matched] = on - bounds[motion.trip[matched]]
        piece[np.diff(evidence.nearby.bounds) == 0] = Unmatched.NO_ROAD_NEARBY
        piece[~matched & (clearance > OFF_MAP_METRES)] = Unmatched.OFF_THE_MAP
        after_silence = np.diff(np.cumsum(silences(motion))[matched], prepend=0) > 0
        pieces = {
            "segment": segment,
            "start": start,
            "end": end,
            "entered": passing_times(
                end - start, opens, on, offset[matched] - start[on], motion.time[matched]
            ),
            "opens": opens,
            "inferred": unwitnessed(opens, on, after_silence),
            "confidence": (1 / (1 + doubt[keep])).round(3),
        }
        places = {"piece": piece, "offset": offset, "distance": distance.round(2)}
        return Matches(trips, pd.DataFrame(pieces), bounds, pd.DataFrame(places))


def _without_empty_ends(opens: Flags, driven: Flags, piece: Ints) -> tuple[Flags, Ints]:
    """Which pieces to keep, and the new piece of each fix.

    A fix at a junction touches roads that were never driven; it moves to the next or last piece.
    """
    closes = np.roll(opens, -1)
    keep = driven | ~(opens | closes)
    keep |= opens & (closes | np.roll(closes & ~driven, -1))
    return keep, np.cumsum(keep)[piece] - 1 + (opens & ~keep)[piece]
