"""Write OSRM's Route, RouteLeg and Annotation objects."""

import itertools
from typing import Any

import numpy as np

from procab._util import Floats, group_sums
from procab.api import Navigator
from procab.network import Network
from procab.predict import Itineraries, Routes
from procab.server.osrm.answers import Style
from procab.server.osrm.figures import round_parts
from procab.server.osrm.geometry import trace, write_lines
from procab.server.osrm.steps import add_sides, summarise, write_steps

WEIGHT_NAME = "duration"
DATASOURCE_NAME = "procab"


def write_routes(
    navigator: Navigator, itineraries: Itineraries, style: Style, ends: Floats | None = None
) -> list[dict[str, Any]]:
    """Describe each route. `ends` has the two projected points that each leg was asked to join."""
    indptr = itineraries.indptr
    legs = _write_legs(navigator, itineraries, style)
    if style.steps and ends is not None:
        for leg, points in zip(legs, ends, strict=True):
            add_sides(navigator, leg["steps"], points)
    length_m = group_sums(itineraries.length_m, indptr).round(1).tolist()
    duration_s = group_sums(itineraries.duration_s, indptr).round(1).tolist()
    routes = [
        {
            "distance": metres,
            "duration": seconds,
            "weight": seconds,
            "weight_name": WEIGHT_NAME,
            "legs": legs[first:stop],
        }
        for (first, stop), metres, seconds in zip(
            itertools.pairwise(indptr.tolist()), length_m, duration_s, strict=True
        )
    ]
    if style.overview in ("simplified", "full"):
        points = trace(navigator.network, itineraries.legs, itineraries.legs.indptr[indptr])
        lines = write_lines(*points, style.geometries, simplified=style.overview == "simplified")
        for route, line in zip(routes, lines, strict=True):
            route["geometry"] = line
    return routes


def _write_legs(
    navigator: Navigator, itineraries: Itineraries, style: Style
) -> list[dict[str, Any]]:
    network = navigator.network
    pieces = itineraries.legs
    figures = zip(itineraries.length_m.tolist(), itineraries.duration_s.tolist(), strict=True)
    legs: list[dict[str, Any]] = [
        {"distance": metres, "duration": seconds, "weight": seconds, "summary": "", "steps": []}
        for metres, seconds in figures
    ]
    if style.overview == "by_legs":
        lines = write_lines(*trace(network, pieces, pieces.indptr), style.geometries)
        for leg, line in zip(legs, lines, strict=True):
            leg["geometry"] = line
    if not (style.steps or style.annotations):
        return legs
    for index, leg in enumerate(legs):
        route = pieces.take(np.array([index]))
        seconds = itineraries.seconds[pieces.indptr[index] : pieces.indptr[index + 1]]
        totals = leg["distance"], leg["duration"]
        if style.steps:
            leg["steps"] = write_steps(navigator, route, seconds, totals, style.geometries)
            leg["summary"] = summarise(network, route)
        if style.annotations:
            annotation = _annotate(network, route, seconds, totals)
            leg["annotation"] = {name: annotation[name] for name in sorted(style.annotations)}
            if "datasources" in style.annotations:
                leg["annotation"]["metadata"] = {"datasource_names": [DATASOURCE_NAME]}
    return legs


def _annotate(
    network: Network, leg: Routes, seconds: Floats, totals: tuple[float, float]
) -> dict[str, Any]:
    """Give the figures between each two points of a leg's full geometry."""
    chords = network.shapes.chords(leg.segment, leg.start, leg.end)
    length_m, duration_s = totals
    speed = np.divide(leg.end - leg.start, seconds, out=np.zeros(len(seconds)), where=seconds > 0)
    speed = speed[chords.piece]
    duration = np.divide(chords.length_m, speed, out=np.zeros(len(speed)), where=speed > 0)
    duration = round_parts(duration, duration_s)
    return {
        "nodes": network.roads.node_ids(np.append(chords.from_point[0], chords.to_point)),
        "distance": round_parts(chords.length_m, length_m),
        "duration": duration,
        "weight": duration,
        "speed": speed.round(1),
        "datasources": np.zeros(len(speed), np.int64),
    }
