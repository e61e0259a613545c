"""The trip record: a matched trip as the properties of a GeoJSON Feature.

`procab.traces.records` parses records that are passed as input.
"""

import itertools
from typing import Any

import numpy as np
import pandas as pd

from procab._util import InputError, Ints, are_indices, distances, group_ids
from procab.io import iso_times
from procab.matching.matches import Matches, Unmatched
from procab.matching.relocation import onto_repaired
from procab.network import Network
from procab.traces import RECORD_VERSION, TripRecords, damaged_record_error

Record = dict[str, Any]

# This ends a record's fingerprint. Change it when the same map comes to give other roads.
MAP_RULES_SUFFIX = "-2"


def to_records(matches: Matches, network: Network) -> pd.DataFrame:
    """Tabulate the trip records: a row for each trip, from which its match can be restored."""
    trips = matches.trips
    matched_fixes = matches.matched_fixes().astype(np.int64)
    return trips.table[["id", "vehicle", "trip"]].assign(
        start=iso_times(trips.first("time")),
        end=iso_times(trips.last("time")),
        ended=trips.table["ended"],
        cut_off=trips.cut_off,
        length_m=matches.length().round(1),
        matched_fixes=matched_fixes,
        unmatched_fixes=trips.sizes - matched_fixes,
        mean_distance_m=matches.mean_distance().round(1),
        confidence=matches.mean_confidence().round(3),
        gaps=pd.Series(_gap_records(matches, network)),
        segments=pd.Series(_segment_records(matches, network)),
        fixes=pd.Series(_fix_records(matches)),
        context=trips.table["context"],
        vehicle_given=trips.table["vehicle_given"],
        record_version=RECORD_VERSION,
        map_fingerprint=network.fingerprint + MAP_RULES_SUFFIX,
    )


def were_matched_on(records: TripRecords, network: Network) -> bool:
    """Tell whether the records' segments and offsets are those of this network or its drawn map."""
    return _hashes(records) in ({network.fingerprint}, {network.drawn.fingerprint})


def have_other_repairs(records: TripRecords, network: Network) -> bool:
    """Tell whether the records were matched on this map, but with other roads added to it."""
    drawn_hashes = {each.partition("+")[0] for each in _hashes(records)}
    return drawn_hashes == {network.drawn.fingerprint} and not were_matched_on(records, network)


def _hashes(records: TripRecords) -> set[str]:
    return {fingerprint.removesuffix(MAP_RULES_SUFFIX) for fingerprint in records.fingerprints}


def predate_map_rules(records: TripRecords) -> bool:
    """Tell whether some records come from a release that built other roads from the same map."""
    return not all(fingerprint.endswith(MAP_RULES_SUFFIX) for fingerprint in records.fingerprints)


def matches_from_records(records: TripRecords, network: Network) -> Matches:
    """Restore the recorded matches.

    Raises:
        InputError: If they were not made on this network.
    """
    if not were_matched_on(records, network):
        raise InputError(
            f"{records.name} was matched on another map, or for another profile. Pass those, or "
            "match the file again: procab match takes its own output."
        )
    matched_on = network if _hashes(records) == {network.fingerprint} else network.drawn
    if not are_indices(records.pieces["segment"], matched_on.segment_count):
        raise damaged_record_error(records.name, "a segment is not on the map")
    matches = Matches(records.trips, records.pieces, records.indptr, records.fix_matches)
    return matches if matched_on is network else onto_repaired(matches, network)


def _segment_records(matches: Matches, network: Network) -> list[list[Record]]:
    """Build each trip's `segments`: a record for each piece."""
    segment = matches.piece("segment")
    state = matches.states(network)
    previous_state = np.roll(state, 1)
    is_banned_turn = matches.follows_a_turn & (previous_state >= 0)
    is_banned_turn &= network.turns.arcs_between(previous_state, state) < 0
    columns = {
        "way": network.way_ids[segment],
        "from_node": network.start_node_ids[segment],
        "to_node": network.start_node_ids[segment ^ 1],
        # Where each direction of a road is a link of its own, both are driven forward.
        "forward": (segment & 1 == 0) | (network.way_ids[segment] != network.way_ids[segment ^ 1]),
        "entered": iso_times(matches.piece("entered")),
        "segment": segment,
        "start_m": matches.piece("start"),
        "end_m": matches.piece("end"),
        "permitted": (state >= 0) & ~is_banned_turn,
        "inferred": matches.piece("inferred"),
        "confidence": matches.piece("confidence"),
    }
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return _split([dict(zip(columns, row, strict=True)) for row in rows], matches.indptr)


def _gap_records(matches: Matches, network: Network) -> list[list[Record]]:
    """Build each trip's `gaps`: a record for each break in its route."""
    trip = group_ids(matches.indptr)
    index_in_trip = np.arange(len(trip)) - matches.indptr[trip]
    piece_after, start_xy, end_xy = matches.gaps(network)
    fix_piece = matches.fix_piece
    time = matches.trips.column("time")
    matched = np.flatnonzero(fix_piece >= 0)
    resumed = np.searchsorted(fix_piece[matched], piece_after)
    fix_before, fix_after = matched[resumed - 1], matched[resumed]
    reasons = [
        Unmatched(fix_piece[start:stop].min()).label if stop > start else "no plausible route"
        for start, stop in zip(fix_before + 1, fix_after, strict=True)
    ]
    gaps = pd.DataFrame(
        {
            "before_segment": index_in_trip[piece_after],
            "start": iso_times(time[fix_before]),
            "end": iso_times(time[fix_after]),
            "distance_m": distances(start_xy, end_xy).round(1),
            "reason": reasons,
        }
    )
    return _split(gaps.to_dict("records"), np.searchsorted(piece_after, matches.indptr))


def _fix_records(matches: Matches) -> list[Record]:
    """Build each trip's `fixes`: one record, which holds a list for each column."""
    columns = {
        **{str(name): values.to_numpy() for name, values in matches.trips.fixes.items()},
        "segment_index": matches.fix_match("piece"),
        "offset_m": matches.fix_match("offset"),
        "distance_m": matches.fix_match("distance"),
    }
    lists = [_split(values.tolist(), matches.trips.indptr) for values in columns.values()]
    return [dict(zip(columns, values, strict=True)) for values in zip(*lists, strict=True)]


def _split(values: list[Any], indptr: Ints) -> list[list[Any]]:
    return [values[start:stop] for start, stop in itertools.pairwise(indptr.tolist())]
