"""Detection of the tracks that have no usable times, whose fixes are taken in their order."""

import numpy as np
import pandas as pd

from procab._util import AssumptionWarning, Bools, Floats, Ledger, short_list
from procab.traces.fixes import CutBy, has_position


def mark_untimed_tracks(fixes: pd.DataFrame, ledger: Ledger) -> pd.DataFrame:
    """Add the column `timed`, and make a trip of each logger's track that has no times."""
    has_fix = has_position(fixes) & ~fixes["void"].to_numpy()
    timed = _in_timed_track(fixes, fixes["time"].to_numpy(), has_fix)
    # The column `ended` marks our own output, whose warnings were given when the logs were read.
    needs_warning = ~timed & fixes["ended"].isna() if "ended" in fixes else ~timed
    if needs_warning.any():
        names = short_list(fixes["file"][needs_warning].unique())
        sentence = (
            f"There are fixes without usable times in {names}; they are taken in their order."
        )
        ledger.warn(sentence, AssumptionWarning)
    # A logger starts tracks as it likes, so a track is a trip only where there are no times.
    is_track = (fixes["cut_by"] != CutBy.LABEL) & (fixes["trip"] != "")
    return fixes.assign(
        timed=timed,
        time=fixes["time"].where(timed),
        trip=fixes["trip"].mask(is_track & timed, ""),
        cut_by=fixes["cut_by"].mask(is_track & ~timed, np.int8(CutBy.LABEL)),
    )


def _in_timed_track(fixes: pd.DataFrame, seconds: Floats, has_fix: Bools) -> Bools:
    """Flag the rows of tracks in which at least half the fixes have a time, and the clock runs.

    Until it has a fix a receiver may have no time either, so only rows with a fix are judged.
    """
    track = fixes.groupby(["file", "vehicle", "trip"], sort=False).ngroup().to_numpy()
    time_lat_lon = np.column_stack([seconds, fixes["lat"], fixes["lon"]])
    tracks = pd.DataFrame(np.where(has_fix[:, None], time_lat_lon, np.nan)).groupby(track)
    time_count, fix_count, _ = tracks.count().to_numpy().T
    is_constant = tracks.max().to_numpy() == tracks.min().to_numpy()
    is_clock_frozen = is_constant[:, 0] & ~is_constant[:, 1:].all(axis=1) & (fix_count > 2)
    is_timed = (2 * time_count >= fix_count) & ~is_clock_frozen
    # A lone row without a time, among others that have one, is a footer rather than a track.
    is_timed |= fix_count == 1
    has_times = pd.Series(np.isfinite(seconds), fixes.index).groupby(fixes["file"]).transform("any")
    timed: Bools = is_timed[track] & has_times.to_numpy()
    return timed
