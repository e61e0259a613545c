"""The public functions that cut logs into trips. They need no map."""

from collections.abc import Iterator

import pandas as pd

from procab._util import Ledger, thread_limit
from procab.api.accounting import Account, concat_batches
from procab.api.arguments import Traces, as_tables
from procab.network import profile_named
from procab.traces import Reading, SegmentedLogs, TraceReader


def segment(
    traces: Traces,
    *,
    profile: str = "car",
    reading: Reading | None = None,
    jobs: int | None = None,
    ledger: Ledger | None = None,
) -> pd.DataFrame:
    """Clean GPS logs and cut them into trips.

    A column `trip` or `occupied` decides where trips end. Without one, stops and silences do.

    Args:
        traces: GPS logs: a file, a folder, a DataFrame, a GeoDataFrame, a movingpandas
            `TrajectoryCollection`, or a list of these.
        profile: The mode of travel: "car", "taxi", "bicycle" or "foot". It sets the thresholds for
            cutting and cleaning trips.
        reading: How to read input that does not explain itself: columns, time zone, coordinate
            system.
        jobs: The number of threads. None or -1 uses all cores. The result is the same for any
            number.
        ledger: Receives the counts of what was used and dropped, the notes and the progress.

    Returns:
        A row for every fix that was read: `vehicle`, `trip`, `time`, `lat`, `lon`, `ended` (why
        its trip ended), `dropped` (why it is in no trip), and the logs' other columns.

    Raises:
        InputError: The logs cannot be read, or have neither times nor trips.
        ArgumentError: An argument has the wrong type or is out of range.

    Examples:
        >>> fixes = procab.segment("data/test.csv")
        >>> list(fixes.columns[:7])
        ['vehicle', 'trip', 'time', 'lat', 'lon', 'ended', 'dropped']
    """
    batches = stream_segments(traces, profile=profile, reading=reading, jobs=jobs, ledger=ledger)
    return concat_batches(batches)


def stream_segments(
    traces: Traces,
    *,
    profile: str = "car",
    reading: Reading | None = None,
    jobs: int | None = None,
    ledger: Ledger | None = None,
) -> Iterator[pd.DataFrame]:
    """Cut logs into trips like `segment`, a few vehicles at a time if the logs are large.

    Args:
        traces: GPS logs: a file, a folder, a DataFrame, a GeoDataFrame, a movingpandas
            `TrajectoryCollection`, or a list of these.
        profile: The mode of travel: "car", "taxi", "bicycle" or "foot". It sets the thresholds for
            cutting and cleaning trips.
        reading: How to read input that does not explain itself: columns, time zone, coordinate
            system.
        jobs: The number of threads. None or -1 uses all cores. The result is the same for any
            number.
        ledger: Receives the counts of what was used and dropped, the notes and the progress.

    Returns:
        An iterator of DataFrames, with the rows of `segment`.

    Raises:
        InputError: The logs cannot be read, or have neither times nor trips.
        ArgumentError: An argument has the wrong type or is out of range.

    Examples:
        >>> sum(len(batch) for batch in procab.stream_segments("data/test.csv"))
        3809
    """
    account = Account(ledger)
    inputs = as_tables(traces, reading)
    reading = reading or Reading()
    thresholds = profile_named(profile).thresholds
    with thread_limit(jobs):
        tables = TraceReader(inputs, reading, account.ledger).fix_tables()
        logs = SegmentedLogs(tables, reading, thresholds, account.ledger)
    logs.require_times()
    return account.after(logs.fix_tables(jobs))
