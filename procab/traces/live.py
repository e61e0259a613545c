"""Online segmentation: one vehicle's fixes are cut into trips as they come, with no look-ahead."""

from collections import deque
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import pandas as pd

from procab._util import AssumptionWarning, InputError, Ledger
from procab.io import MAX_LABELLED_SILENCE_S
from procab.traces.clean import sort_into_logs
from procab.traces.cuts import MAX_SILENCE_S
from procab.traces.fix_table import FixTable
from procab.traces.fixes import CutBy
from procab.traces.reading import Reading
from procab.traces.stream import Fix
from procab.traces.stream_lines import BadFixError
from procab.traces.thresholds import TripThresholds

# The last fixes are kept for matching: those of this many seconds, within these numbers.
WINDOW_S = 60.0
MIN_WINDOW_FIXES = 5
MAX_WINDOW_FIXES = 12
# Closer fixes are thinned out, so that the window keeps the approach during a long wait.
MIN_SPACING_S = 5.0
MIN_SPACING_M = 20.0
# At most this many fixes in a row are refused as outliers.
MAX_CONSECUTIVE_OUTLIERS = 2
# Fixes that are out of order by less than this have overtaken each other in transmission.
MAX_REORDERING_S = 30.0
# The start of a stream is judged whenever it has doubled, between these numbers of fixes.
MIN_JUDGED_FIXES = 8
MAX_JUDGED_FIXES = 4096
LATE_MESSAGE = "it is late: the vehicle has a later fix already"


class VehicleStatus(StrEnum):
    """What a vehicle is doing at a fix."""

    BEGINS = "begins"
    UNDER_WAY = "under way"
    ENDS = "ends"
    PARKED = "parked"
    VACANT = "vacant"

    @property
    def is_driving(self) -> bool:
        return self in _DRIVING


_DRIVING = (VehicleStatus.BEGINS, VehicleStatus.UNDER_WAY)


class _Snapshot(NamedTuple):
    """The state of an `OnlineSegmenter` before its last fix, so that the fix can be undone."""

    first: Fix
    window: tuple[Fix, ...]
    status: VehicleStatus
    trips: int
    anchor: Fix
    previous_label: str


