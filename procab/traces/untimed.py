"""Detection of the tracks that have no usable times, whose fixes are taken in their order."""

import numpy as np
import pandas as pd

from procab._util import AssumptionWarning, Bools, Ledger, short_list
from procab.io import NO_COLUMN, named_columns
from procab.traces._logs import group_ranges
from procab.traces.fix_parser import has_position
from procab.traces.fix_table import FixTable
from procab.traces.fixes import CutBy
from procab.traces.groups import number_groups
from procab.traces.reading import Reading


def mark_untimed_tracks(fixes: FixTable, reading: Reading, ledger: Ledger) -> FixTable:
    """Add the column `timed`, and make a trip of each logger's track that has no times."""
    timed = _in_timed_track(fixes)
    # The column `ended` marks our own output, whose warnings were given when the logs were read.
    needs_warning = ~timed & fixes["ended"].isna() if "ended" in fixes else ~timed
    if needs_warning.any() and named_columns(reading.columns).get("time") != NO_COLUMN:
        files = pd.unique(fixes["file"][needs_warning])
        names = short_list(fixes.texts["file"][file] for file in files)
        sentence = (
            f"There are fixes without usable times in {names}; they are taken in their order."
        )
        ledger.warn(sentence, AssumptionWarning)
    # A logger starts tracks as it likes, so a track is a trip only where there are no times.
    is_track = (fixes["cut_by"] != CutBy.LABEL.value) & (fixes["trip"] != 0)
    if timed.all() and not is_track.any():
        return fixes.assign(timed=timed)
    return fixes.assign(
        timed=timed,
        time=fixes["time"] if timed.all() else np.where(timed, fixes["time"], np.nan),
        trip=np.where(is_track & timed, 0, fixes["trip"]),
        cut_by=np.where(is_track & ~timed, np.int8(CutBy.LABEL), fixes["cut_by"]),
    )


def _in_timed_track(fixes: FixTable) -> Bools:
    """Flag the rows of tracks in which at least half the fixes have a time, and the clock runs.

    Until it has a fix a receiver may have no time either, so only rows with a fix are judged.
    """
    has_fix = has_position(fixes) & ~fixes["void"]
    seconds = fixes["time"]
    track = number_groups(fixes["file"], fixes["vehicle"], fixes["trip"])
    time_count, earliest, latest = group_ranges(track, seconds, has_fix)
    fix_count, south, north = group_ranges(track, fixes["lat"], has_fix)
    _, west, east = group_ranges(track, fixes["lon"], has_fix)
    is_clock_frozen = (earliest == latest) & ((south < north) | (west < east)) & (fix_count > 2)
    is_timed = (2 * time_count >= fix_count) & ~is_clock_frozen
    # A lone row without a time, among others that have one, is a footer rather than a track.
    is_timed |= fix_count == 1
    timed: Bools = is_timed[track]
    if not time_count.all():
        file = fixes["file"]
        timed &= np.isin(file, file[np.isfinite(seconds)])
    return timed
