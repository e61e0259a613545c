"""Follow many vehicles live, with a forecast for each fix as it arrives."""

import copy
import itertools
import threading
from collections import OrderedDict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from procab._util import ArgumentError, Ledger, indptr_from_sizes
from procab.context import TripContext
from procab.io import hours_of_week, iso_times, normalise_name
from procab.io.writers import encoded_coordinates
from procab.matching import Matcher, ShiftMonitor, Unmatched
from procab.network import Network
from procab.predict.answers import Answer
from procab.predict.forecast.answers import (
    ETA_COLUMNS,
    SpellLines,
    coordinate_lists,
    eta_columns,
    option_answers,
)
from procab.predict.forecast.forecast import ForecastBlock
from procab.predict.forecast.position import TripLocator, TripPosition
from procab.predict.forecast.present_leg import PresentLeg, RoutePoint
from procab.predict.forecast.under_way import Forecaster, TripsUnderWay
from procab.predict.unknown_context import ContextCheck
from procab.traces import (
    FIX_NUMBER_COLUMNS,
    BadFixError,
    Fix,
    FixReader,
    OnlineSegmenter,
    Reading,
    StreamCheck,
    StreamInput,
    Tracks,
    VehicleStatus,
)

# Beyond this many vehicles, the one that has been silent for longest is forgotten.
MAX_VEHICLES = 10_000
_BETWEEN_TRIPS = (VehicleStatus.PARKED, VehicleStatus.VACANT)


@dataclass(slots=True)
class _Trip:
    """What is remembered of a vehicle's present trip, beside its window of recent fixes.

    Attributes:
        first_fix: The fix at which the trip began.
        label: The trip's name in answers.
        shift_monitor: The vehicle's, which passes from one trip to the next.
        present_leg: Finds a later start once the trip has looped.
        start: A position that holds the trip's start. It is revised until the first fix has left
            the window.
        first_window: The fixes from which `start` was found, which may be needed on another map.
        last_on_map: The position at the last fix that was on the map.
    """

    first_fix: Fix
    label: str
    shift_monitor: ShiftMonitor
    present_leg: PresentLeg
    start: TripPosition | None = None
    first_window: tuple[Fix, ...] = ()
    last_on_map: TripPosition | None = None


class _PartialTrip(NamedTuple):
    """A trip as it stood at one fix.

    Attributes:
        trip: The trip.
        status: What the vehicle was doing.
        window: The vehicle's recent fixes, which end with this one.
        answer: This fix's answer, which is filled in step by step.
    """

    trip: _Trip
    status: VehicleStatus
    window: tuple[Fix, ...]
    answer: Answer


