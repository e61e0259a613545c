"""Find where a trip under way began and where it is at its last fix."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from procab._util import Bools, Floats, Ints, distances, group_ids
from procab.context import TripContext
from procab.io import hours_of_week
from procab.matching import MatchedTracks, Unmatched
from procab.model import FittedModel
from procab.predict.forecast.present_leg import Point, present_leg_starts
from procab.predict.snap import describe_snap_failures, snap_points

# A vehicle that is further than this from its last matched position has left that road.
OFF_ROAD_M = 100.0
# Rival routes alone hardly bring a confidence this low: no route explains the fixes.
OFF_ROAD_CONFIDENCE = 0.02


class TripPosition(NamedTuple):
    """All that forecasts use of a partial trip. The route between its two states does not matter.

    Attributes:
        first_state: The state on which the trip began.
        first_offset: Where it began, in metres along that state's segment.
        origin: Where it began, on the map's plane.
        state: The state that the vehicle is on.
        offset: Where the vehicle is, in metres along that state's segment.
        point: Where the vehicle is, on the map's plane.
        off_map: Whether the vehicle is beyond the map. `state` is then where it left.
        off_road: Whether it is on a closed or unmapped road. `state` is then the nearest open one.
        vehicle: The vehicle's name.
        hour: The hour of the week in which the trip began; -1 without a time.
        speed_mps: The vehicle's recent speed in a straight line; NaN if unknown.
        elapsed_s: The time since the trip began; NaN if unknown.
    """

    first_state: int
    first_offset: float
    origin: Point
    state: int
    offset: float
    point: Point
    off_map: bool = False
    off_road: bool = False
    vehicle: str = ""
    hour: int = -1
    speed_mps: float = np.nan
    elapsed_s: float = np.nan

    @property
    def departure(self) -> tuple[int, float, str, int]:
        """A key for all that stays the same throughout the trip."""
        return self.first_state, self.first_offset, self.vehicle, self.hour

    def with_start_of(self, other: "TripPosition") -> "TripPosition":
        """Take `first_state`, `first_offset` and `origin` from another position."""
        return TripPosition._make(other[:3] + self[3:])


class PositionColumns(NamedTuple):
    """The fields of some `TripPosition`s that inference needs, with a row for each trip."""

    origin: Floats
    state: Ints
    offset: Floats
    point: Floats
    off_map: Bools
    vehicle: Sequence[str]
    hour: Ints
    speed_mps: Floats
    elapsed_s: Floats

    @classmethod
    def of(cls, positions: Sequence[TripPosition]) -> Self:
        columns = dict(zip(TripPosition._fields, zip(*positions, strict=True), strict=True))
        return cls._make(
            columns[name] if name == "vehicle" else np.array(columns[name]) for name in cls._fields
        )


class TripLocator:
    """Gives the `TripPosition` of each of a batch of matched partial trips.

    With `find_present_leg`, a trip that has looped is taken to have begun with its present leg.
    """

    def __init__(
        self,
        matches: MatchedTracks,
        model: FittedModel,
        trip_context: TripContext,
        *,
        find_present_leg: bool = True,
    ) -> None:
        network = model.network
        trips = matches.trips
        self._network = network
        self._is_trap = model.traps
        self._piece_state = matches.states(network)
        self._piece_start = matches.piece("start")
        self._piece_end = matches.piece("end")
        self._matched_m = matches.length()

        # Each trip's first and last usable pieces, or -1. A trip may end in a trap, a state with no
        # way out on the map. But one that begins there does get out, so those pieces are skipped.
        is_open = self._piece_state >= 0
        may_begin = is_open & ~self._is_trap[self._piece_state]
        first, _ = matches.first_and_last(may_begin)
        _, last = matches.first_and_last(is_open)
        last = np.where(first >= 0, last, -1)
        start_time = trip_context.time.copy()
        if find_present_leg:
            leg_start = present_leg_starts(matches, network, may_begin, last)
            has_looped = leg_start >= 0
            first[has_looped] = leg_start[has_looped]
            start_time[has_looped] = matches.piece("entered")[first[has_looped]]
        self._first_piece, self._last_piece = first, last
        self._origin = np.full((len(trips), 2), np.nan)
        self._origin[first >= 0] = matches.start_points(first[first >= 0], network)
        self._point = np.full((len(trips), 2), np.nan)
        self._point[last >= 0] = matches.end_points(last[last >= 0], network)

        xy = network.shapes.project(trips.column("lat"), trips.column("lon"))
        last_fix = trips.indptr[1:] - 1
        self._last_xy = xy[last_fix]
        self._off_map = matches.fix_piece[last_fix] == Unmatched.OFF_THE_MAP
        self._off_road = self._are_off_road(matches.fix_piece, trips.indptr)
        is_unexplained = np.zeros(len(trips), bool)
        is_unexplained[last >= 0] = (
            matches.piece("confidence")[last[last >= 0]] < OFF_ROAD_CONFIDENCE
        )
        self._off_road |= is_unexplained & ~self._off_map

        time = trips.column("time")
        window_s = model.destination_constants.speed_window_s
        self._speed_mps = _recent_speeds(xy, time, trips.indptr, window_s)
        self._elapsed_s = time[last_fix] - start_time
        self._hour = hours_of_week(start_time, model.timezone)
        self._vehicle = trip_context.vehicle

    def positions(self) -> tuple[dict[int, TripPosition], dict[int, str]]:
        """Give the position of each trip that has one, and the reason for each that has none."""
        first, last = self._first_piece, self._last_piece
        is_matched = first >= 0
        # The last entry is for the trips without a piece.
        state = np.append(self._piece_state, -1)
        columns = (
            state[first].tolist(),
            np.append(self._piece_start, 0)[first].tolist(),
            zip(*self._origin.T.tolist(), strict=True),
            state[last].tolist(),
            np.append(self._piece_end, 0)[last].tolist(),
            zip(*self._point.T.tolist(), strict=True),
            (self._off_map & is_matched).tolist(),
            self._off_road.tolist(),
            self._vehicle.tolist(),
            self._hour.tolist(),
            self._speed_mps.tolist(),
            self._elapsed_s.tolist(),
        )
        positions = dict(enumerate(map(TripPosition._make, zip(*columns, strict=True))))
        away: Ints = np.flatnonzero(self._off_road | ~is_matched)
        # A vehicle is put on the nearest state that is no trap or, failing that, on any.
        for avoided in (self._is_trap, None):
            if len(away):
                away = self._snap_to_roads(positions, away, avoided)
        if not len(away):
            return positions, {}
        for trip in away.tolist():
            del positions[trip]
        reasons = describe_snap_failures(self._network, self._last_xy[away], "last fix")
        return positions, dict(zip(away.tolist(), reasons, strict=True))

    def _snap_to_roads(
        self, positions: dict[int, TripPosition], trips: Ints, avoided: Bools | None
    ) -> Ints:
        """Move these trips' positions to the nearest open roads. Return those that are too far."""
        network = self._network
        candidates, indptr = snap_points(network, self._last_xy[trips], avoided=avoided)
        is_near = np.diff(indptr) > 0
        states, offsets, _, _ = candidates.take(indptr[:-1][is_near])
        points = network.shapes.point_at(network.state_segment[states], offsets)
        columns = (column.tolist() for column in (trips[is_near], states, offsets, points))
        for trip, state, offset, (x, y) in zip(*columns, strict=True):
            # It has driven some way, so it is not merely waiting beside the network.
            off_road = positions[trip].off_road or self._matched_m.item(trip) > OFF_ROAD_M
            position = positions[trip]._replace(
                state=state, offset=offset, point=(x, y), off_road=off_road
            )
            if self._first_piece[trip] < 0:
                # Still in a car park or on private ground, it will set out from the nearest road.
                position = position._replace(first_state=state, first_offset=offset, origin=(x, y))
            positions[trip] = position
        return trips[~is_near]

    def _are_off_road(self, fix_piece: Ints, indptr: Ints) -> Bools:
        """Test which trips' last fixes lie on the map but well away from their last open road."""
        last_fix = indptr[1:] - 1
        previous_fix = np.maximum(last_fix - 1, indptr[:-1])
        # One unmatched fix may be an outlier. Two in a row, or one on another road, are trusted.
        is_trusted = (fix_piece[last_fix] >= 0) | (fix_piece[previous_fix] < 0)
        is_elsewhere = (fix_piece[last_fix] != self._last_piece) & ~self._off_map
        is_far = distances(self._point, self._last_xy) > OFF_ROAD_M
        off_road: Bools = is_trusted & is_elsewhere & is_far
        return off_road


def _recent_speeds(xy: Floats, time: Floats, indptr: Ints, window_s: float) -> Floats:
    """Measure each trip's straight-line speed over at least its last `window_s`, or give NaN."""
    last_fix = indptr[1:] - 1
    is_earlier = time <= time[last_fix][group_ids(indptr)] - window_s
    earlier_fix = np.maximum.reduceat(np.where(is_earlier, np.arange(len(time)), -1), indptr[:-1])
    seconds = np.where(earlier_fix >= 0, time[last_fix] - time[earlier_fix], np.nan)
    return distances(xy[last_fix], xy[earlier_fix]) / seconds
