"""The repairs that `fit` made to the map, as entries of the layer of map errors."""

from typing import Any

from procab.analysis.repairs import repair_frame
from procab.io.writers import printable
from procab.report.coordinates import flat_lines
from procab.report.privacy import PrivacyFilter


def repaired_places(privacy: PrivacyFilter) -> list[dict[str, Any]]:
    """List the repairs that may be shown."""
    network = privacy.model.network
    numbers = [repair.number for repair in network.repairs]
    trips = dict(zip(numbers, privacy.repair_trips, strict=True))
    entries = [
        {
            "kind": "repaired",
            "change": repair["kind"],
            "name": printable(repair["name"]) if isinstance(repair["name"], str) else "",
            "trips": trips[repair["id"]],
            "lines": flat_lines(network, repair["geometry"]),
        }
        for repair in repair_frame(privacy.model).to_dict("records")
    ]
    # The frame is in the order of the exact counts, which may not be told.
    return sorted(entries, key=lambda entry: entry["lines"])