class Tracker:
    """Follow a fleet's GPS fixes live, and predict each vehicle's turn, destination and arrival.

    Get one from `Model.tracker`. It cuts each vehicle's fixes into trips as they arrive, and
    answers each fix from that fix and the same vehicle's earlier ones alone. The answers are those
    of `procab follow`, whether fixes are given one at a time or many at once.

    Threads may share a tracker, provided that each vehicle's fixes reach it in order. The answers
    are then those of a serial run, apart from `line`, which counts the inputs of all threads. A
    tracker has one CSV header, so all lines of CSV must have the same columns.

    Memory is bounded: only a few recent fixes of each vehicle are kept, and beyond 10,000 vehicles
    the one that has been silent for longest is forgotten. `len(tracker)` is the number of vehicles
    that it remembers.

    Examples:
        >>> tracker = model.tracker()
        >>> for fix in pd.read_csv("data/under-way.csv").head(3).to_dict("records"):
        ...     properties = tracker.update(fix)["properties"]
        ...     print(properties["vehicle"], properties["time"], properties["status"])
        simulated-01 2024-03-06T12:41:37Z begins
        simulated-01 2024-03-06T12:41:47Z under way
        simulated-01 2024-03-06T12:41:57Z under way
        >>> len(tracker)
        1
    """

    def __init__(
        self, forecaster: Forecaster, matcher: Matcher, reading: Reading, ledger: Ledger
    ) -> None:
        self._min_stop_s = reading.min_stop
        self._thresholds = forecaster.model.network.thresholds
        self._ledger = ledger
        # The lock guards the attributes below it, and the segmenters and trips that they hold.
        self._lock = threading.Lock()
        self._forecaster = forecaster
        self._matcher = matcher
        self._reader = FixReader(reading, forecaster.model.timezone, ledger)
        self._context_check = ContextCheck(forecaster.cost_cache, ledger)
        self._stream_check = StreamCheck(reading, ledger)
        self._vehicles: OrderedDict[str, tuple[OnlineSegmenter, _Trip]] = OrderedDict()
        self._line_number = 0
        # The first fix would otherwise wait for all that is built on demand.
        forecaster.prepare()

    def __len__(self) -> int:
        with self._lock:
            return len(self._vehicles)

    def update(self, fix: Mapping[str, Any]) -> Answer:
        """Take one fix, and predict the rest of its vehicle's trip.

        Args:
            fix: The values of one row of a log, by column name. It needs a time, and either a
                latitude and a longitude or a shapely point in `geometry`. It may have `vehicle`,
                `trip`, `occupied`, the model's context columns, and a known destination in `to_lat`
                and `to_lon`. Names and values are read as in a file, under the `reading` that was
                given to `Model.tracker`.

        Returns:
            A GeoJSON Feature as a dict. Its `geometry` is the matched position as a Point, or the
            fix itself away from the open roads. Its `properties` are:

            - `id`, `vehicle`: The vehicle's name.
            - `line`: The number of this input among all that the tracker was given, from 1.
            - `time`: The time of the fix, in ISO 8601.
            - `trip`: The trip's label or number; None between trips.
            - `status`: `"begins"`, `"under way"`, `"ends"`, `"parked"` or `"vacant"`. Only the
              first two have predictions. For the others, those below are empty or None.
            - `options`: What the driver may do at the next junction that offers a choice,
              likeliest first, each with `turn`, `name`, `way` and `probability`.
            - `places`: Up to five discs in which the trip may end, likeliest first, each with
              `lat`, `lon`, `radius_m`, `probability` and `name`. A known destination is the only
              place.
            - `off_map`: The probability that the trip ends beyond the map.
            - `eta_s`, `eta_low_s`, `eta_high_s`: The median of the seconds until the arrival, and
              an 80% interval; None while the vehicle is beyond the map.
            - `hazards`: The incidents that the vehicle may meet, each with `kind`, `way`, `name`,
              `probability`, `in_s` and `way_round`. Present only beside predictions, and if the
              model was given incidents.
            - `note`: Present only if a known destination cannot be reached. It gives the reason,
              and the destination is inferred instead.
            - `error`: Present only if the fix has no answer, because it is malformed, late,
              repeated, an impossible jump, far from the map or shifted against it. It gives the
              reason. The `geometry` is then None, and there are no predictions.

        Examples:
            >>> tracker = model.tracker()
            >>> fix = {"vehicle": "a", "time": "2024-03-06T12:41Z", "lat": 35.991, "lon": -40.002}
            >>> answer = tracker.update(fix)
            >>> [round(degrees, 2) for degrees in answer["geometry"]["coordinates"]]
            [-40.0, 35.99]
            >>> properties = answer["properties"]
            >>> list(properties["places"][0])
            ['lat', 'lon', 'radius_m', 'probability', 'name']
            >>> round(sum(option["probability"] for option in properties["options"]), 3)
            1.0
            >>> properties["eta_low_s"] < properties["eta_s"] < properties["eta_high_s"]
            True

            A fix that cannot be used gets an error in its answer:

            >>> "error" in tracker.update(fix)["properties"]
            True
        """
        return self._answer([_copy_fields(fix)], coordinate_lists)[0]

    def update_many(
        self, fixes: Iterable[Mapping[str, Any] | str], *, for_orjson: bool = False
    ) -> list[Answer]:
        """Take several fixes in order. This is quicker than calling `update` for each.

        Args:
            fixes: The fixes of any vehicles. Each is a mapping as for `update`, or a line of text:
                CSV, a JSON object or a GeoJSON point. CSV needs a header line first, in this call
                or an earlier one, unless the tracker's `reading` lists the columns.
            for_orjson: Give the `coordinates` of each `way_round` as an `orjson.Fragment`. That is
                much quicker, if the answers are only to be encoded with `orjson`.

        Returns:
            An answer for each fix, in the same order and as described under `update`. Headers,
            titles, comments and empty lines get none.

        Raises:
            InputError: A CSV header has a latitude but no longitude or no time, or 50 lines of
                text have come without any header. The tracker is then as it was before the call,
                so the other fixes can be given again.
            ArgumentError: `fixes` is one fix, one string or a table, and not a sequence of fixes.

        Examples:
            >>> lines = [
            ...     "vehicle,time,lat,lon",
            ...     "a,2024-03-06T12:41:37Z,35.99086,-40.001472",
            ...     "b,2024-03-06T12:41:40Z,36.008056,-40.010741",
            ...     "a,2024-03-06T12:41:47Z,35.991,-40.002046",
            ... ]
            >>> for answer in model.tracker().update_many(lines):
            ...     properties = answer["properties"]
            ...     print(properties["line"], properties["vehicle"], properties["status"])
            2 a begins
            3 b begins
            4 a under way
        """
        if isinstance(fixes, str | Mapping | pd.DataFrame) or not isinstance(fixes, Iterable):
            raise ArgumentError(
                f"`fixes` must be a sequence of mappings or of lines, not {type(fixes).__name__}. "
                'For a DataFrame, give `frame.to_dict("records")`.'
            )
        # An iterator may wait for its input, and must not hold up other threads meanwhile.
        inputs = [fix if isinstance(fix, str) else _copy_fields(fix) for fix in fixes]
        return self._answer(inputs, encoded_coordinates if for_orjson else coordinate_lists)

    def _move_to(self, forecaster: Forecaster, matcher: Matcher) -> bool:
        """Go on with another model, if it has the same mode of travel and time zone."""
        model = forecaster.model
        forecaster.prepare()
        with self._lock:
            previous = self._forecaster.model
            if (model.network.thresholds, model.timezone) != (self._thresholds, previous.timezone):
                return False
            self._forecaster = forecaster
            self._matcher = matcher
            self._context_check = ContextCheck(forecaster.cost_cache, self._ledger)
            if model.network is not previous.network:
                self._find_starts_again()
        return True

    def _find_starts_again(self) -> None:
        """Replace all that the trips remember of another network, whose states differ."""
        trips = []
        for _, trip in self._vehicles.values():
            # A trip that has looped begins afresh, since its start tells nothing.
            if trip.start and not trip.present_leg.has_looped:
                trips.append(trip)
            trip.shift_monitor.network = self._matcher.network
            trip.present_leg = PresentLeg(self._thresholds)
            trip.start = trip.last_on_map = None
        if trips:
            matches = self._matcher.match_tracks(
                _window_tracks([trip.first_window for trip in trips])
            )
            context = self._trip_context([trip.first_fix for trip in trips])
            locator = TripLocator(matches, self._forecaster.model, context, find_present_leg=False)
            for index, start in locator.positions()[0].items():
                trips[index].start = start

    def _answer(self, inputs: list[StreamInput], spell: SpellLines) -> list[Answer]:
        with self._lock:
            forecaster = self._forecaster
            answers, partial_trips = self._read(inputs)
            if not partial_trips:
                return answers
            windows = _window_tracks([partial.window for partial in partial_trips])
            trip_context = self._trip_context([partial.trip.first_fix for partial in partial_trips])
            positions = self._locate(partial_trips, windows, trip_context)
        # Forecasts need nothing that later fixes change, so they are made outside the lock.
        _add_geometries(forecaster.model.network, partial_trips, positions)
        driving = {}
        for index, position in positions.items():
            if partial_trips[index].status.is_driving:
                driving[index] = position
            else:
                partial_trips[index].answer["properties"] |= _empty_forecast()
        batch = TripsUnderWay(forecaster, windows, trip_context)
        properties = [partial_trip.answer["properties"] for partial_trip in partial_trips]
        for block in batch.blocks(driving):
            _add_forecasts(properties, forecaster, batch, block, spell)
        return answers

    def _read(self, inputs: list[StreamInput]) -> tuple[list[Answer], list[_PartialTrip]]:
        """Parse the inputs and add them to their trips.

        Returns:
            The answer of each fix, as yet without predictions; and a partial trip for each fix
            that was accepted.
        """
        answers = []
        partial_trips = []
        for fixes in self._parse(inputs):
            self._line_number += 1
            for fix in fixes:
                try:
                    if isinstance(fix, BadFixError):
                        raise fix
                    partial_trips.append(self._add_fix(fix))
                    answers.append(partial_trips[-1].answer)
                except BadFixError as reason:
                    answers.append(self._new_answer(reason.vehicle))
                    answers[-1]["properties"]["error"] = str(reason)
        times = iso_times(np.array([partial.window[-1].time for partial in partial_trips]))
        for (trip, status, _, answer), time in zip(partial_trips, times.tolist(), strict=True):
            properties = answer["properties"]
            properties["time"] = time
            properties["trip"] = None if status in _BETWEEN_TRIPS else trip.label
            properties["status"] = str(status)
        return answers, partial_trips

    def _parse(self, inputs: list[StreamInput]) -> list[list[Fix | BadFixError]]:
        """Turn each input into its fixes, or the reason that it has none.

        All that may raise or warn is done here, before any vehicle's state has changed.
        """
        reader = copy.copy(self._reader)
        parsed = reader.read(inputs)
        all_fixes = [fix for fix in itertools.chain.from_iterable(parsed) if isinstance(fix, Fix)]
        self._stream_check.add(all_fixes)
        # Most fixes repeat their vehicle's context, and checking it for each would be slow.
        fixes = list(filter(self._is_new_context, all_fixes))
        if fixes:
            self._context_check.check([self._trip_context(fixes)])
        self._reader = reader
        return parsed

    def _is_new_context(self, fix: Fix) -> bool:
        """Tell whether a fix is its vehicle's first, or has other labels than the last one."""
        if fix.vehicle not in self._vehicles:
            return True
        columns = self._forecaster.model.effects.columns
        if not columns:
            return False
        segmenter, _ = self._vehicles[fix.vehicle]
        changed = fix.context.items() - segmenter.window[-1].context.items()
        return any(normalise_name(name) in map(normalise_name, columns) for name, _ in changed)

    def _add_fix(self, fix: Fix) -> _PartialTrip:
        """Add a fix to its vehicle's trip, or begin a new trip. Raise `BadFixError` to refuse."""
        trip: _Trip | None = None
        if fix.vehicle in self._vehicles:
            segmenter, trip = self._vehicles[fix.vehicle]
            segmenter.add(fix)
        else:
            segmenter = OnlineSegmenter(fix, self._min_stop_s, self._thresholds)
        status = segmenter.status
        if trip is None or status is VehicleStatus.BEGINS:
            monitor = trip.shift_monitor if trip else ShiftMonitor(self._matcher.network)
            label = fix.trip or str(segmenter.trips)
            trip = _Trip(segmenter.first, label, monitor, PresentLeg(self._thresholds))
        self._vehicles[fix.vehicle] = segmenter, trip
        self._vehicles.move_to_end(fix.vehicle)
        if len(self._vehicles) > MAX_VEHICLES:
            self._vehicles.popitem(last=False)
        trip.shift_monitor.add(fix.lat, fix.lon)
        if trip.shift_monitor.message:
            raise BadFixError(trip.shift_monitor.message, fix.vehicle)

        return _PartialTrip(trip, status, tuple(segmenter.window), self._new_answer(fix.vehicle))

    def _new_answer(self, vehicle: str | None) -> Answer:
        """Begin the GeoJSON Feature that answers the present line."""
        properties = {"id": vehicle, "vehicle": vehicle, "line": self._line_number}
        return {"type": "Feature", "geometry": None, "properties": properties}

    def _trip_context(self, first_fixes: list[Fix]) -> TripContext:
        """Take the context of trips that begin at these fixes."""
        time = np.array([fix.time for fix in first_fixes])
        vehicle = np.array([fix.vehicle for fix in first_fixes], object)
        if not self._forecaster.model.effects.columns:
            return TripContext(time, vehicle, {})
        return TripContext(time, vehicle, pd.DataFrame([fix.context for fix in first_fixes]))

    def _locate(
        self, partial_trips: list[_PartialTrip], windows: Tracks, trip_context: TripContext
    ) -> dict[int, TripPosition]:
        """Match the windows and find each position. Where that fails, put the error in the answer.

        The trips remember their start and their last position on the map, so order matters.
        """
        matches = self._matcher.match_tracks(windows)
        model = self._forecaster.model
        locator = TripLocator(matches, model, trip_context, find_present_leg=False)
        is_off_map = matches.fix_match("piece")[windows.indptr[1:] - 1] == Unmatched.OFF_THE_MAP
        located, errors = locator.positions()
        positions = {}
        for index, (partial_trip, has_left) in enumerate(
            zip(partial_trips, is_off_map.tolist(), strict=True)
        ):
            trip = partial_trip.trip
            if has_left and trip.last_on_map:
                positions[index] = trip.last_on_map._replace(off_map=True)
            elif index in errors:
                partial_trip.answer["properties"]["error"] = errors[index]
            else:
                position = _with_trip_start(partial_trip, located[index])
                position = _with_leg_start(partial_trip, position, model.timezone)
                trip.last_on_map = None if has_left else position
                positions[index] = position
        return positions


