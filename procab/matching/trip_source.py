"""The trips to learn from, wherever they are kept: in memory, on the disk or on a cluster."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import pandas as pd

from procab._util import Bools, Ints, distributed_map
from procab.matching.matcher import Matcher
from procab.matching.matches import Matches
from procab.traces import LogParts, Trips, batch_slices

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class TripSource:
    """Trips that may be gone through several times. They are numbered from 0, `matched` first.

    Attributes:
        matched: The trips that need no matching: paths of links, and trusted trip records.
        logs: The GPS logs, cut into trips.
        is_shifted: Whether each trip of the logs is shifted against the map.
    """

    matched: list[Matches]
    logs: LogParts
    is_shifted: Bools

    def map_trips(self, function: Callable[..., Result], *shared: object) -> Iterator[Result]:
        """Yield `function(*shared, trips)` for all the trips, a large part at a time."""
        yield from (function(*shared, matches.trips) for matches in self.matched)
        yield from self.logs.map_parts(function, *shared)

    def map_matches(
        self, function: Callable[[Matches], Result], matcher: Matcher, chosen: Ints, fixes: int
    ) -> Iterator[Result]:
        """Match some trips, and apply a function to each batch on the thread or worker that did.

        Args:
            function: What to compute.
            matcher: Matches the trips of the logs.
            chosen: The numbers of the trips, in ascending order.
            fixes: About how many fixes a batch has at most.
        """
        for matches in self.matched:
            rows = chosen[chosen < len(matches)]
            chosen = chosen[len(rows) :] - len(matches)
            slices = batch_slices(matches.trips.sizes[rows], fixes)
            batches = (matches.take(rows[each]) for each in slices)
            # As a shared argument, the function and its network go to each worker only once.
            yield from distributed_map(operator.call, (function,), batches)
        flags = pd.DataFrame({"is_shifted": self.is_shifted[chosen]}, chosen)
        yield from self.logs.map_batches(_match_and_apply, (matcher, function), flags, fixes)


def _match_and_apply(
    matcher: Matcher, function: Callable[[Matches], Result], trips: Trips
) -> Result:
    is_shifted = trips.table["is_shifted"].to_numpy(np.bool_)
    trips = replace(trips, table=trips.table.drop(columns="is_shifted"))
    return function(Matches.join(list(matcher.stream(trips, 1))).without_confidence(is_shifted))
