"""Write OSRM's Waypoint objects: the positions on the roads that the coordinates stand for."""

import numpy as np

from procab._util import Floats, distances
from procab.api import Navigator, Positions
from procab.network import Network
from procab.server.osrm.answers import Json, Style
from procab.server.osrm.geometry import as_locations


def write_waypoints(
    navigator: Navigator, positions: Positions, xy: Floats, style: Style
) -> list[Json]:
    """Describe the position of each projected point, unless the request skips the waypoints."""
    if style.skip_waypoints:
        return []
    network = navigator.network
    is_placed = positions.segment >= 0
    segment = np.maximum(positions.segment, 0)
    snapped = snapped_points(network, positions, xy)
    locations = as_locations(network.shapes.unproject(snapped)).tolist()
    metres = np.where(is_placed, distances(snapped, xy).round(2), np.nan).tolist()
    # Snapping is quick, so a hint has nothing to save. Clients send it back as it is.
    hint = {"hint": ""} if style.generate_hints else {}
    return [
        {"name": name if placed else "", "location": location, "distance": distance, **hint}
        for name, placed, location, distance in zip(
            network.street_names(segment), is_placed.tolist(), locations, metres, strict=True
        )
    ]


def snapped_points(network: Network, positions: Positions, xy: Floats) -> Floats:
    """Move projected points to their positions. One without a position stays where it is."""
    on_road = network.shapes.point_at(np.maximum(positions.segment, 0), positions.offset)
    return np.where(positions.segment[:, None] >= 0, on_road, xy)