def _add_geometries(
    network: Network, partial_trips: list[_PartialTrip], positions: dict[int, TripPosition]
) -> None:
    """Give each answer its matched position or, away from the open roads, its fix."""
    points = np.array([position.point for position in positions.values()]).reshape(-1, 2)
    matched = network.shapes.unproject(points).tolist()
    for (index, position), lonlat in zip(positions.items(), matched, strict=True):
        _, _, window, answer = partial_trips[index]
        is_away = position.off_map or position.off_road
        coordinates = [window[-1].lon, window[-1].lat] if is_away else lonlat
        answer["geometry"] = {"type": "Point", "coordinates": coordinates}


def _add_forecasts(
    properties: list[Answer],
    forecaster: Forecaster,
    batch: TripsUnderWay,
    block: ForecastBlock,
    spell: SpellLines,
) -> None:
    """Add a block's predictions to its trips. If a known destination is out of reach, infer one."""
    inference = block.inference
    places, off_map = forecaster.places.describe(block)
    options = option_answers(forecaster.model.network, inference.options)
    columns: dict[str, list[Any]] = {"options": options, "places": places, "off_map": off_map}
    columns |= eta_columns(inference.etas)
    if forecaster.hazards:
        columns["hazards"] = batch.hazards_answers(block, spell)
    for name, column in columns.items():
        for trip, value in zip(block.trips, column, strict=True):
            properties[trip][name] = value

    # A vehicle that is beyond the map has no road ahead anyway, and keeps its destination.
    failed = [
        row for row in inference.errors if not (inference.positions[row].off_map and places[row])
    ]
    if not failed:
        return
    positions = {block.trips[row]: inference.positions[row] for row in failed}
    for inferred in batch.blocks(positions, ignore_destination=True):
        _add_forecasts(properties, forecaster, batch, inferred, spell)
    for row in failed:
        properties[block.trips[row]]["note"] = inference.errors[row]
        # The hazards on the way to the destination show what cuts it off.
        if forecaster.hazards and columns["hazards"][row]:
            properties[block.trips[row]]["hazards"] = columns["hazards"][row]


