"""A column of lines in degrees, which is cut at the antimeridian (RFC 7946, section 3.1.9)."""

import itertools
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from procab._util import Floats, Ints, group_ids, indptr_from_starts, run_starts

if TYPE_CHECKING:
    from shapely import LineString, MultiLineString


@dataclass(frozen=True, eq=False)
class Lines:
    """Lines as a ragged array of points. A line without points is missing.

    Attributes:
        points: Rows of longitude and latitude. Across the antimeridian, longitudes run on beyond
            180 or -180.
        indptr: Which points belong to each line.
    """

    points: Floats
    indptr: Ints

    @classmethod
    def missing(cls, count: int) -> Self:
        return cls(np.zeros((0, 2)), np.zeros(count + 1, np.int64))

    def __len__(self) -> int:
        return len(self.indptr) - 1

    @property
    def may_cross_antimeridian(self) -> bool:
        return bool(np.abs(self.points).max(initial=0) > 180)

    def to_shapely(self) -> NDArray[Any]:
        """Make a LineString of each line, a MultiLineString of one that is cut, or else None."""
        import shapely

        lines = np.full(len(self), None)
        line_of_point = group_ids(self.indptr)
        if len(line_of_point):
            shapely.linestrings(self.points, indices=line_of_point, out=lines)
        if self.may_cross_antimeridian:
            for line in set(line_of_point[np.abs(self.points[:, 0]) > 180].tolist()):
                lines[line] = cut_line(self.points[self.indptr[line] : self.indptr[line + 1]])
        return lines


def cut_line(lonlat: Floats) -> "LineString | MultiLineString":
    """Cut a line whose longitudes run on beyond 180 or -180 into parts that lie between them."""
    from shapely import LineString, MultiLineString

    is_new = np.diff(lonlat, axis=0, prepend=np.nan).any(axis=1)
    if is_new.sum() > 1:
        lonlat = lonlat[is_new]
    lon, lat = lonlat.T
    meridian = 180 if lon.max() > 180 else -180
    east = lon - meridian
    before = np.flatnonzero(east[:-1] * east[1:] < 0)
    fraction = east[before] / (east[before] - east[before + 1])
    lat = np.insert(lat, before + 1, lat[before] + fraction * np.diff(lat)[before])
    lon = np.insert(lon, before + 1, meridian)

    # Each step lies on one side, which its midpoint tells.
    shift = 360 * np.round((lon[:-1] + lon[1:]) / 2 / 360)
    indptr = indptr_from_starts(run_starts(shift))
    parts = [
        np.column_stack([lon - shift[first], lat])[first : last + 1].round(7)
        for first, last in itertools.pairwise(indptr)
    ]
    return LineString(parts[0]) if len(parts) == 1 else MultiLineString(parts)
