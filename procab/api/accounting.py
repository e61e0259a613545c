"""Warn when a call drops a large share of its input, or leaves it without an answer."""

from collections import Counter
from collections.abc import Iterable, Iterator
from types import TracebackType
from typing import Any, TypeVar

import numpy as np

from procab._util import DroppedDataWarning, Floats, Ledger, Tally, warn
from procab.io import Batch, count_inputs, errors_of, pd

Item = TypeVar("Item")
Frame = TypeVar("Frame", bound="pd.DataFrame")
Answers = TypeVar("Answers", bound=Batch)

MAX_SILENT_SHARE = 0.2
HELD_OUT_TRIPS = "held out"
HELD_OUT_FIXES = "in trips held out"
KNOWN_TRIPS = "given before"
KNOWN_FIXES = "in trips given before"


class Account:
    """Watches the ledger during one call. The caller's ledger may hold counts of earlier calls.

    Use it as a context manager, which gives the ledger and warns on leaving. A call that returns
    an iterator passes that through `after` instead.
    """

    def __init__(self, ledger: Ledger | None) -> None:
        self.ledger = ledger or Ledger()
        self._before = Ledger()
        self._before.add_counts(self.ledger)

    def __enter__(self) -> Ledger:
        return self.ledger

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if error is None:
            self._warn()

    def after(self, batches: Iterable[Item]) -> Iterator[Item]:
        """Yield the batches, and warn once they are exhausted."""
        yield from batches
        self._warn()

    def counts(self) -> Ledger:
        """Return a ledger with the counts of this call alone."""
        now = self.ledger
        before = self._before
        return Ledger(
            fixes=Tally(
                now.fixes.read - before.fixes.read, now.fixes.dropped - before.fixes.dropped
            ),
            trips=Tally(
                now.trips.read - before.trips.read, now.trips.dropped - before.trips.dropped
            ),
            inputs=now.inputs - before.inputs,
        )

    def _warn(self) -> None:
        counts = self.counts()
        for things, tally in (("fixes", counts.fixes), ("trips", counts.trips)):
            losses = _losses(tally)
            lost = losses.dropped.total()
            if lost > MAX_SILENT_SHARE * losses.read:
                warn(
                    f"{lost:,} of {losses.read:,} {things} were dropped: {losses.reasons}.",
                    DroppedDataWarning,
                )
                return


def drop_listed_trips(
    trips: "pd.DataFrame", reason: str, reason_for_fixes: str, ledger: Ledger
) -> None:
    """Count some rows of `list_trips` as dropped, with their fixes."""
    ledger.trips.drop(reason, len(trips))
    ledger.fixes.drop(reason_for_fixes, trips["fixes"].sum())


def concat_batches(batches: Iterable[Frame]) -> Frame:

    # The list is made here, so that no frame of pandas hides the user's line from a warning.
    frames = list(batches)
    if len(frames) == 1:
        frames[0].index = pd.RangeIndex.from_range(range(len(frames[0])))
        return frames[0]
    return pd.concat(frames, ignore_index=True)


def watch_answers(batches: Iterable[Answers], things: str) -> Iterator[Answers]:
    """Yield batches of answers, and then warn if a large share of the rows has an `error`."""
    errors: Counter[str] = Counter()
    total = 0
    for batch in batches:
        total += count_inputs(batch)
        errors.update(errors_of(batch))
        yield batch
    warn_of_unanswered(errors, total, things)


def warn_of_unserved(flows: "pd.DataFrame", demand: Floats) -> None:
    """Warn if a large share of the rows of demand, or else of their trips, is in no flow."""
    unserved = flows[flows["error"].notna()]
    if len(unserved) > MAX_SILENT_SHARE * len(demand):
        warn_of_unanswered(Counter(unserved["error"]), len(demand), "rows of demand")
    else:
        trips = unserved["unserved"].clip(0).groupby(unserved["error"]).sum()
        warn_of_unanswered(Counter(trips.to_dict()), float(np.nansum(demand.clip(0))), "trips")


def warn_of_unanswered(errors: Counter[Any], total: float, things: str) -> None:
    if errors.total() > MAX_SILENT_SHARE * total:
        ((reason, _),) = errors.most_common(1)
        warn(
            f"{errors.total():,.10g} of {total:,.10g} {things} have no answer; see the column "
            f"`error`. The commonest reason: {reason}.",
            DroppedDataWarning,
        )


def _losses(tally: Tally) -> Tally:
    """Count what was read and dropped, leaving out the harmless reasons."""
    from procab.traces import DropReason

    # These are no loss: the fixes are outside any trip, or the user asked to leave them out.
    harmless = {
        DropReason.PARKED,
        DropReason.VACANT,
        HELD_OUT_TRIPS,
        HELD_OUT_FIXES,
        KNOWN_TRIPS,
        KNOWN_FIXES,
    }
    dropped = tally.dropped
    lost = Counter({why: count for why, count in dropped.items() if why not in harmless})
    return Tally(tally.used + lost.total(), lost)