def _copy_fields(fix: Any) -> dict[str, Any] | None:
    """Copy the values of a mapping or a pandas row by name. Return None for anything else."""
    return {str(name): value for name, value in fix.items()} if hasattr(fix, "items") else None


def _window_tracks(windows: list[tuple[Fix, ...]]) -> Tracks:
    """Collect each window of recent fixes as one track."""
    names = "time", *FIX_NUMBER_COLUMNS
    numbers = b"".join([fix.numbers for window in windows for fix in window])
    values = np.frombuffer(numbers).reshape(-1, len(names)).T.copy()
    return Tracks(
        dict(zip(names, values, strict=True)), indptr_from_sizes(np.array(list(map(len, windows))))
    )


def _with_trip_start(partial_trip: _PartialTrip, position: TripPosition) -> TripPosition:
    """Give a position the start of its whole trip, and record that start while it is in view."""
    trip = partial_trip.trip
    if trip.start is None or partial_trip.window[0] is trip.first_fix:
        trip.start = position
        trip.first_window = partial_trip.window
    return position.with_start_of(trip.start)


def _with_leg_start(
    partial_trip: _PartialTrip, position: TripPosition, timezone: str
) -> TripPosition:
    """If the trip has looped, give a position the start of the present leg instead."""
    now = partial_trip.window[-1].time
    start = partial_trip.trip.present_leg.update(
        RoutePoint(position.state, position.offset, position.point, now)
    )
    if start is None:
        return position
    return position._replace(
        first_state=start.state,
        first_offset=start.offset,
        origin=start.xy,
        hour=_hour_of_week(start.time, timezone),
        elapsed_s=now - start.time,
    )


@lru_cache(MAX_VEHICLES)
def _hour_of_week(time: float, timezone: str) -> int:
    return int(hours_of_week(np.array([time]), timezone)[0])


def _empty_forecast() -> Answer:
    return {"options": [], "places": [], "off_map": None, **dict.fromkeys(ETA_COLUMNS)}
