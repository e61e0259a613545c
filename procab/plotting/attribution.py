"""The credit on a picture of a map."""

from procab.network import Network
from procab.simulate import is_simulated


def map_attribution(network: Network) -> str:
    """Return the copyright line for a picture of this map."""
    if is_simulated(network):
        return "A simulated town"
    if network.links.link_ids:
        # The table may have come from OSM by way of osmnx, and then needs the credit.
        return "From a link table. Any OSM data © OpenStreetMap contributors"
    return "Map data © OpenStreetMap contributors"
