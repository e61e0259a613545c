"""The repairs that `fit` made to the map, as entries of the layer of map errors."""

from typing import Any

import numpy as np
import shapely

from procab.analysis.repairs import repair_frame
from procab.io.writers import printable
from procab.report.coordinates import flat_integers
from procab.report.privacy import PrivacyFilter


def repaired_places(privacy: PrivacyFilter) -> list[dict[str, Any]]:
    """List the repairs that may be shown."""
    network = privacy.model.network
    trips = dict(
        zip((repair.number for repair in network.repairs), privacy.repair_trips, strict=True)
    )
    entries = []
    for repair in repair_frame(privacy.model).to_dict("records"):
        lines = map(shapely.get_coordinates, shapely.get_parts(repair["geometry"]))
        entries.append(
            {
                "kind": "repaired",
                "change": repair["kind"],
                "name": printable(repair["name"]) if isinstance(repair["name"], str) else "",
                "trips": trips[repair["id"]],
                "lines": [
                    flat_integers(network.shapes.project(*np.flip(line.T, 0))) for line in lines
                ],
            }
        )
    # The frame is in the order of the exact counts, which may not be told.
    return sorted(entries, key=lambda entry: entry["lines"])
