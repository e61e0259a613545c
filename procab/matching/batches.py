"""Match the trips of one call in batches, on threads or on a cluster."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pandas as pd

from procab._util import (
    Bools,
    Cluster,
    Ledger,
    parallel_map,
)
from procab.matching.checkpoints import MatchCheckpoints
from procab.matching.matcher import BATCH_FIXES, Matcher
from procab.matching.matches import Matches
from procab.matching.position_checks import refuse_swapped_axes, without_confidence
from procab.traces import (
    SegmentedLogs,
    Trips,
)

# The fixes in a task for a cluster, or in a checkpoint: enough to be worth the overhead.
PART_FIXES = 30_000


class PreparedTrips(NamedTuple):
    """The trips of one call, ready to be matched.

    Attributes:
        logs: The GPS logs, cut into trips.
        matched: The trips that need no matching: paths of links, and trusted trip records.
        is_shifted: Whether each trip of the logs is shifted against the map.
        broken_paths: Tables of the `id`, `vehicle` and `error` of paths that cannot be driven.
    """

    logs: SegmentedLogs
    matched: list[Matches]
    is_shifted: Bools
    broken_paths: list[pd.DataFrame]

    @property
    def trips(self) -> Iterator[Trips]:
        """The trips that are still to be matched. Large logs come from disk a part at a time."""
        return (part.trips for part in self.logs if len(part.trips))

    @property
    def all_trips(self) -> Iterator[Trips]:
        """The trips that are still to be matched, and then those that need no matching."""
        yield from self.trips
        yield from (matches.trips for matches in self.matched)

    def batches(
        self,
        matcher: Matcher,
        jobs: int | None,
        ledger: Ledger,
        cluster: Cluster | None = None,
        checkpoints: MatchCheckpoints | None = None,
    ) -> Iterator[Matches]:
        """Yield the matches of all trips in batches, beginning with those that came matched."""
        yield from self.matched
        batches = matched_batches(
            matcher, self.trips, self.logs.trip_count, jobs, ledger, cluster, checkpoints
        )
        yield from without_confidence(batches, self.is_shifted)


def matched_batches(
    matcher: Matcher,
    parts: Iterable[Trips],
    total: int,
    jobs: int | None,
    ledger: Ledger,
    cluster: Cluster | None = None,
    checkpoints: MatchCheckpoints | None = None,
) -> Iterator[Matches]:
    """Match trips in parallel, and yield the batches in order.

    Args:
        matcher: The matcher, with its network.
        parts: The trips, in parts of any size.
        total: The number of trips in all parts, for reporting progress.
        jobs: The number of threads; all cores by default.
        ledger: Receives the progress.
        cluster: Dask workers that match instead of local threads.
        checkpoints: Where finished batches are kept, so that an interrupted run can resume.
    """

    def batches() -> Iterator[Trips]:
        for number, trips in enumerate(parts):
            if number == 0:
                refuse_swapped_axes(matcher.network, trips)
            yield from trips.batches(PART_FIXES if cluster or checkpoints else BATCH_FIXES)

    def match_all(tasks: Iterable[Trips]) -> Iterator[Matches]:
        if cluster:
            return cluster.map(Matcher.match, [matcher], tasks)
        return parallel_map(matcher.match, tasks, jobs)

    done = 0
    for batch in checkpoints.resume(match_all, batches()) if checkpoints else match_all(batches()):
        yield batch
        done += len(batch)
        ledger.progress("Matching trips", done, total)
    if checkpoints and checkpoints.reused:
        ledger.note(f"{checkpoints.reused:,} trips were matched already, in {checkpoints.folder}.")
