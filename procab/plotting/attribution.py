"""The credit on a picture of a map."""

from procab.network import Network
from procab.simulate import is_simulated


def map_attribution(network: Network) -> str:
    """Return the copyright line for a picture of this map."""
    if is_simulated(network):
        return "A simulated town"
    # A table of links may be the user's own, or may have come from OSM by way of osmnx.
    return f"{'Any OSM' if network.links.link_ids else 'Map'} data © OpenStreetMap contributors"
