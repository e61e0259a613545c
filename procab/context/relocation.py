"""Carry road attributes and incidents between the map as drawn and the map with repairs."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from procab._util import Floats, group_ids
from procab.context.duplicates import with_duplicates
from procab.context.incidents import Incidents
from procab.network import Network


def attributes_onto_repaired(
    attributes: Mapping[str, Floats], network: Network
) -> dict[str, Floats]:
    """Give each part of a cut road the road's values. An added road has 0."""
    from procab.network import Correspondence

    drawn_segment = Correspondence(network, network.drawn).segments
    return {name: np.append(values, 0)[drawn_segment] for name, values in attributes.items()}


def incidents_onto_repaired(incidents: Incidents, network: Network) -> Incidents:
    """Share an incident on a cut road among its parts, or put it on the part with its point."""
    from procab.network import Correspondence

    drawn_length = network.drawn.shapes.length[incidents.segment]
    is_point = np.isfinite(incidents.offset)
    start = np.where(is_point, incidents.offset, 0)
    end = np.where(is_point, incidents.offset, drawn_length)
    parts = Correspondence(network.drawn, network).pieces(incidents.segment, start, end)
    row = group_ids(parts.indptr)
    share_of_row = np.where(is_point[row], 1, (parts.end - parts.start) / drawn_length[row])
    on_parts = replace(
        incidents,
        segment=parts.segment,
        share=incidents.share[row] * share_of_row,
        offset=np.where(is_point[row], parts.start, np.nan),
        indptr=parts.indptr[incidents.indptr],
    )
    return with_duplicates(on_parts, network)


def incidents_onto_drawn(incidents: Incidents, network: Network) -> Incidents:
    """Express incidents in the open segments of `network.drawn`. Some may be left with none."""
    from procab.network import Correspondence

    drawn = network.drawn
    correspondence = Correspondence(network, drawn)
    segment, offset = correspondence.positions(incidents.segment, np.nan_to_num(incidents.offset))
    offset[np.isnan(incidents.offset)] = np.nan
    kept = np.flatnonzero((segment >= 0) & (drawn.segment_state[segment] >= 0))
    incident = group_ids(incidents.indptr)
    return incidents.with_rows(incident[kept], segment[kept], incidents.share[kept], offset[kept])
