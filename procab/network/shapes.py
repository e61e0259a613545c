"""The geometry of the roads, in a metric projection centred on them."""

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from pyproj import Proj

from procab._util import (
    Floats,
    Ints,
    distances,
    group_ids,
    wrap_degrees,
)
from procab.io import Lines
from procab.network._shapes import interpolate, trace_lines
from procab.network.roads import UNITS_PER_DEGREE, Roads

if TYPE_CHECKING:
    from shapely import LineString, MultiLineString

# A bearing is taken over this distance, so that a kink at the kerb does not count as a turn.
BEARING_SPAN_M = 12.0


def centre_of(roads: Roads) -> tuple[float, float]:
    """Return the median latitude and longitude of the shape points."""
    lon, lat = _degrees(roads)
    centre_lon = np.median(lon, keepdims=True)
    return float(np.median(lat)), wrap_degrees(centre_lon).item()


def _degrees(roads: Roads) -> tuple[Floats, Floats]:
    """Return the shape points' longitudes, continuous across the antimeridian, and latitudes."""
    lon, lat = (roads.shape_points / UNITS_PER_DEGREE).T
    return lon[0] + wrap_degrees(lon - lon[0]), lat


class Chords(NamedTuple):
    """The straight lines between consecutive points of some pieces.

    Attributes:
        piece: The piece that each belongs to.
        length_m: Its length.
        from_point: The index of the shape point at its start, or else of the one behind that.
        to_point: The index of the shape point at its end, or else of the one ahead of that.
    """

    piece: Ints
    length_m: Floats
    from_point: Ints
    to_point: Ints


