"""Detection of misread logs, from the speeds and trips that a sample of each file implies.

A wrong option spoils all files, so a symptom in half of them is an error. In fewer it is a warning,
if it may be real, as a flight is. Where the user has confirmed the reading, it is only a note.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from procab._util import (
    AssumptionWarning,
    Bools,
    Floats,
    InputError,
    Ints,
    Ledger,
    concat_ranges,
    distances,
    indptr_from_starts,
    run_starts,
    short_list,
    to_earth_centred,
)
from procab.io import MIN_UNIX_TIME_S
from procab.traces.fix_parser import has_position
from procab.traces.fix_table import FixTable
from procab.traces.fixes import CutBy
from procab.traces.reading import Reading
from procab.traces.symptoms import Symptom
from procab.traces.thresholds import CAR_THRESHOLDS

# The files share a sample of this size, but each has a minimum.
SAMPLE_FIXES = 12_000
MIN_SAMPLE_FIXES = 12
# A symptom must show this many times in a file's sample.
MIN_EVIDENCE = 5
# Speed is measured over whichever of these numbers of steps cover a distance within this range,
# which is clear of GPS noise and too short to hold a stop. A single step may be longer.
LEG_STEPS = np.array([2, 8, 32, 128, 512])
MIN_HALF_LEG_M = 50.0
MAX_HALF_LEG_M = 400.0
MIN_STEADY_STEP_M = 0.5
# Over a shorter time, a parked receiver may drift steadily too.
MAX_SMOOTH_DRIFT_S = 900.0
# The speeds of travel on the ground, from far below a stroll to above a high-speed train.
MIN_SPEED_MPS = 0.1
MAX_SPEED_MPS = 100.0
# Many fixes may share a whole second, so only a clock that stands for longer is a symptom.
MAX_DENSE_STEP_S = 10.0
# A log holds several vehicles if more than this share of its steps are far jumps.
MAX_FAR_JUMP_SHARE = 0.2
MIN_FAR_JUMP_M = 500.0
# Trips that are shorter, and follow each other with less of a pause, are parts of one drive.
MIN_TRIP_M = 2500.0
MIN_PAUSE_S = 120.0
MIN_HALT_S = 45.0
MAX_HALT_SPEED_MPS = 2.0
MAX_DROPPED_SHARE = 0.95
ONE_FILE_ADVICE = "Options apply to all files, so read such a file by itself."


class _Finding(NamedTuple):
    symptom: Symptom
    files: Ints
    speed_mps: float = np.nan
    time: float = np.nan


class _Legs:
    """The paths through three fixes each, whose rows are on the first axis of `rows`."""

    def __init__(self, fixes: FixTable, rows: Ints) -> None:
        position = _positions(fixes, rows)
        self.metres = distances(position[1:], position[:-1])
        self.seconds = np.diff(fixes["time"][rows], axis=0)
        self.chord = distances(position[2], position[0])
        with np.errstate(divide="ignore", invalid="ignore"):
            self.speed = self.chord / self.seconds.sum(axis=0)
        self.is_slow = self.speed < MIN_SPEED_MPS
        self.is_fast = self.speed > MAX_SPEED_MPS
        # Travel goes on, if only round a corner. Noise and unrelated positions go back and forth.
        self.goes_on = self.chord > 1.3 * self.metres.max(axis=0)


def check_plausibility(
    fixes: FixTable, row: Ints, log: Ints, reading: Reading, ledger: Ledger
) -> None:
    """Report the files that seem misread, and raise InputError unless they may be right.

    Args:
        fixes: The table of fixes.
        row: The rows of its usable fixes, without repeats, sorted by log and time.
        log: The number of the log of each of those, ascending.
        reading: The user's options.
        ledger: Receives the warnings and notes.
    """
    file = fixes["file"]
    runs, quota = _runs_and_quota(file)
    sample = np.zeros(len(fixes), bool)
    sample[runs[:-1, None] + np.diff(runs)[:, None] * np.arange(quota) // quota] = True
    files = file[runs[:-1]]
    # The column `ended` marks our own output, which was judged when the logs were read.
    judged = files[~fixes["ended"][runs[:-1]].isna()] if "ended" in fixes else files[:0]
    for symptom, found, speed, time in (
        *_judge_labels(fixes, file, row, log),
        *_judge_motion(fixes, file, row, log, np.flatnonzero(sample[row])),
        *_judge_dropping(fixes, file, runs, sample),
    ):
        if not len(found) or not len(suspects := np.setdiff1d(found, judged)):
            continue
        judged = np.append(judged, suspects)
        names = short_list(fixes.texts["file"][suspect] for suspect in suspects)
        message = symptom.describe(names, speed, time, reading)
        if symptom.is_confirmed_by(reading):
            ledger.note(message)
        elif symptom.is_stated_by(reading):
            ledger.warn(message, AssumptionWarning)
        elif 2 * len(suspects) >= len(np.unique(files)):
            raise InputError(f"{message} {symptom.describe_way_on(reading)}")
        elif symptom.may_be_real(time):
            ledger.warn(f"{message} {ONE_FILE_ADVICE}", AssumptionWarning)
        else:
            raise InputError(f"{message} {ONE_FILE_ADVICE}")


def _judge_motion(
    fixes: FixTable, file: Ints, row: Ints, log: Ints, start: Ints
) -> Iterator[_Finding]:
    """Judge the times and coordinates by the steps and legs that begin at the fixes `start`."""
    end = np.minimum(start + LEG_STEPS[:, None], np.searchsorted(log, log[start], "right") - 1)
    legs = _Legs(fixes, row[np.stack(np.broadcast_arrays(start, (start + end + 1) // 2, end))])
    file = file[row[start]]
    lat, lon, time = (fixes[name][row[start]] for name in ("lat", "lon", "time"))
    metres = legs.metres[0, 0]
    seconds = legs.seconds[0, 0]
    moves = metres > 0

    # Radians lie in the Gulf of Guinea, and make a motorway slower than a walk.
    in_radians = (abs(lat) < np.pi / 2) & (abs(lon) < np.pi) & (legs.speed[0] < 0.7)
    yield _Finding(Symptom.RADIANS, _mostly(file, in_radians & legs.goes_on[0], moves))
    # With two decimals, a vehicle stands still and then hops a kilometre.
    hops = (lat.round(2) == lat) & (lon.round(2) == lon) & (legs.metres[1, 0] == 0)
    yield _Finding(Symptom.ROUNDED, _mostly(file, hops & (seconds <= 60), moves))

    duration = legs.seconds.sum(axis=0)
    is_leg = (legs.metres.min(axis=0) > MIN_HALF_LEG_M) & (duration > 0)
    # Days that are read as seconds leave a short leg no time, and so its fixes no order.
    is_short = (legs.metres.max(axis=0) < MAX_HALF_LEG_M) | (duration < 0.01)
    is_leg[1:] &= is_short[1:] & (end[1:] > end[:-1])
    is_dated = time >= MIN_UNIX_TIME_S
    goes_on = legs.goes_on | (~is_dated & (duration[-1] < 0.1))
    # A tracker that reports daily or weekly seems slow, because it is parked in between.
    is_sparse = is_dated & (metres > MAX_HALF_LEG_M) & (seconds < 30 * 86_400)
    for symptom, is_absurd in (
        (Symptom.TIME_UNIT, (legs.is_slow & ~is_sparse) | (legs.is_fast & ~is_dated)),
        (Symptom.TOO_FAST, legs.is_fast & is_dated),
    ):
        if len(found := _mostly(file, is_absurd & goes_on, is_leg)):
            speed = np.median(legs.speed[is_absurd & is_leg & (file == found[0])])
            yield _Finding(symptom, found, float(speed), time[file == found[0]].max())

    # Even steps along a line are travel, however short, since noise goes back and forth.
    is_steady = (legs.chord[0] > 1.8 * legs.metres[:, 0].max(axis=0)) & (metres > MIN_STEADY_STEP_M)
    is_steady &= seconds > np.where(is_dated, MAX_SMOOTH_DRIFT_S, MAX_DENSE_STEP_S)
    creeps = is_steady & legs.is_slow[0] & ~is_sparse
    if len(found := _mostly(file, creeps, moves)):
        speed = np.median(legs.speed[0, creeps & (file == found[0])])
        yield _Finding(Symptom.TIME_UNIT, found, float(speed), time[file == found[0]].max())

    is_tied = moves & (seconds == 0) & ~((duration > 0) & (duration < MAX_DENSE_STEP_S)).any(axis=0)
    # Vehicles that report together share their times too, but they are far apart.
    is_tied &= (time % 60 == 0) | (metres < MIN_FAR_JUMP_M)
    yield _Finding(Symptom.SHARED_TIMES, _mostly(file, is_tied, share=0.6))

    # A car's thresholds apply to every profile, because a walker or a cyclist may take a train.
    jumps = metres > CAR_THRESHOLDS.jump_speed_mps * seconds + CAR_THRESHOLDS.jump_slack_m
    jumps &= ((metres > MIN_FAR_JUMP_M) | (seconds == 0)) & ~legs.goes_on[0]
    # A labelled trip that jumps about, among many that do not, is merely noisy.
    is_unlabelled = fixes["cut_by"][row[start]] != CutBy.LABEL
    mixed_logs = _mostly(log[start], jumps, is_unlabelled, MAX_FAR_JUMP_SHARE)
    mixed = _mostly(file, jumps, share=MAX_FAR_JUMP_SHARE)
    if len(mixed_logs):
        mixed = np.union1d(mixed, file[np.isin(log[start], mixed_logs)])
    yield _Finding(Symptom.INTERLEAVED, mixed)


def _judge_labels(fixes: FixTable, file: Ints, row: Ints, log: Ints) -> Iterator[_Finding]:
    """Find ids that change in mid-drive, so that the first fixes of the logs form a drive."""
    indptr = indptr_from_starts(run_starts(log))
    # The evidence is three logs in a row.
    if len(indptr) - 1 < 3:
        return
    runs, quota = _runs_and_quota(file[row[indptr[:-1]]])
    chosen = concat_ranges(runs[:-1], np.minimum(np.diff(runs), quota))
    first = row[indptr[chosen]]
    last = row[indptr[chosen + 1] - 1]
    time = fixes["time"]
    # A trip meter that is reset repeats its values, so its trips overlap in time. Vehicles may too.
    for symptom, other_id, min_pause in (
        (Symptom.RUNNING_TRIP, "vehicle", -np.inf),
        (Symptom.RUNNING_VEHICLE, "trip", 0),
    ):
        keys = np.stack([fixes[other_id][first], file[first]])
        order = np.lexsort((time[first], *keys))
        logs = np.stack([order[:-2], order[1:-1], order[2:]])
        logs = logs[:, (keys[:, logs[0]] == keys[:, logs[2]]).all(axis=0)]
        legs = _Legs(fixes, first[logs])
        pause = time[first[logs[1:]]] - time[last[logs[:-1]]]
        is_part = (min_pause <= pause) & (pause < MIN_PAUSE_S) & (legs.metres < MIN_TRIP_M)
        # A real trip ends at a halt, so the next begins about where it ended.
        gap = distances(*(_positions(fixes, rows) for rows in (first[logs[1:]], last[logs[:-1]])))
        is_part &= (pause < MIN_HALT_S) | (gap > MAX_HALT_SPEED_MPS * pause)
        is_part |= (first == last)[logs[:-1]]
        is_drive = legs.goes_on & is_part.all(axis=0) & ~(legs.is_slow | legs.is_fast)
        # In a dense log, noise hides the direction of travel.
        is_near = (legs.metres < MIN_HALF_LEG_M) & (legs.seconds < MAX_DENSE_STEP_S)
        is_drive |= (is_near & (pause >= 0)).all(axis=0)
        # By distance, since a row number also changes while the vehicle is parked.
        weight = np.minimum(legs.chord, CAR_THRESHOLDS.max_drift_m) * ~np.isinf(legs.speed)
        files = file[first[logs[0]]]
        # Few labels have decimals, so a single drive through three of those is evidence enough.
        labels = pd.Series(fixes.text("trip", first[logs[1]]), dtype="str")
        is_meter = is_drive & labels.str.fullmatch(r"\d+[.,]\d+").to_numpy() & (min_pause < 0)
        found = _mostly(files, is_drive, weight), _mostly(files, is_meter, weight, min_count=1)
        yield _Finding(symptom, np.union1d(*found))


def _judge_dropping(fixes: FixTable, file: Ints, runs: Ints, sample: Bools) -> Iterator[_Finding]:
    """Find columns that drop nearly all fixes and all places. A parked vehicle loses few places."""
    cut_by = fixes["cut_by"]
    # A void fix without a time, as in NMEA, would be of no use if its status were ignored.
    drops = {Symptom.ALL_VOID: fixes["void"] & np.isfinite(fixes["time"])}
    if (is_labelled := cut_by == np.int8(CutBy.LABEL)).any():
        drops[Symptom.ALL_UNLABELLED] = is_labelled & (fixes["trip"] == 0)
    if (has_occupancy := cut_by == np.int8(CutBy.OCCUPIED)).any():
        drops[Symptom.ALL_VACANT] = has_occupancy & ~fixes.flags("occupied")
    for symptom, is_dropped in drops.items():
        if not is_dropped.any():
            continue
        dropped = np.add.reduceat(is_dropped, runs[:-1], dtype=np.int32)
        sizes = np.bincount(file[runs[:-1]], np.diff(runs))
        is_emptied = np.bincount(file[runs[:-1]], dropped) > MAX_DROPPED_SHARE * sizes
        if is_emptied.any():
            sampled = {name: fixes[name][sample] for name in ("file", "lat", "lon")}
            places = pd.DataFrame(sampled, np.flatnonzero(sample)).round(3).drop_duplicates()
            rows = places.index[has_position(places) & is_emptied[file[places.index]]]
            yield _Finding(symptom, _mostly(file[rows], is_dropped[rows], share=0.9))


def _positions(fixes: FixTable, rows: Ints) -> Floats:
    lat, lon = (fixes[name][rows.ravel()] for name in ("lat", "lon"))
    return to_earth_centred(lat, lon).reshape(*rows.shape, 3)


def _runs_and_quota(file: Ints) -> tuple[Ints, int]:
    """Return the indptr of the runs of one file, and how many of each run to sample."""
    runs = indptr_from_starts(run_starts(file))
    return runs, max(SAMPLE_FIXES // max(len(runs) - 1, 1), MIN_SAMPLE_FIXES)


def _mostly(
    group: Ints,
    flags: Bools,
    weight: Bools | Floats | int = 1,
    share: float = 0.5,
    min_count: int = MIN_EVIDENCE,
) -> Ints:
    """Return the groups with `min_count` flags that hold over this share of the weight."""
    if np.count_nonzero(flags) < min_count:
        return np.zeros(0, np.int64)
    group, flags, weights = (each.ravel() for each in np.broadcast_arrays(group, flags, weight))
    flags = flags & (weights > 0)
    is_common = np.bincount(group, flags * weights) > share * np.bincount(group, weights)
    return np.flatnonzero(is_common & (np.bincount(group, flags) >= min_count))
