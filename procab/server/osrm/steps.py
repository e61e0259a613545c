"""Write OSRM's RouteStep, StepManeuver and Intersection objects."""

from collections import Counter

import numpy as np

from procab._util import Floats, wrap_degrees
from procab.api import Navigator
from procab.network import BEARING_SPAN_M, Intersection, Manoeuvre, Network, find_intersections
from procab.predict import Routes
from procab.server.osrm.answers import Json
from procab.server.osrm.figures import round_parts
from procab.server.osrm.geometry import as_locations, trace, write_lines

MODES = {"car": "driving", "taxi": "driving", "bicycle": "cycling", "foot": "walking"}
SUMMARY_STREETS = 2
# A point is on one side of the vehicle if it is this far from it, and from its line of travel.
MIN_SIDE_DISTANCE_M = 5
MIN_SIDE_DEGREES = 30


def write_steps(
    navigator: Navigator, leg: Routes, seconds: Floats, totals: tuple[float, float], geometries: str
) -> list[Json]:
    """Describe a leg from manoeuvre to manoeuvre. `totals` are its length and its duration."""
    network = navigator.network
    guidance = navigator.guidance
    intersections = find_intersections(network, leg.segment, leg.start, navigator.costs.walks.cost)
    manoeuvres = guidance.manoeuvres(intersections)
    # Each step but the last begins with one of these pieces.
    first = np.array([0, *(index + 1 for index in manoeuvres)])
    length_m, duration_s = totals
    metres = round_parts(np.add.reduceat(leg.end - leg.start, first), length_m).tolist()
    durations = round_parts(np.add.reduceat(seconds, first), duration_s).tolist()
    points, indptr = trace(network, leg, np.append(first, len(leg.segment)))
    # The arrival is a line of no length.
    points = np.concatenate([points, points[[-1, -1]]])
    lines = write_lines(points, np.append(indptr, len(points)), geometries)

    events = _events(network, leg, intersections, manoeuvres)
    segments = leg.segment[np.append(first, -1)]
    side = "left" if guidance.drives_on_left else "right"
    return [
        {
            "distance": distance,
            "duration": duration,
            "weight": duration,
            "name": name,
            "mode": "ferry" if is_ferry else MODES[network.profile],
            "driving_side": side,
            "geometry": line,
            **event,
        }
        for distance, duration, name, is_ferry, line, event in zip(
            [*metres, 0],
            [*durations, 0],
            network.street_names(segments),
            network.is_ferry[segments].tolist(),
            lines,
            events,
            strict=True,
        )
    ]


def add_sides(navigator: Navigator, steps: list[Json], ends: Floats) -> None:
    """Say on which side of the vehicle a leg's two projected points lie, unless it is at them."""
    departure = steps[0]["maneuver"]
    arrival = steps[-1]["maneuver"]
    east, north = (
        ends - navigator.project(np.array([departure["location"], arrival["location"]]))
    ).T
    heading = [departure["bearing_after"], arrival["bearing_before"]]
    angles = wrap_degrees(np.degrees(np.arctan2(east, north)) - heading)
    is_apart = np.hypot(east, north) > MIN_SIDE_DISTANCE_M
    for manoeuvre, angle, apart in zip((departure, arrival), angles, is_apart, strict=True):
        if apart and MIN_SIDE_DEGREES < abs(angle) < 180 - MIN_SIDE_DEGREES:
            manoeuvre["modifier"] = "right" if angle > 0 else "left"


def summarise(network: Network, leg: Routes) -> str:
    """Name the streets on which most of a leg runs, in the order in which it meets them."""
    metres: Counter[str] = Counter()
    lengths = (leg.end - leg.start).tolist()
    for name, length in zip(network.street_names(leg.segment), lengths, strict=True):
        if name and length:
            metres[name] += length
    longest = dict(metres.most_common(SUMMARY_STREETS))
    return ", ".join(name for name in metres if name in longest)


def _events(
    network: Network,
    leg: Routes,
    intersections: list[Intersection],
    manoeuvres: dict[int, Manoeuvre],
) -> list[Json]:
    """Give each step's manoeuvre, and the intersections from there to the next."""
    piece_ends, indptr = trace(network, leg, np.arange(len(leg.segment) + 1))
    start, *ends = as_locations(piece_ends[np.append(0, indptr[1:] - 1)]).tolist()
    setting_out, arriving = _end_bearings(network, leg)
    events = [_end_event("depart", start, 0, setting_out, {"bearings": [setting_out], "out": 0})]
    for index, (here, location) in enumerate(zip(intersections, ends, strict=False)):
        if index in manoeuvres:
            events.append(_manoeuvre_event(manoeuvres[index], here, location))
        # Where one road merely follows another, there is no intersection.
        elif len(here.arms) > 2:
            events[-1]["intersections"].append(_write_intersection(here, location))
    way_in = {"bearings": [_reverse(arriving)], "in": 0}
    return [*events, _end_event("arrive", ends[-1], arriving, 0, way_in)]


def _end_bearings(network: Network, leg: Routes) -> list[int]:
    """Compute the direction of travel at the start of a leg, and at its end."""
    offset = np.array([leg.start[0], leg.end[-1]])
    reach_m = BEARING_SPAN_M / 2
    bearing = network.shapes.bearing(leg.segment[[0, -1]], offset - reach_m, offset + reach_m)
    return [round(each) % 360 for each in bearing.tolist()]


def _end_event(kind: str, location: list[float], before: int, after: int, arms: Json) -> Json:
    return {
        "maneuver": _write_manoeuvre(kind, location, before, after),
        "intersections": [{"location": location, "entry": [True], **arms}],
    }


def _manoeuvre_event(manoeuvre: Manoeuvre, here: Intersection, location: list[float]) -> Json:
    before = _reverse(here.way_in.bearing)
    written = _write_manoeuvre(manoeuvre.kind, location, before, here.way_out.bearing)
    written["modifier"] = manoeuvre.direction
    if manoeuvre.exit is not None:
        written["exit"] = manoeuvre.exit
    event = {
        "name": manoeuvre.name,
        "maneuver": written,
        "intersections": [_write_intersection(here, location)],
    }
    return event | {"rotary_name": manoeuvre.circle} if manoeuvre.circle else event


def _write_manoeuvre(kind: str, location: list[float], before: int, after: int) -> Json:
    return {"type": kind, "location": location, "bearing_before": before, "bearing_after": after}


def _write_intersection(here: Intersection, location: list[float]) -> Json:
    return {
        "location": location,
        "bearings": [arm.bearing for arm in here.arms],
        "entry": [arm.is_permitted for arm in here.arms],
        "in": here.came,
        "out": here.goes,
    }


def _reverse(bearing: int) -> int:
    return (bearing + 180) % 360
