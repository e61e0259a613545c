"""The repairs that `fit` made to the map, as entries of the layer of map errors."""

from typing import Any

import numpy as np

from procab.analysis.repairs import repair_frame, repair_place
from procab.network import Network, Repair, RepairKind, added_segments
from procab.report.coordinates import flat_lines
from procab.report.map_errors import error_entry
from procab.report.privacy import PrivacyFilter

# What the trips did, for each kind of repair.
EVIDENCE = {
    RepairKind.WAY_OPENED: "drove some or all of {length_m:,.0f} m that the map closes to them",
    RepairKind.DIRECTION_OPENED: "drove some or all of {length_m:,.0f} m against the map's one-way "
    "direction",
    RepairKind.TURN_ALLOWED: "made this turn, which the map bans",
    RepairKind.ROAD_ADDED: "followed a line of {length_m:,.0f} m between these ways, where the map "
    "has no road",
}


def repaired_places(privacy: PrivacyFilter) -> list[dict[str, Any]]:
    """List the repairs that may be shown."""
    network = privacy.model.network
    rows = repair_frame(privacy.model).set_index("id").to_dict("index")
    entries = []
    for repair, (trips, vehicles) in zip(network.repairs, privacy.repair_counts, strict=True):
        row = rows[repair.number]
        deed = EVIDENCE[repair.kind].format(length_m=row["length_m"])
        entry = error_entry(
            network,
            kind="repaired",
            name=row["name"] if isinstance(row["name"], str) else "",
            ways=_joined_ways(network, repair) if repair.road else row["ways"],
            trips=trips,
            evidence=f"{_witnesses(privacy, trips, vehicles)} {deed}.",
            point=repair_place(network, repair),
            lines=flat_lines(network, row["geometry"]),
        )
        entries.append(entry | {"change": repair.kind.value})
    return entries


def _joined_ways(network: Network, repair: Repair) -> list[Any]:
    """List the map's own ways that meet an added road at its ends."""
    start_node = network.roads.start_node.ravel()
    segments = added_segments(network, repair)
    meets = np.isin(start_node, start_node[[segments[0], segments[-1] ^ 1]])
    is_drawn = network.provenance.whole_road.repeat(2) >= 0
    return list(network.way_ids[meets & is_drawn])


def _witnesses(privacy: PrivacyFilter, trips: int, vehicles: int) -> str:
    """Say how many trips and vehicles show a repair, no more exactly than that is known."""
    counts = f"{trips:,} trips of {vehicles:,} vehicles" if vehicles > 1 else f"{trips:,} trips"
    if privacy.model.is_shared:
        return f"About {counts}"
    return f"At least {counts}" if privacy.min_vehicles > 1 else counts
