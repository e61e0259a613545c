"""Whatever was passed as traces: files, folders, tables, or the output of `match`."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from procab.arrays import Floats
from procab.errors import ProcabError
from procab.files import LOG_SUFFIXES, PathLike, Source, find_sources
from procab.ledger import Ledger
from procab.matching import Matcher, Matches
from procab.matching.record import from_records, records_in
from procab.network import Network
from procab.traces import Reading, Segmented, Trips, fixes_from_file, fixes_from_frame, segment

Traces = PathLike | pd.DataFrame | Iterable[PathLike | pd.DataFrame]


@dataclass(frozen=True)
class Inputs:
    """The logs, cut into trips, and any trips that came already matched."""

    logs: Segmented | None
    matched: list[Matches]

    @classmethod
    def read(
        cls, traces: Traces, reading: Reading | None, ledger: Ledger, network: Network | None = None
    ) -> Self:
        """Matched trips are checked against the network. Without one they count as plain logs."""
        reading, tables, matched = reading or Reading(), [], []
        items = _items(traces, ledger)
        for done, item in enumerate(items):
            ledger.progress("Reading logs", done, len(items))
            content = b"" if isinstance(item, pd.DataFrame) else item.read()
            if records := records_in(
                item if isinstance(item, pd.DataFrame) else content, _names([item])
            ):
                found = from_records(records, _names([item]), network)
                if network is None:
                    tables.append(
                        fixes_from_frame(found.trips.every_fix(), "", Reading(), Ledger())
                    )
                else:
                    matched.append(found)
                    ledger.fixes.read += len(found.places)
                    ledger.trips.read += len(found)
            elif isinstance(item, pd.DataFrame):
                tables.append(fixes_from_frame(item, str(done + 1), reading, ledger))
            else:
                tables.append(fixes_from_file(item, content, reading, ledger))
        if not matched and not any(map(len, tables)):
            raise ProcabError(f"There are no fixes in {_names(items)}.")
        return cls(segment(tables, reading.min_stop, ledger) if tables else None, matched)

    @property
    def segmented(self) -> Segmented:
        assert self.logs is not None, "read without a network, every input is a log"
        return self.logs


def read_logs(traces: Traces, reading: Reading | None, ledger: Ledger) -> Segmented:
    """Logs that hold at least one trip."""
    logs = Inputs.read(traces, reading, ledger).segmented
    if not len(logs.trips):
        raise no_trips(ledger)
    return logs


def read_trips(traces: Traces, reading: Reading | None, ledger: Ledger) -> Trips:
    return read_logs(traces, reading, ledger).trips


def no_trips(ledger: Ledger) -> ProcabError:
    return ProcabError(f"The logs hold no trip: every fix was dropped ({ledger.fixes.reasons}).")


def matched_batches(
    matcher: Matcher, trips: Trips, jobs: int | None, ledger: Ledger
) -> Iterator[Matches]:
    _check_axes(trips, matcher.network)
    done = 0
    for batch in matcher.stream(trips, jobs):
        yield batch
        ledger.progress("Matching trips", done := done + len(batch), len(trips))


def _check_axes(trips: Trips, network: Network) -> None:
    """Near the equator and the prime meridian, only the map can show that the axes are swapped."""
    sample = trips.fixes.iloc[:: len(trips.fixes) // 1000 + 1]
    lat, lon = sample["lat"].to_numpy(), sample["lon"].to_numpy()

    def any_on_map(xy: Floats) -> bool:
        return bool(np.isfinite(network.index.clearance(xy, 200)).any())

    project = network.shapes.project
    if not any_on_map(project(lat, lon)) and any_on_map(project(lon, lat)):
        raise ProcabError(
            "No fix is on the map, but they would be with latitude and longitude swapped. "
            "Name the columns the other way round, as in --columns lat=lon,lon=lat."
        )


def _items(traces: Traces, ledger: Ledger) -> list[Source | pd.DataFrame]:
    given = [traces] if isinstance(traces, str | os.PathLike | pd.DataFrame) else list(traces)
    paths = [item for item in given if not isinstance(item, pd.DataFrame)]
    sources = find_sources(paths)
    logs = [source for source in sources if not source.listed or source.suffix in LOG_SUFFIXES]
    if others := [
        source for source in sources if source.listed and source.suffix not in LOG_SUFFIXES
    ]:
        ledger.note(f"Passed over, as not logs by their names: {_names(others)}.")
    items: list[Source | pd.DataFrame] = [*logs, *(i for i in given if isinstance(i, pd.DataFrame))]
    if not items:
        raise ProcabError(f"There is no CSV, Parquet or GPX file in {', '.join(map(str, paths))}.")
    return items


def _names(items: Iterable[Source | pd.DataFrame]) -> str:
    names = [item.name if isinstance(item, Source) else "the table" for item in items]
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")
