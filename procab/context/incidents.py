"""Accidents, congestion, road works and closures, with their segments and time spans."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from procab._util import (
    Bools,
    Floats,
    Ints,
    group_ids,
    indptr_from_sizes,
    rows_by_value,
    take_groups,
)
from procab.io import MIN_UNIX_TIME_S

# The cost of a kind of incident that was not learned. It divides a route's odds by about seven.
DEFAULT_INCIDENT_COST = 2.0


class IncidentKind(StrEnum):
    """The kinds of incident. A road closure shuts its segments, and the others add a cost."""

    ACCIDENT = "accident"
    CONGESTION = "congestion"
    CONSTRUCTION = "construction"
    LANE_CLOSURE = "lane closure"
    ROAD_CLOSURE = "road closure"


@dataclass(frozen=True, eq=False)
class Incidents:
    """Incidents as flat arrays. A trip meets those that are active at its time of departure.

    `kind`, `start` and `end` have a row for each incident. `segment`, `share` and `offset` have a
    row for each segment of each incident.

    Attributes:
        kind: The value of an `IncidentKind`.
        start: When the incident begins, in Unix seconds; minus infinity if it has no start.
        end: When the incident is over, exclusive; infinity if it has no end.
        segment: The segments that the incidents affect.
        share: The segment's share of its incident's cost. The shares add up to 1 in each direction.
        offset: Where on the segment the incident is; NaN if it covers the whole segment.
        indptr: The segments of incident `i` are the rows `indptr[i]:indptr[i + 1]`.
    """

    kind: NDArray[np.str_]
    start: Floats
    end: Floats
    segment: Ints
    share: Floats
    offset: Floats
    indptr: Ints

    def __len__(self) -> int:
        return len(self.kind)

    @classmethod
    def join(cls, parts: Sequence[Self] = ()) -> Self:
        """Concatenate sets of incidents. Without any, return the empty set."""

        def column(name: str, dtype: type) -> NDArray[Any]:
            return np.concatenate([np.zeros(0, dtype), *(getattr(part, name) for part in parts)])

        return cls(
            column("kind", str),
            column("start", float),
            column("end", float),
            column("segment", int),
            column("share", float),
            column("offset", float),
            indptr_from_sizes(column("sizes", int)),
        )

    def distinct(self) -> Self:
        """Keep the first of the incidents that agree in their kind, their times and their place."""
        segments = (tuple(each) for each in np.split(self.segment, self.indptr[1:-1]))
        keys = zip(self.kind, self.start, self.end, segments, strict=False)
        first = np.array([rows[0] for rows in rows_by_value(keys).values()], np.int64)
        rows, indptr = take_groups(self.indptr, first)
        by_incident = self.kind[first], self.start[first], self.end[first]
        return type(self)(
            *by_incident, self.segment[rows], self.share[rows], self.offset[rows], indptr
        )

    def with_rows(self, incident: Ints, segment: Ints, share: Floats, offset: Floats) -> Self:
        """Replace the segments. One that an incident lists twice gets the sum of its shares."""
        keys = incident * (segment.max(initial=0) + 1) + segment
        _, first, merged = np.unique(keys, return_index=True, return_inverse=True)
        order = np.lexsort((first, incident[first]))
        return replace(
            self,
            segment=segment[first[order]],
            share=np.bincount(merged, share).astype(np.float64)[order],
            offset=offset[first[order]],
            indptr=indptr_from_sizes(np.bincount(incident[first], minlength=len(self))),
        )

    @property
    def sizes(self) -> Ints:
        """The number of segments of each incident."""
        return np.diff(self.indptr)

    @property
    def is_permanent(self) -> Bools:
        """Whether each incident has no time span. Only those apply to a trip without a time."""
        return np.isinf(self.start) & np.isinf(self.end)

    def are_active(self, incidents: Ints | slice, time: Floats | float) -> Bools:
        """Tell whether each of these incidents is in force at the time given for it."""
        in_span: Bools = (self.start[incidents] <= time) & (time < self.end[incidents])
        # Smaller times count from the start of a log, and say nothing of the date.
        in_span &= time >= MIN_UNIX_TIME_S
        return in_span | self.is_permanent[incidents]

    def segment_costs(
        self, incidents: Ints, by_kind: Mapping[str, float], segment_count: int
    ) -> Floats:
        """Sum the costs that these incidents add to each segment, given each kind's cost."""
        kinds = self.kind[incidents].tolist()
        cost = np.array([by_kind.get(kind, DEFAULT_INCIDENT_COST) for kind in kinds])
        rows, indptr = take_groups(self.indptr, incidents)
        added = cost[group_ids(indptr)] * self.share[rows]
        return np.bincount(self.segment[rows], added, segment_count).astype(np.float64)
