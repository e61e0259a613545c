"""Whatever was passed as traces: files, folders, tables, or the output of `match`."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from procab.arrays import Floats
from procab.errors import ProcabError
from procab.files import PathLike, Source, find_sources
from procab.ledger import Ledger
from procab.matching import Matcher, Matches
from procab.matching.record import from_records, holds_records
from procab.network import Network
from procab.traces import Reading, Segmented, Trips, fixes_from_file, fixes_from_frame, segment

Traces = PathLike | pd.DataFrame | Iterable[PathLike | pd.DataFrame]

# The files of a folder that are taken for logs.
LOG_SUFFIXES = {".csv", ".tsv", ".txt", ".gpx", ".parquet", ".geojson", ".geojsonl", ".jsonl"}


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
            if isinstance(item, pd.DataFrame):
                tables.append(fixes_from_frame(item, reading, ledger))
            elif not holds_records(content := item.read()):
                tables.append(fixes_from_file(item, content, reading, ledger))
            elif network is None:
                fixes = from_records(content, item.name, None).trips.every_fix()
                tables.append(fixes_from_frame(fixes, Reading(), Ledger()))
            else:
                matched.append(from_records(content, item.name, network))
                ledger.fixes.read += len(matched[-1].places)
                ledger.trips.read += len(matched[-1])
        if not matched and not any(map(len, tables)):
            raise ProcabError(f"There are no fixes in {_names(items)}.")
        return cls(segment(tables, reading.min_stop, ledger) if tables else None, matched)

    @property
    def segmented(self) -> Segmented:
        assert self.logs is not None, "read without a network, every input is a log"
        return self.logs


def read_trips(traces: Traces, reading: Reading | None, ledger: Ledger) -> Trips:
    trips = Inputs.read(traces, reading, ledger).segmented.trips
    if not len(trips):
        raise no_trips(ledger)
    return trips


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
