"""Read the traces and the map of one call, and prepare the trips for matching or learning."""

import itertools
import operator
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from procab._util import (
    Cluster,
    Ledger,
    option,
)
from procab.matching.batches import PreparedTrips
from procab.matching.ferry_rides import find_ferry_rides
from procab.matching.link_paths import matches_from_paths
from procab.matching.matches import Matches
from procab.matching.position_checks import (
    check_shifts,
    find_shifts,
    refuse_swapped_axes,
    report_shifts,
    without_confidence,
)
from procab.matching.record import (
    have_other_repairs,
    matches_from_records,
    predate_map_rules,
    were_matched_on,
)
from procab.matching.relocation import onto_repaired
from procab.matching.trip_source import TripSource
from procab.network import AREA_MARGIN_KM, Area, Map, Network, profile_named, read_network
from procab.traces import (
    MAX_FIXES_IN_MEMORY,
    DropReason,
    FilesOnCluster,
    FixTable,
    LinkPaths,
    Reading,
    SegmentedLogs,
    SpanFinder,
    TraceReader,
    Traces,
    TripRecords,
    Trips,
    as_fixes,
    find_duplicate_trips,
    has_position,
    no_trips_error,
    unique_ids,
)


class TraceInputs:
    """The traces of one call, and the steps that bring them together with a map.

    Traces can be read only once. That is put off for as long as possible, so that a fault in the
    map is reported first. With a `cluster`, its workers read the logs to learn from, if they can.
    """

    def __init__(
        self,
        traces: Traces,
        reading: Reading | None,
        ledger: Ledger,
        cluster: Cluster | None = None,
    ) -> None:
        self._reading = reading or Reading()
        self._ledger = ledger
        self._reader = TraceReader(traces, self._reading, ledger)
        self._is_map_cut = False
        self._cluster = cluster
        self._files_on_cluster: FilesOnCluster | None = None

    def read_network(self, given: Map, profile: str, *, whole: bool) -> Network:
        """Read the map. Unless `whole`, a large one is cut to the area of the traces."""
        find_area = None if whole else self._find_area
        return read_network(given, profile, self._ledger, find_area, self._reading.crs)

    def segment(self, profile: str, network: Network | None = None) -> SegmentedLogs:
        """Cut the traces into trips. Trip records count as the fixes that they were made from."""
        return self._segment(self._reader.fix_tables(), profile, network)

    def prepare(
        self, network: Network, *, keep_routes: bool = False, max_shifted_share: float = 0
    ) -> PreparedTrips:
        """Cut the logs into trips for the network's profile, and put given routes on the network.

        Args:
            network: The roads.
            keep_routes: Whether trip records keep their routes. Otherwise they are matched again.
            max_shifted_share: The share of trips that may be shifted against the map. They get a
                confidence of zero, so this is for callers that show it or act on it.

        Raises:
            InputError: If the traces hold no trip, or too many that are shifted.
        """
        ledger = self._ledger
        recorded: list[Matches] = []
        record_files: list[str] = []
        paths: list[Matches] = []
        broken_paths: list[pd.DataFrame] = []

        def fix_tables() -> Iterator[FixTable]:
            """Yield the logs, and set aside the routes that need no matching."""
            on_links = bool(network.links.link_ids)
            zone = network.timezone if on_links else "UTC"
            for part in self._reader.parts(on_links=on_links, zone=zone):
                if isinstance(part, LinkPaths):
                    connected, broken = matches_from_paths(part, network.drawn, ledger)
                    paths.append(onto_repaired(connected, network))
                    broken_paths.append(broken)
                    ledger.inputs["paths"] += len(part.trips)
                    continue
                _require_coordinates(network)
                if isinstance(part, TripRecords):
                    ledger.inputs["records"] += len(part.trips)
                else:
                    ledger.inputs["fixes"] += len(part)
                if (
                    keep_routes
                    and isinstance(part, TripRecords)
                    and not self._needs_matching_again(part, network)
                    # Further records wait on the disk as fixes. Matching is as quick as parsing.
                    and sum(len(each.trips.fixes) for each in recorded) < MAX_FIXES_IN_MEMORY
                ):
                    recorded.append(matches_from_records(part, network))
                    record_files.append(part.name)
                else:
                    yield as_fixes(part)

        logs = self._segment(fix_tables(), network.profile, network)
        matched = _join_parts_of_files(recorded, record_files) + paths
        ledger.has_only_paths = not (recorded or ledger.fixes.read)
        ledger.fixes.read += sum(len(matches.trips.fixes) for matches in matched)
        ledger.trips.read += sum(map(len, matched))
        if matched:
            matched = _drop_duplicate_trips(matched, logs, ledger)
        if len(paths) > 1:
            matched = [_with_unique_ids(Matches.join(matched))]
        if not (matched or logs.trip_count):
            raise no_trips_error(ledger)
        if recorded and matched:
            all_matched = Trips.join([matches.trips for matches in matched])
            is_shifted = check_shifts([all_matched], network, max_shifted_share, ledger)
            matched = list(without_confidence(matched, is_shifted))
        parts = (part.trips for part in logs)
        is_shifted = check_shifts(parts, network, max_shifted_share, ledger)
        return PreparedTrips(logs, matched, is_shifted, broken_paths)

    def prepare_to_learn(self, network: Network, max_shifted_share: float) -> TripSource:
        """Work like `prepare`, but trust trip records, and leave the logs on any cluster."""
        ledger = self._ledger
        if files := self._read_on_cluster(on_links=bool(network.links.link_ids)):
            _require_coordinates(network)
            ledger.inputs["fixes"] += files.census.fix_count
            logs = files.segment(self._reading, network.thresholds, ledger, _ride_finder(network))
            if not logs.trip_count:
                raise no_trips_error(ledger)
            shifts = logs.map_parts(find_shifts, network)
            source = TripSource([], logs, report_shifts(shifts, max_shifted_share, ledger))
        else:
            prepared = self.prepare(network, keep_routes=True, max_shifted_share=max_shifted_share)
            source = TripSource(prepared.matched, prepared.logs, prepared.is_shifted)
        if source.logs.trip_count:
            source.logs.require_times()
            next(source.logs.map_parts(refuse_swapped_axes, network))
        return source

    def _read_on_cluster(self, *, on_links: bool) -> FilesOnCluster | None:
        """Have the workers read the logs, unless that has been tried."""
        if cluster := self._cluster:
            self._cluster = None
            self._files_on_cluster = FilesOnCluster.read(
                cluster, self._reader, self._ledger, on_links=on_links
            )
        return self._files_on_cluster

    def _segment(
        self, tables: Iterable[FixTable], profile: str, network: Network | None
    ) -> SegmentedLogs:
        thresholds = profile_named(profile).thresholds
        find_rides = _ride_finder(network) if network else None
        return SegmentedLogs(tables, self._reading, thresholds, self._ledger, find_rides)

    def _needs_matching_again(self, records: TripRecords, network: Network) -> bool:
        """Tell whether the records may come from the same map, but cut or read in another way."""
        if were_matched_on(records, network):
            return False
        if have_other_repairs(records, network):
            self._ledger.note(
                f"{records.name} was matched on this map with other repairs, so its fixes are "
                "matched again."
            )
            return True
        if predate_map_rules(records) and not records.trips.are_paths.any():
            self._ledger.note(
                f"{records.name} was matched by an earlier release, on other roads than this map "
                "gives, so its fixes are matched again."
            )
            return True
        return self._is_map_cut

    def _find_area(self) -> Area:
        area = Area()
        if files := self._read_on_cluster(on_links=False):
            for part in files.map(_area_of):
                area.extend(part)
        else:
            for lat, lon in self._reader.scan_positions():
                area.add(lat, lon)
        self._is_map_cut = True
        self._ledger.note(
            f"The map is large, so it is cut to {AREA_MARGIN_KM} km or more round the logs; "
            f"see {option('whole_map', True)}."
        )
        return area