class OnlineSegmenter:
    """Cuts one vehicle's fixes into trips: by label, else by occupancy, else by stops.

    Args:
        fix: The vehicle's first fix.
        min_stop: The seconds in one place that end a trip.
        thresholds: The speeds and distances of the mode of travel.

    Attributes:
        status: What the vehicle is doing at its last fix.
        first: The first fix of the present or last trip.
        window: The last fixes of that trip, or of the time since it ended.
        trips: The number of trips that have begun.
    """

    __slots__ = (
        "_anchor",
        "_min_stop",
        "_outliers",
        "_previous_label",
        "_snapshot",
        "_thresholds",
        "first",
        "status",
        "trips",
        "window",
    )

    def __init__(self, fix: Fix, min_stop: float, thresholds: TripThresholds) -> None:
        self._min_stop = min_stop
        self._thresholds = thresholds
        self.status = VehicleStatus.VACANT if _is_vacant(fix) else VehicleStatus.BEGINS
        self.first = fix
        self.window = deque([fix], MAX_WINDOW_FIXES)
        self.trips = int(self.status.is_driving)
        # The centre of a possible stay: the last fix that left the radius of the anchor before it.
        self._anchor = fix
        self._outliers = 0
        self._previous_label = ""
        self._snapshot: _Snapshot | None = None

    def add(self, fix: Fix) -> None:
        """Take the vehicle's next fix.

        Raises:
            BadFixError: If the fix cannot follow the last one. It is then left out.
        """
        begins_again = False
        if self._snapshot and self._was_stamped_too_late(self._snapshot.window[-1], fix):
            # A trip that was announced with the fix that is taken back must be announced again.
            begins_again = self.status is VehicleStatus.BEGINS
            self._restore(self._snapshot)
        last = self.window[-1]
        is_relabelled = fix.trip not in ("", self.first.trip)
        if is_relabelled and fix.trip == self._previous_label and fix.time <= last.time:
            raise BadFixError(LATE_MESSAGE, fix.vehicle)
        if not is_relabelled:
            self._check_order_and_speed(last, fix)
        max_silence = MAX_LABELLED_SILENCE_S if fix.trip else MAX_SILENCE_S
        is_break = is_relabelled or not 0 <= fix.time - last.time <= max_silence
        self._outliers = 0
        self._snapshot = _Snapshot(
            self.first,
            tuple(self.window),
            self.status,
            self.trips,
            self._anchor,
            self._previous_label,
        )
        self._update_status(fix, begins_again or is_break)
        self._add_to_window(fix)

    def _restore(self, snapshot: _Snapshot) -> None:
        self.first = snapshot.first
        self.window = deque(snapshot.window, MAX_WINDOW_FIXES)
        self.status = snapshot.status
        self.trips = snapshot.trips
        self._anchor = snapshot.anchor
        self._previous_label = snapshot.previous_label

    def _add_to_window(self, fix: Fix) -> None:
        window = self.window
        if len(window) > 1 and _is_redundant(window[-2], window[-1], fix):
            window.pop()
        window.append(fix)
        while len(window) > MIN_WINDOW_FIXES and window[1].time <= fix.time - WINDOW_S:
            window.popleft()

    def _update_status(self, fix: Fix, after_break: bool) -> None:
        distance = fix.metres_from(self._anchor)
        is_at_anchor = distance <= self._thresholds.stay_radius_m
        was_driving = self.status.is_driving
        if _is_vacant(fix):
            self.status = VehicleStatus.ENDS if was_driving else VehicleStatus.VACANT
        elif fix.trip or fix.occupied:
            self._drive(fix, begins=after_break or not was_driving)
        elif not was_driving and distance > self._thresholds.max_drift_m:
            self._leave_stop(fix, after_break)
        elif not was_driving:
            self.status = VehicleStatus.PARKED
        elif is_at_anchor and fix.time - self._anchor.time >= self._min_stop:
            self.status = VehicleStatus.ENDS
        else:
            self._drive(fix, begins=after_break)
        if self.status.is_driving and not is_at_anchor:
            self._anchor = fix

    def _check_order_and_speed(self, last: Fix, fix: Fix) -> None:
        """Raise BadFixError if the fix repeats the last one's time, is late, or is out of reach.

        Once an outlier has been accepted, every valid fix looks wrong. So only a few in a row are
        refused.
        """
        seconds = fix.time - last.time
        if seconds == 0:
            raise BadFixError("it repeats the time of the vehicle's last fix", fix.vehicle)
        if -MAX_SILENCE_S < seconds < 0:
            raise BadFixError(LATE_MESSAGE, fix.vehicle)
        if not self._can_follow(last, fix) and self._outliers < MAX_CONSECUTIVE_OUTLIERS:
            self._outliers += 1
            reason = LATE_MESSAGE if seconds < 0 else "it is an impossible jump"
            raise BadFixError(reason, fix.vehicle)

    def _drive(self, fix: Fix, *, begins: bool) -> None:
        """Continue the present trip, or begin a new one at this fix."""
        self.status = VehicleStatus.BEGINS if begins else VehicleStatus.UNDER_WAY
        if begins:
            self.window.clear()
            self._previous_label = self.first.trip
            self.first = fix
            self._anchor = fix
            self.trips += 1

    def _leave_stop(self, fix: Fix, after_silence: bool) -> None:
        """Begin a trip, and date it back to the last fix that was still at the stop."""
        recent = [] if after_silence else list(self.window)
        radius = self._thresholds.stay_radius_m
        at_stop = [i for i, old in enumerate(recent) if old.metres_from(self._anchor) <= radius]
        self._drive(fix, begins=True)
        self.window.extend(recent[max(at_stop, default=0) :])
        self.first = self.window[0] if self.window else fix

    def _can_follow(self, before: Fix, fix: Fix) -> bool:
        seconds = fix.time - before.time
        reach = self._thresholds.jump_speed_mps * seconds + self._thresholds.live_jump_slack_m
        return seconds > 0 and fix.metres_from(before) <= reach

    def _was_stamped_too_late(self, before_last: Fix, fix: Fix) -> bool:
        """Tell whether the last fix had a wrong time: this one is dated earlier but is further on.

        That excludes a logger that sends its backlog after its newest fix, because the backlog has
        not come as far.
        """
        last = self.window[-1]
        return (
            fix.time <= last.time - MAX_REORDERING_S
            and fix.trip == last.trip
            and self._can_follow(before_last, fix)
            and fix.metres_from(before_last) >= last.metres_from(before_last)
        )


class StreamCheck:
    """Warns, once, if the first fixes of a stream would be refused as a misread file."""

    def __init__(self, reading: Reading, ledger: Ledger) -> None:
        self._reading = reading
        self._ledger = ledger
        self._rows: list[tuple[str, str, float, float, float]] | None = []
        self._next_count = MIN_JUDGED_FIXES

    def add(self, fixes: Iterable[Fix]) -> None:
        if (rows := self._rows) is None:
            return
        rows += [(fix.vehicle, fix.trip, fix.time, fix.lat, fix.lon) for fix in fixes]
        if len(rows) < self._next_count:
            return
        self._next_count = 2 * len(rows)
        if self._next_count > MAX_JUDGED_FIXES:
            self._rows = None
        table = pd.DataFrame(rows, columns=["vehicle", "trip", "time", "lat", "lon"])
        # No fix counts as dropped, since a stream may well begin outside any trip.
        cut_by = np.where(table["trip"] == "", CutBy.STOPS, CutBy.LABEL)
        table = table.assign(file="the stream", cut_by=cut_by, timed=True, void=False)
        table = table.astype({"file": "category"})
        try:
            sort_into_logs(FixTable.from_frame(table), self._reading, Ledger())
        except InputError as error:
            self._rows = None
            self._ledger.warn(str(error), AssumptionWarning)


def _is_redundant(before: Fix, fix: Fix, after: Fix) -> bool:
    """Tell whether the middle one of three fixes adds too little to be kept in the window."""
    is_standing = (
        fix.metres_from(before) < MIN_SPACING_M and after.metres_from(before) < MIN_SPACING_M
    )
    return is_standing or fix.time - before.time < MIN_SPACING_S


def _is_vacant(fix: Fix) -> bool:
    return fix.occupied is False and not fix.trip
