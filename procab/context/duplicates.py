"""Place incidents on a map with repairs, so that no repair is a way round a closure."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from procab._util import Floats, Ints, group_ids, indptr_from_sizes
from procab.context.incidents import Incidents
from procab.network import Correspondence, Network, find_duplicates

# The incident, the segment, the share and the offset, for some of the rows of `Incidents`.
Rows = tuple[Ints, Ints, Floats, Floats]


def with_duplicates(incidents: Incidents, network: Network) -> Incidents:
    """Extend incidents to the added roads that duplicate their roads.

    An incident at a point of such an added road extends to the drawn road too. One that names the
    added road by its id does not.
    """
    if not (len(incidents) and network.repairs):
        return incidents
    pairs = find_duplicates(network)
    incident = group_ids(incidents.indptr)
    rows = [(incident, incidents.segment, incidents.share, incidents.offset)]

    def extend(row: int, segment: Ints, offset: Floats) -> None:
        count = len(segment)
        rows.append((incident[[row] * count], segment, incidents.share[[row] * count], offset))

    for row in np.flatnonzero(np.isin(incidents.segment, pairs.drawn)).tolist():
        is_paired = pairs.drawn == incidents.segment[row]
        distance_m = np.abs(pairs.drawn_offset[is_paired] - incidents.offset[row])
        nearest_first = np.flatnonzero(is_paired)[np.argsort(distance_m, kind="stable")]
        added, first = np.unique(pairs.added[nearest_first], return_index=True)
        is_point = np.isfinite(incidents.offset[row])
        extend(row, added, np.where(is_point, pairs.added_offset[nearest_first[first]], np.nan))
    is_point_on_added = np.isin(incidents.segment, pairs.added) & np.isfinite(incidents.offset)
    for row in np.flatnonzero(is_point_on_added).tolist():
        is_paired = pairs.added == incidents.segment[row]
        distance_m = np.where(is_paired, np.abs(pairs.added_offset - incidents.offset[row]), np.inf)
        nearest = [distance_m.argmin()]
        extend(row, pairs.drawn[nearest], pairs.drawn_offset[nearest])
    return _with_rows(incidents, rows)


def onto_drawn(incidents: Incidents, network: Network) -> Incidents:
    """Express incidents in the open segments of `network.drawn`. Some may be left with none."""
    drawn = network.drawn
    is_point = np.isfinite(incidents.offset)
    correspondence = Correspondence(network, drawn)
    segment, offset = correspondence.positions(incidents.segment, np.nan_to_num(incidents.offset))
    kept = np.flatnonzero((segment >= 0) & (drawn.segment_state[segment] >= 0))
    incident = group_ids(incidents.indptr)
    offset = np.where(is_point, offset, np.nan)
    return _with_rows(
        incidents, [(incident[kept], segment[kept], incidents.share[kept], offset[kept])]
    )


def _with_rows(incidents: Incidents, rows: Sequence[Rows]) -> Incidents:
    """Replace the segments. One that an incident lists twice gets the sum of its shares."""
    incident, segment, share, offset = map(np.concatenate, zip(*rows, strict=True))
    keys = incident * (segment.max(initial=0) + 1) + segment
    _, first, merged = np.unique(keys, return_index=True, return_inverse=True)
    order = np.lexsort((first, incident[first]))
    return replace(
        incidents,
        segment=segment[first[order]],
        share=np.bincount(merged, share).astype(np.float64)[order],
        offset=offset[first[order]],
        indptr=indptr_from_sizes(np.bincount(incident[first], minlength=len(incidents))),
    )
