"""The tracks of pedestrians: reading them, and interpolating along them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike as OsPathLike
from pathlib import Path

import numpy as np
import pandas as pd

from procab._util import (
    Floats,
    InputError,
    Ints,
    Ledger,
    PathLike,
    group_ids,
    indptr_from_sizes,
    take_groups,
)
from procab.floorplan.plans import Points
from procab.io import (
    LOG_SUFFIXES,
    TIME_NAMES,
    ColumnSpec,
    Schema,
    Table,
    files_at,
    load_table,
    read_ids,
    seconds_per_unit,
)

TRACK_SCHEMA = Schema(
    {
        "track": "track trackid pedestrian pedestrianid pedid person personid agent agentid id",
        "time": f"{TIME_NAMES} stamp seconds",
        "x": "x posx positionx",
        "y": "y posy positiony",
        "scene": "scene sceneid",
    },
    required=("track", "time", "x", "y"),
    accepts_variants=True,
)
# A track is broken where it jumps by more than MAX_JITTER_M beyond what this speed allows.
MAX_SPEED_M_S = 7.0
MAX_JITTER_M = 0.5
# It is also broken at a gap that is longer than both this, and so many of its usual intervals.
MAX_GAP_S = 1.5
MAX_GAP_INTERVALS = 2.5
MAX_COORDINATE_M = 1e9
MAX_TIME = 1e19

TrackTable = PathLike | pd.DataFrame


@dataclass(frozen=True, eq=False)
class Tracks:
    """Tracks as a ragged array, in the order in which they first appear in the input.

    Attributes:
        ids: A unique name for each track.
        scenes: The scene of each track, which may be empty.
        indptr: Track `i` is the points `indptr[i] : indptr[i + 1]`.
        times: The time of each point in seconds, rising within a track.
        points: The position of each point in metres, as the complex number x + iy.

    Examples:
        >>> rows = pd.DataFrame({"track": "a", "time": [0, 1], "x": [0, 1.2], "y": [2, 2]})
        >>> procab.floorplan.read_tracks(rows).points
        array([0. +2.j, 1.2+2.j])
    """

    ids: list[str]
    scenes: list[str]
    indptr: Ints
    times: Floats
    points: Points

    def __len__(self) -> int:
        return len(self.ids)


TrackInput = TrackTable | Sequence[TrackTable] | Tracks


def take_tracks(tracks: Tracks, rows: Ints) -> Tracks:
    """Select some tracks."""
    points, indptr = take_groups(tracks.indptr, rows)
    ids = [tracks.ids[row] for row in rows]
    scenes = [tracks.scenes[row] for row in rows]
    return Tracks(ids, scenes, indptr, tracks.times[points], tracks.points[points])


def rows_by_scene(tracks: Tracks) -> dict[str, Ints]:
    """List the tracks of each scene."""
    codes, names = pd.factorize(np.array(tracks.scenes, object))
    return {name: np.flatnonzero(codes == code) for code, name in enumerate(names)}


def median_speeds(tracks: Tracks) -> Floats:
    """Compute the median speed of each track. One of a single point has the speed 0."""
    track = group_ids(tracks.indptr)
    is_step = np.diff(track) == 0
    speeds = np.abs(np.diff(tracks.points))[is_step] / np.diff(tracks.times)[is_step]
    medians = pd.Series(speeds).groupby(track[1:][is_step]).median()
    return medians.reindex(range(len(tracks)), fill_value=0.0).to_numpy(float)


class Runs:
    """The parts of tracks between their gaps and jumps, within which positions are interpolated.

    Attributes:
        track: The track of each point.
        first: For each point, the first point of its run.
        last: For each point, the last point of its run.
    """

    def __init__(self, tracks: Tracks) -> None:
        self.tracks = tracks
        self.track = group_ids(tracks.indptr)
        is_start = np.diff(self.track, prepend=-1) != 0
        interval = np.where(is_start, np.nan, np.diff(tracks.times, prepend=0))
        usual = pd.Series(interval).groupby(self.track).transform("median").to_numpy()
        is_start |= interval > np.maximum(MAX_GAP_S, MAX_GAP_INTERVALS * usual)
        step = np.abs(np.diff(tracks.points, prepend=0))
        is_start |= step > MAX_SPEED_M_S * interval + MAX_JITTER_M
        self.indptr = np.append(np.flatnonzero(is_start), len(is_start))
        run = group_ids(self.indptr)
        self.first = self.indptr[run]
        self.last = self.indptr[run + 1] - 1

    @cached_property
    def _keys(self) -> Points:
        """Complex numbers sort by their real part and then the other: by run, and then by time."""
        return np.asarray(self.first + 1j * self.tracks.times, complex)

    def positions(self, anchors: Ints, offsets_s: Floats) -> Points:
        """Interpolate the position at times relative to each anchor, clipped to its run."""
        times = self.tracks.times
        points = self.tracks.points
        first = self.first[anchors, None]
        last = self.last[anchors, None]
        wanted = np.clip(times[anchors, None] + offsets_s, times[first], times[last])
        before = np.searchsorted(self._keys, first + 1j * wanted, side="right") - 1
        after = np.minimum(before + 1, last)
        share = (wanted - times[before]) / np.maximum(times[after] - times[before], 1e-9)
        positions: Points = points[before] + share * (points[after] - points[before])
        return positions


def read_tracks(
    tracks: TrackInput, *, columns: ColumnSpec | None = None, ledger: Ledger | None = None
) -> Tracks:
    """Read tables with the columns `track`, `time`, `x`, `y` and optionally `scene`.

    Args:
        tracks: Files, folders or DataFrames. Times are in seconds, and positions in metres.
        columns: The name of the column for some roles, or the role of each column in order.
        ledger: Receives the count of points, and notes.

    Returns:
        The tracks. Those of different files or scenes are different tracks, whatever their names.

    Raises:
        InputError: A file cannot be read, lacks a column, or holds no point.

    Examples:
        >>> rows = pd.DataFrame({"who": [7, 8], "time": 0, "x": [1, 2], "y": 0})
        >>> procab.floorplan.read_tracks(rows, columns={"track": "who"}).ids
        ['7', '8']
    """
    if isinstance(tracks, Tracks):
        return tracks
    ledger = ledger or Ledger()
    tables = [load_table(given, TRACK_SCHEMA, columns) for given in _list_tables(tracks)]
    frames = [_read_points(table, ledger).assign(file=i) for i, table in enumerate(tables)]
    if not sum(map(len, frames)):
        raise InputError("The tracks have no point with a track, a time, an x and a y.")
    rows = pd.concat(frames, ignore_index=True)
    rows["number"] = rows.groupby(["file", "scene", "track"], sort=False).ngroup()
    rows = rows.sort_values(["number", "time"], kind="stable")
    is_repeat = rows.duplicated(["number", "time"])
    ledger.fixes.drop("at a time that their track already has", int(is_repeat.sum()))
    rows = rows[~is_repeat]
    heads = rows.drop_duplicates("number")
    return Tracks(
        _unique_ids(heads),
        heads["scene"].tolist(),
        indptr_from_sizes(np.bincount(rows["number"])),
        rows["time"].to_numpy(float),
        rows["x"].to_numpy(float) + 1j * rows["y"].to_numpy(float),
    )


def _list_tables(given: TrackTable | Sequence[TrackTable]) -> Iterator[TrackTable]:
    for item in [given] if isinstance(given, str | OsPathLike | pd.DataFrame) else given:
        if isinstance(item, pd.DataFrame) or not Path(item).is_dir():
            yield item
        else:
            yield from (file.name for file in files_at(str(item)) if file.suffix in LOG_SUFFIXES)


def _read_points(table: Table, ledger: Ledger) -> pd.DataFrame:
    """Parse a table's cells, and drop the rows in which one is empty."""
    table.issue_warnings(ledger)
    ledger.note(f"Columns taken: {table.roles_summary}.")
    is_complete = table.has_value("track").copy()
    numbers = {role: table.numbers(role) for role in ("time", "x", "y")}
    for role, values in numbers.items():
        unit, limit = ("seconds", MAX_TIME) if role == "time" else ("metres", MAX_COORDINATE_M)
        is_filled = table.has_value(role)
        table.refuse_cells(role, is_filled & ~(abs(values) < limit), f"is not a number of {unit}.")
        is_complete &= is_filled
    numbers["time"] = numbers["time"] * (seconds_per_unit(table.roles["time"]) or 1)
    ledger.fixes.read += len(table)
    ledger.fixes.drop("with an empty cell", int((~is_complete).sum()))
    labels = {"scene": table.text_or_empty("scene"), "track": read_ids(table, "track")}
    return pd.DataFrame(labels).assign(**numbers)[is_complete]


def _unique_ids(heads: pd.DataFrame) -> list[str]:
    """Name each track, adding its scene and then its file's number only where they are needed."""
    ids = heads["track"]
    for prefix in (heads["scene"], (heads["file"] + 1).astype(str)):
        ids = ids.mask(ids.duplicated(keep=False) & (prefix != ""), prefix + "/" + ids)
    return ids.tolist()