class Shapes:
    """Converts between positions on the network, projected points, and longitude and latitude.

    A position is a segment and an offset in metres from its start.

    Attributes:
        centre: The latitude and longitude of the projection's origin; by default the median point.
        xy: Every shape point, in metres east and north of the centre.
        indptr: The shape points of road `i` are `indptr[i]:indptr[i + 1]`.
        cumulative_m: The cumulative distance to every shape point, with all roads laid end to end
            and a metre apart. One binary search in it finds a position on any road.
        length: Each segment's length in metres.
    """

    def __init__(self, roads: Roads, centre: tuple[float, float] | None = None) -> None:
        lon, lat = _degrees(roads)
        self.indptr = roads.shape_indptr
        self.centre = centre or centre_of(roads)
        self._lonlat = np.column_stack([lon, lat])
        # Stereographic: it keeps angles, and is finite for an outlier on another continent.
        self._projection = Proj(
            proj="sterea", lat_0=self.centre[0], lon_0=self.centre[1], ellps="WGS84"
        )
        self.xy = self.project(lat, lon)
        steps = np.maximum(distances(self.xy[1:], self.xy[:-1]), 1e-3)
        steps[self.indptr[1:-1] - 1] = 1  # from the end of one road to the start of the next
        self.cumulative_m = np.concatenate([[0], np.cumsum(steps)])
        self._end_points = np.column_stack([self.indptr[:-1], self.indptr[1:] - 1])
        self._road_start = self.cumulative_m[self.indptr[:-1]]
        road_end = self.cumulative_m[self.indptr[1:] - 1]
        self.length = np.repeat(road_end - self._road_start, 2)

    def project(self, lat: Floats, lon: Floats) -> Floats:
        """Convert latitudes and longitudes to rows of metres east and north of the centre."""
        return np.column_stack(self._projection.transform(lon, lat))

    def unproject(self, xy: Floats) -> Floats:
        """Convert projected points to rows of longitude and latitude, to OSM's precision."""
        lonlat = self._projection.transform(xy[:, 0], xy[:, 1], direction="INVERSE")
        return np.column_stack(lonlat).round(7)

    def point_at(self, segment: Ints, offset: Floats) -> Floats:
        """Return the projected point at each position. Offsets are clipped to the segment."""
        along = self._along_at(segment, offset)
        return interpolate(self.xy, self.cumulative_m, self._ends_of(segment, along), along)

    def bearing(self, segment: Ints, start: Floats, end: Floats) -> Floats:
        """Compute the bearing from one offset to another, in degrees clockwise from north."""
        east, north = (self.point_at(segment, end) - self.point_at(segment, start)).T
        bearing: Floats = np.degrees(np.arctan2(east, north))
        return bearing

    def turn_angle(self, from_segment: Ints, to_segment: Ints) -> Floats:
        """Compute the angle of each turn, in degrees to the right. A left turn is negative."""
        # A segment ends in the direction opposite to that in which its reverse starts.
        bearing = self.start_bearing
        return wrap_degrees(bearing[to_segment] - bearing[from_segment ^ 1] - 180)

    def lines(
        self, segment: Ints, start: Floats, end: Floats, indptr: Ints
    ) -> "list[LineString | MultiLineString]":
        """Build a line in longitude and latitude along each group of consecutive pieces.

        A piece is the part of a segment between the offsets `start` and `end`. It contributes its
        inner shape points and its end point. The first piece of a group also contributes its start.
        A line that crosses the antimeridian is cut there, and so is a MultiLineString.
        """
        return list(self.trace(segment, start, end, indptr).to_shapely())

    def trace(self, segment: Ints, start: Floats, end: Floats, indptr: Ints) -> Lines:
        """List the points of `lines`, without making an object of each."""
        along_start = self._along_at(segment, start)
        along_end = self._along_at(segment, end)
        ends = self._ends_of(segment, along_start)
        line_indptr, lonlat = trace_lines(
            self._lonlat, self.cumulative_m, ends, along_start, along_end, indptr.astype(np.int64)
        )
        return Lines(lonlat.round(7), line_indptr)

    def chords(self, segment: Ints, start: Floats, end: Floats) -> Chords:
        """List the lines between the points that `trace` gives. Each piece has at least one."""
        along_start = self._along_at(segment, start)
        along_end = self._along_at(segment, end)
        ends = self._ends_of(segment, along_start)
        each_alone = np.arange(len(segment) + 1)
        indptr, traced = trace_lines(
            self._places, self.cumulative_m, ends, along_start, along_end, each_alone
        )
        piece = group_ids(indptr - each_alone)
        first = np.arange(len(piece)) + piece
        before, after = traced[first], traced[first + 1]
        middle = (before[:, 1] + after[:, 1]) / 2
        lower = middle.astype(np.int64).clip(ends[piece, 0], ends[piece, 1] - 1)
        is_backward = segment[piece] & 1
        length_m = np.abs(after[:, 0] - before[:, 0])
        return Chords(piece, length_m, lower + is_backward, lower + 1 - is_backward)

    @cached_property
    def _places(self) -> Floats:
        """The cumulative distance and the index of each shape point, for interpolation."""
        return np.column_stack([self.cumulative_m, np.arange(len(self.cumulative_m))])

    @cached_property
    def start_bearing(self) -> Floats:
        """The bearing with which each segment starts."""
        segments = np.arange(len(self.length))
        span = np.minimum(self.length / 2, BEARING_SPAN_M)
        return self.bearing(segments, np.zeros_like(span), span)

    def _along_at(self, segment: Ints, offset: Floats) -> Floats:
        """Convert positions to cumulative distances, as in `cumulative_m`."""
        length = self.length[segment]
        offset = np.minimum(np.maximum(offset, 0), length)
        forward_offset = np.where(segment & 1, length - offset, offset)
        along: Floats = self._road_start[segment >> 1] + forward_offset
        return along

    def _ends_of(self, segment: Ints, along: Floats) -> Ints:
        """Return the first and last shape point of the road of each position."""
        road = segment >> 1
        if np.shape(road) != along.shape:
            road = np.broadcast_to(road, along.shape)
        return self._end_points.take(road, axis=0)