def _require_coordinates(network: Network) -> None:
    network.require_coordinates(
        "GPS logs cannot be matched to them",
        "Give the trips as rows of trip and link, or give the links a geometry.",
    )


def _ride_finder(network: Network) -> SpanFinder | None:
    return partial(find_ferry_rides, network) if network.is_ferry.any() else None


def _area_of(fixes: pd.DataFrame) -> Area:
    area = Area()
    area.add(*fixes.loc[has_position(fixes), ["lat", "lon"]].to_numpy().T)
    return area


def _join_parts_of_files(parts: list[Matches], files: list[str]) -> list[Matches]:
    by_file = itertools.groupby(zip(parts, files, strict=True), operator.itemgetter(1))
    return [Matches.join([part for part, _ in group]) for _, group in by_file]


def _drop_duplicate_trips(
    matched: list[Matches], logs: SegmentedLogs, ledger: Ledger
) -> list[Matches]:
    """Drop the matched trips that another input holds too.

    Exports that overlap may have been matched one by one, or lie in a folder beside their matches.
    """
    if len(matched) == 1 and not logs.trip_count:
        return matched
    repeats = find_duplicate_trips([each.trips for each in matched], (part.trips for part in logs))
    kept = []
    for matches, is_repeat in zip(matched, repeats, strict=True):
        ledger.trips.drop(DropReason.REPEATED, is_repeat.sum())
        ledger.fixes.drop(DropReason.REPEATED, matches.trips.sizes[is_repeat].sum())
        kept.append(matches.take(np.flatnonzero(~is_repeat)) if is_repeat.any() else matches)
    return [matches for matches in kept if len(matches)]


def _with_unique_ids(matches: Matches) -> Matches:
    table = matches.trips.table
    ids = unique_ids(table["vehicle"], table["trip"])
    # Paths of different files that merely share a number are not one vehicle's.
    stands_alone = matches.trips.are_paths & ~table["vehicle_given"]
    table = table.assign(id=ids, vehicle=table["vehicle"].mask(stands_alone, ids))
    return replace(matches, trips=replace(matches.trips, table=table))
