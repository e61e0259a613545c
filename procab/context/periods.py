"""The periods of the week (Ziebart 2010, section 12.5.1)."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np

from procab._util import Bools, Floats, Ints, are_indices
from procab.io import HOURS_PER_WEEK, hours_of_week

# The local hour at which each time of day begins.
TIMES_OF_DAY = {"morning rush": 7, "daytime": 10, "evening rush": 16, "evening": 19, "night": 23}
DAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
# Days of the week are indices into those names.
DEFAULT_WEEKEND = (5, 6)


@dataclass(frozen=True, eq=False)
class Periods:
    """A partition of the hours of the week into named periods.

    Attributes:
        names: The name of each period, such as "weekday morning rush".
        period_of_hour: For each hour of the week, from Monday 00:00 local time, an index into
            `names`.
    """

    names: tuple[str, ...]
    period_of_hour: Ints

    def __post_init__(self) -> None:
        has_every_hour = self.period_of_hour.shape == (HOURS_PER_WEEK,)
        if not (has_every_hour and are_indices(self.period_of_hour, len(self.names))):
            raise ValueError("the periods do not cover the week")

    @classmethod
    def default(cls) -> Self:
        """Build the periods of a week whose weekend is Saturday and Sunday."""
        return cls.with_weekend(DEFAULT_WEEKEND)

    @classmethod
    def with_weekend(cls, weekend: Collection[int]) -> Self:
        """Build five times of day on weekdays, and five more if the weekend has any days."""
        day, hour = np.divmod(np.arange(HOURS_PER_WEEK), 24)
        # The hours before the morning rush wrap round to the night.
        time_of_day = (np.digitize(hour, list(TIMES_OF_DAY.values())) - 1) % len(TIMES_OF_DAY)
        weekend = tuple(sorted(weekend))
        if not weekend:
            return cls(tuple(TIMES_OF_DAY), time_of_day)
        label = "weekend"
        if weekend != DEFAULT_WEEKEND:
            label += f" ({', '.join(DAY_NAMES[each][:3] for each in weekend)})"
        names = (f"{days} {time}" for days in ("weekday", label) for time in TIMES_OF_DAY)
        return cls(tuple(names), time_of_day + len(TIMES_OF_DAY) * np.isin(day, weekend))

    @property
    def is_weekend_hour(self) -> Bools:
        """Whether each hour of the week belongs to the weekend."""
        return self.period_of_hour >= len(TIMES_OF_DAY)

    @property
    def weekend(self) -> tuple[int, ...]:
        """The days of the weekend, from 0 on Monday."""
        return tuple(np.flatnonzero(self.is_weekend_hour[::24]).tolist())

    @property
    def weekend_names(self) -> list[str]:
        return [DAY_NAMES[day] for day in self.weekend]

    @property
    def has_default_weekend(self) -> bool:
        return self.weekend == DEFAULT_WEEKEND

    def at_times(self, time: Floats, zone: str) -> Ints:
        """Return the period of each Unix time; -1 where the time is unknown."""
        periods: Ints = np.append(self.period_of_hour, -1)[hours_of_week(time, zone)]
        return periods

    def at_hour(self, hour: int) -> int:
        """Return the period of an hour of the week. An unknown hour, -1, gives -1."""
        return int(self.period_of_hour[hour]) if hour >= 0 else -1
