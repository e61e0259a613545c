"""The times that the training trips took along whole segments, singly and in totals."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from procab._util import (
    Floats,
    Ints,
    are_indices,
    group_ids,
    indptr_from_starts,
    is_indptr,
    run_starts,
)
from procab.context import Periods
from procab.io import HOURS_PER_WEEK

HOURS_PER_DAY = 24
# Times of passes keep so many significant bits, which is to within 0.4%.
SECONDS_BITS = 8


def round_seconds(seconds: Floats) -> Floats:
    """Round the times of passes, so that they compress well."""
    mantissa, exponent = np.frexp(seconds)
    rounded: Floats = np.ldexp(np.ldexp(mantissa, SECONDS_BITS).round(), exponent - SECONDS_BITS)
    return rounded


def _no_ints() -> Ints:
    return np.zeros(0, np.int64)


def _no_floats() -> Floats:
    return np.zeros(0)


@dataclass(frozen=True, eq=False)
class PassTotals:
    """Passes along whole segments, added up in cells. No pass is in two of them.

    Attributes:
        segment: The segment of each cell.
        period: Its period, or -1 if that is unknown or withheld.
        hour: Its hour of the local day, or -1 likewise.
        passes: The number of passes, which is a float where they have weights.
        seconds: Their total time.
    """

    segment: Ints = field(default_factory=_no_ints)
    period: Ints = field(default_factory=_no_ints)
    hour: Ints = field(default_factory=_no_ints)
    passes: NDArray[Any] = field(default_factory=_no_ints)
    seconds: Floats = field(default_factory=_no_floats)

    def __len__(self) -> int:
        return len(self.segment)

    def cells(self) -> tuple[Ints, Ints]:
        """Number the distinct cells by segment, period and hour.

        Returns:
            The first row of each cell, and the cell of each row.
        """
        period_count = self.period.max(initial=0) + 2
        key = (self.segment * period_count + self.period + 1) * (HOURS_PER_DAY + 1) + self.hour + 1
        _, first, cell = np.unique(key, return_index=True, return_inverse=True)
        return first, cell

    def summed(self) -> Self:
        """Add up the rows that have the same segment, period and hour, and sort by those."""
        first, cell = self.cells()
        return type(self)(
            self.segment[first],
            self.period[first],
            self.hour[first],
            np.bincount(cell, self.passes).astype(self.passes.dtype),
            np.bincount(cell, self.seconds).astype(np.float64),
        )

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    def scaled(self, weight: Floats | float) -> Self:
        """Count each row, or all, so many times."""
        return replace(self, passes=weight * self.passes, seconds=weight * self.seconds)

    def rounded(self) -> Self:
        """Round weighted passes to whole ones with the same mean time. Empty cells are dropped."""
        cells = self.take(np.flatnonzero(self.passes.round() > 0))
        passes = cells.passes.round().astype(np.int64)
        return replace(cells, passes=passes, seconds=cells.seconds * (passes / cells.passes))

    def take(self, rows: Ints) -> Self:
        return type(self)(**{name: column[rows] for name, column in vars(self).items()})

    def is_valid(self, segment_count: int, period_count: int) -> bool:
        """Check the shapes and indices."""
        return (
            all(column.shape == (len(self),) for column in vars(self).values())
            and are_indices(self.segment, segment_count)
            and are_indices(self.period + 1, period_count + 1)
            and are_indices(self.hour + 1, HOURS_PER_DAY + 1)
        )


@dataclass(frozen=True, eq=False)
class TimedPasses:
    """Every pass from end to end of a segment, in runs that share a trip and an hour.

    Attributes:
        segment: The segment of each pass.
        seconds: Its duration.
        indptr: Which passes belong to each run.
        trip: Each run's index among the training trips.
        hour: The hour of the week in which its passes began, or -1.
    """

    segment: Ints = field(default_factory=_no_ints)
    seconds: Floats = field(default_factory=_no_floats)
    indptr: Ints = field(default_factory=lambda: np.zeros(1, np.int64))
    trip: Ints = field(default_factory=_no_ints)
    hour: Ints = field(default_factory=_no_ints)

    @classmethod
    def from_rows(cls, segment: Ints, seconds: Floats, trip: Ints, hour: Ints) -> Self:
        """Group passes, which are in the order of driving, into runs."""
        starts_run = run_starts(trip, hour)
        indptr = indptr_from_starts(starts_run)
        return cls(segment, seconds, indptr, trip[starts_run], hour[starts_run])

    def trips_and_hours(self) -> tuple[Ints, Ints]:
        """Return the trip and the hour of the week of each pass."""
        run = group_ids(self.indptr)
        return self.trip[run], self.hour[run]

    def as_totals(self, periods: Periods) -> PassTotals:
        """Give each pass a row, with its period and its hour of the day."""
        _, hour = self.trips_and_hours()
        return PassTotals(
            segment=self.segment,
            period=np.append(periods.period_of_hour, -1)[hour],
            hour=np.where(hour >= 0, hour % HOURS_PER_DAY, -1),
            passes=np.ones(len(hour), np.int64),
            seconds=self.seconds,
        )

    def is_valid(self, segment_count: int, trip_count: int) -> bool:
        """Check the shapes and indices."""
        return (
            self.segment.shape == self.seconds.shape == (len(self.segment),)
            and is_indptr(self.indptr, len(self.segment))
            and self.trip.shape == self.hour.shape == (len(self.indptr) - 1,)
            and are_indices(self.segment, segment_count)
            and are_indices(self.trip, trip_count)
            and are_indices(self.hour + 1, HOURS_PER_WEEK + 1)
        )
