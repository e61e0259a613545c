"""The roads that every map of a page draws, beneath its layers."""

from typing import Any

import numpy as np

from procab.io.writers import printable
from procab.network import ROAD_CLASSES, Network


def road_shapes(network: Network) -> dict[str, Any]:
    """Encode the geometry, name, class and way of every road, for `roads.js`."""
    roads = network.roads
    # Points are delta-encoded whole metres, which take few digits.
    steps = np.diff(network.shapes.xy.round().astype(np.int64), axis=0, prepend=0)
    return {
        "centre": network.shapes.centre,
        "steps": steps.ravel().tolist(),
        "sizes": np.diff(roads.shape_indptr).tolist(),
        "name": roads.name_index.tolist(),
        "names": list(map(printable, roads.names)),
        "kind": roads.road_class.tolist(),
        "kinds": [kind.replace("_", " ") for kind in ROAD_CLASSES],
        "way": list(map(printable, network.way_ids[::2].tolist())),
    }
