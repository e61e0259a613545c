"""Route queries as plain columns, whether they come from a table or from arguments."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from procab._util import Bools, Floats, Ints
from procab.io import Text, name_words, plain_id


class EndKind(IntEnum):
    """How the place of an origin or a destination is given."""

    POINT = 0
    LINK = 1
    NODE = 2
    ZONE = 3

    @property
    def label(self) -> str:
        return self.name.lower()


class Ends(NamedTuple):
    """Some origins or destinations, as the user gave them.

    Attributes:
        kind: The `EndKind` of each.
        id: The id of the link, node or zone, as text; empty for a point.
        lat: The latitude of a point.
        lon: The longitude of a point.
    """

    kind: Ints
    id: NDArray[np.object_]
    lat: Floats
    lon: Floats

    @classmethod
    def points(cls, lat: ArrayLike, lon: ArrayLike) -> "Ends":
        lat, lon = np.array([lat, lon], np.float64)
        return cls(np.full(len(lat), EndKind.POINT.value), np.full(len(lat), "", object), lat, lon)

    @classmethod
    def named(cls, kind: EndKind, name: str) -> "Ends":
        """Make one link, node or zone."""
        nowhere = np.full(1, np.nan)
        return cls(np.array([kind.value]), np.array([plain_id(name)], object), nowhere, nowhere)

    def take(self, rows: Ints | slice) -> "Ends":
        return Ends(self.kind[rows], self.id[rows], self.lat[rows], self.lon[rows])

    @classmethod
    def join(cls, parts: Sequence["Ends"]) -> "Ends":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True, eq=False)
class Queries:
    """Route queries, with a row for each in every field.

    Attributes:
        row: The place of each in its table, from 0.
        id: Its id, as text.
        origins: Where it begins.
        destinations: Where it ends.
        heading: The heading at the origin, in degrees from north; NaN if it is unknown.
        time: The departure in Unix seconds; NaN if there is none to read.
        bad_time: Whether a time is there but unreadable.
        period: The index of the period that it names, or -1.
        vehicle: The vehicle's id as text.
        trips: How often it is made.
        extra_columns: The columns that are passed through to the answers, as they were written.
            Each is an array or `Text`. The values of the model's context are among them.
        problem: Why the line that these stand for cannot be read at all, if it cannot.
    """

    row: Ints
    id: NDArray[np.object_]
    origins: Ends
    destinations: Ends
    heading: Floats
    time: Floats
    bad_time: Bools
    period: Ints
    vehicle: NDArray[np.object_]
    trips: Floats
    extra_columns: Mapping[str, Any]
    problem: str = ""

    @classmethod
    def between(
        cls,
        origins: Ends,
        destinations: Ends,
        *,
        ids: ArrayLike | None = None,
        heading: ArrayLike = np.nan,
        time: ArrayLike = np.nan,
        bad_time: ArrayLike = False,
        period: ArrayLike = -1,
        vehicle: ArrayLike = "",
        trips: ArrayLike = 1.0,
        extra_columns: Mapping[str, Any] | None = None,
        rows_before: int = 0,
    ) -> Self:
        """Make queries from their ends. Any other field may be one value for all.

        Without `ids` they are numbered from 1, or on from `rows_before`.
        """
        count = len(origins.kind)
        row = np.arange(rows_before, rows_before + count)
        return cls(
            row,
            np.array([str(each + 1) for each in row.tolist()] if ids is None else ids, object),
            origins,
            destinations,
            np.full(count, heading, np.float64),
            np.full(count, time, np.float64),
            np.full(count, bad_time, bool),
            np.full(count, period, np.int64),
            np.full(count, vehicle, object),
            np.full(count, trips, np.float64),
            extra_columns or {},
        )

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Stack queries whose extra columns have the same names, and are all `Text`."""
        names = ("id", "heading", "time", "bad_time", "period", "vehicle", "trips")
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts]) for name in names
        }
        return cls(
            row=np.arange(len(arrays["id"])),
            origins=Ends.join([part.origins for part in parts]),
            destinations=Ends.join([part.destinations for part in parts]),
            extra_columns={
                name: Text(cell for part in parts for cell in part.extra_columns[name])
                for name in parts[0].extra_columns
            },
            **arrays,
        )

    def __len__(self) -> int:
        return len(self.row)

    def take(self, rows: Ints) -> Self:
        return type(self)(
            self.row[rows],
            self.id[rows],
            self.origins.take(rows),
            self.destinations.take(rows),
            self.heading[rows],
            self.time[rows],
            self.bad_time[rows],
            self.period[rows],
            self.vehicle[rows],
            self.trips[rows],
            {name: cells.take(rows) for name, cells in self.extra_columns.items()},
        )

    def batches(self, size: int) -> list[Self]:
        """Split the queries, in order, into batches of at most this size."""
        if len(self) <= size:
            return [self]
        return list(map(self.take, np.split(np.arange(len(self)), range(size, len(self), size))))


def period_key(name: str) -> str:
    """Spell a period's name without its case and punctuation."""
    return " ".join(name_words(name))
