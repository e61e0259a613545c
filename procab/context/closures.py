"""Make incidents of the segments that they cover, and road closures of a list of ways."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from procab._util import Floats, Ints, indptr_from_sizes
from procab.context.duplicates import with_duplicates
from procab.context.incidents import IncidentKind, Incidents
from procab.context.locations import SegmentLocator
from procab.network import Network


def read_closures(closures: Iterable[int | str], network: Network) -> Incidents:
    """Make a permanent road closure of each `WAY`, or of each `WAY:FROM_NODE:TO_NODE`.

    The second form closes one section of the way, in that direction only.
    """
    locator = SegmentLocator(network)
    segments = [locator.find_by_id(closure, "close") for closure in closures]
    count = len(segments)
    incidents = build_incidents(
        locator,
        kind=np.full(count, IncidentKind.ROAD_CLOSURE.value),
        start=np.full(count, -np.inf),
        end=np.full(count, np.inf),
        segments=segments,
        points=np.full((count, 2), np.nan),
    )
    return with_duplicates(incidents, network)


def build_incidents(
    locator: SegmentLocator,
    kind: NDArray[np.str_],
    start: Floats,
    end: Floats,
    segments: list[Ints],
    points: Floats,
) -> Incidents:
    """Flatten each incident's segments. `points` is NaN for one that covers whole segments."""
    return Incidents(
        kind=kind,
        start=start,
        end=end,
        segment=np.concatenate([np.zeros(0, np.int64), *segments]),
        share=np.concatenate([np.zeros(0), *map(locator.length_shares, segments)]),
        offset=np.concatenate([np.zeros(0), *map(locator.point_offsets, segments, points)]),
        indptr=indptr_from_sizes(np.array([len(group) for group in segments], np.int64)),
    )
