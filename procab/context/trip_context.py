"""The context of a trip: when it is made, by which vehicle, and with which labels."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from procab._util import Floats, Ints
from procab.context.periods import Periods
from procab.io import MISSING_VALUES, Text, cell_texts, normalise_name, one_cell

if TYPE_CHECKING:
    import pandas as pd

    from procab.traces import Queries, Trips

# The two factors that every model knows. The others are the user's own columns.
PERIOD = "period of the week"
VEHICLE = "vehicle"


@dataclass(frozen=True, eq=False)
class TripContext:
    """The context of some trips or queries, with a row for each.

    Attributes:
        time: The time of departure in Unix seconds; NaN if it is unknown.
        vehicle: The vehicle's id as text.
        extra_columns: The user's further columns, such as the weather. Any of them can be a factor.
        period: The period of the week that stands in for an unknown time, or -1; None if none does.
    """

    time: Floats
    vehicle: NDArray[np.object_]
    extra_columns: "Mapping[str, Any] | pd.DataFrame"
    period: Ints | None = None

    def __len__(self) -> int:
        return len(self.time)

    @classmethod
    def from_trips(cls, trips: "Trips") -> Self:
        records = trips.cells("context").tolist()
        names = dict.fromkeys(name for record in records for name in record)
        columns = {name: Text(_as_text(record.get(name)) for record in records) for name in names}
        return cls(trips.first("time"), trips.cells("vehicle"), columns)

    @classmethod
    def from_queries(cls, queries: "Queries") -> Self:
        return cls(queries.time, queries.vehicle, queries.extra_columns, queries.period)

    @classmethod
    def as_given(cls, trips: "Trips") -> Self:
        """Take the context of trips without the vehicles' ids that were made up from file names."""
        context = cls.from_trips(trips)
        is_given = trips.cells("vehicle_given").astype(bool)
        return replace(context, vehicle=np.where(is_given, context.vehicle, ""))

    def take(self, rows: Ints) -> Self:
        period = None if self.period is None else self.period[rows]
        columns = {str(name): cells.take(rows) for name, cells in self.extra_columns.items()}
        return type(self)(self.time[rows], self.vehicle[rows], columns, period)

    def distinct(self, columns: Iterable[str]) -> tuple[Ints, Ints]:
        """Number the contexts that differ in time, vehicle or these columns, as they first occur.

        Returns:
            The first row of each, and the number of each row.
        """
        # NaN equals nothing, so times are compared by their bits.
        values = [self.time.view(np.int64).tolist(), self.vehicle.tolist()]
        values += [] if self.period is None else [self.period.tolist()]
        values += map(self.labels, columns)
        numbers: dict[tuple[object, ...], int] = {}
        rows = zip(*values, strict=True)
        number = np.array([numbers.setdefault(row, len(numbers)) for row in rows], np.int64)
        return np.unique(number, return_index=True)[1], number

    def period_indices(self, periods: Periods, zone: str) -> Ints:
        """Find each row's period, from its time if it has one; -1 where it is unknown."""
        of_time = periods.at_times(self.time, zone)
        return of_time if self.period is None else np.where(of_time < 0, self.period, of_time)

    def find_column(self, name: str) -> str | None:
        """Find the extra column of that name, ignoring case and punctuation."""
        columns = map(str, self.extra_columns)
        return next((c for c in columns if normalise_name(c) == normalise_name(name)), None)

    def levels(self, columns: Iterable[str], periods: Periods, zone: str) -> dict[str, list[str]]:
        """Return each row's level of each factor, by factor; empty where the row has none."""
        names = (*periods.names, "")  # the last is for period -1
        return {
            PERIOD: [names[period] for period in self.period_indices(periods, zone)],
            **{name: self.labels(name) for name in columns},
            VEHICLE: self.vehicle.tolist(),
        }

    def value_indices(self, columns: Mapping[str, list[str]]) -> Ints:
        """Find each row's value among those of each column; -1 where it has none of them."""
        indices = np.empty((len(self), len(columns)), np.int64)
        for position, (name, values) in enumerate(columns.items()):
            index_of = {value: index for index, value in enumerate(values)}
            indices[:, position] = [index_of.get(label, -1) for label in self.labels(name)]
        return indices

    def labels(self, name: str) -> list[str]:
        """Return a column's labels in lower case; empty where a cell or the column is missing."""
        column = self.find_column(name)
        if column is None:
            return [""] * len(self)
        texts = cell_texts(self.extra_columns[column])
        label_of = {text: _label(text) for text in set(texts)}
        return [label_of[text] for text in texts]


def _as_text(value: object) -> str | None:
    """Spell a value of a trip's context. Those of logs are text, but a record's may be any."""
    return value if value is None or isinstance(value, str) else cell_texts(one_cell(value))[0]


def _label(text: str) -> str:
    # 3.0 and 3 are the same label.
    label = re.sub(r"^(-?[0-9]+)\.0+$", r"\1", text.casefold())
    # "None" is a real answer to a question such as "which event?".
    return "" if label in MISSING_VALUES and label != "none" else label
