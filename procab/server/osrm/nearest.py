"""Answer the service `nearest`."""

from typing import Any

import numpy as np

from procab.api import Navigator
from procab.server.osrm.answers import Json, Style, limits_of, no_segment, ok
from procab.server.osrm.request import Request
from procab.server.osrm.waypoints import write_waypoints


def answer_nearest(navigator: Navigator, request: Request) -> Json:
    """Answer a request for the nearest roads. For several points there is a list of each."""
    xy = navigator.project(request.lonlat)
    style = Style.of(request)
    network = navigator.network
    lists: list[Any] = []
    for point, found in enumerate(navigator.nearest(xy, limits_of(request), request.number)):
        if not len(found.segment):
            error = no_segment(point)
            if len(xy) == 1:
                raise error
            lists.append({"code": error.code, "message": str(error)})
            continue
        waypoints = write_waypoints(navigator, found, xy[[point] * len(found.segment)], style)
        chords = network.shapes.chords(found.segment, found.offset, found.offset)
        nodes = network.roads.node_ids(np.column_stack([chords.from_point, chords.to_point]))
        lists.append([each | {"nodes": pair} for each, pair in zip(waypoints, nodes, strict=False)])
    return ok(style, waypoints=lists if len(lists) > 1 else lists[0])
