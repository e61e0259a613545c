"""Extend incidents to added roads, so that none is a way round a closure of the road beside it."""

import numpy as np

from procab._util import Floats, Ints, group_ids
from procab.context.incidents import Incidents
from procab.network import Network, find_duplicates


def with_duplicates(incidents: Incidents, network: Network) -> Incidents:
    """Extend incidents to the added roads that duplicate their roads.

    An incident at a point of such an added road extends to the drawn road too. One that names the
    added road by its id does not.
    """
    if not (len(incidents) and network.repairs):
        return incidents
    pairs = find_duplicates(network)
    is_point = np.isfinite(incidents.offset)
    rows = [np.arange(len(is_point))]
    segments = [incidents.segment]
    offsets = [incidents.offset]

    def nearest_first(row: int, segment: Ints, offset: Floats) -> Ints:
        """List the pairs with one side on this row's segment, by their distance from its point."""
        paired = np.flatnonzero(segment == incidents.segment[row])
        return paired[np.argsort(np.abs(offset[paired] - incidents.offset[row]), kind="stable")]

    def extend(row: int, segment: Ints, offset: Floats) -> None:
        rows.append(np.full(len(segment), row))
        segments.append(segment)
        offsets.append(np.where(is_point[row], offset, np.nan))

    for row in np.flatnonzero(np.isin(incidents.segment, pairs.drawn)).tolist():
        paired = nearest_first(row, pairs.drawn, pairs.drawn_offset)
        added, first = np.unique(pairs.added[paired], return_index=True)
        extend(row, added, pairs.added_offset[paired[first]])
    for row in np.flatnonzero(np.isin(incidents.segment, pairs.added) & is_point).tolist():
        nearest = nearest_first(row, pairs.added, pairs.added_offset)[:1]
        extend(row, pairs.drawn[nearest], pairs.drawn_offset[nearest])
    source = np.concatenate(rows)
    return incidents.with_rows(
        incident=group_ids(incidents.indptr)[source],
        segment=np.concatenate(segments),
        share=incidents.share[source],
        offset=np.concatenate(offsets),
    )
