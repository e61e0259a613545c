"""A small town with a repair of each kind, and logs that drive them. The repairs are planted.

y2 +----+----+----+----+      x1 is closed between y0 and y1.
   |    |    |    |    |      x3 is one-way, southwards.
y1 +----+----+----+----+      The turn from y1 north into x4 is banned.
   |    :    |    v    |      The map lacks a link between y1 and y2, halfway from x1 to x2.
y0 +----+----+----+----+
   x0   x1   x2   x3   x4
"""

import tempfile
from dataclasses import replace

import numpy as np
import pandas as pd
from sketch import along, log, lonlat, way, write_map

import procab
from procab.context import read_attributes
from procab.learn import FitOptions, fit_model
from procab.matching import Matcher
from procab.network import (
    ROAD_CLASSES,
    UNITS_PER_DEGREE,
    AddedRoad,
    Junction,
    Repair,
    RepairKind,
    apply_repairs,
    read_network,
)
from procab.traces import read_trips

BLOCK = 400
XS = range(0, 5 * BLOCK, BLOCK)
YS = range(0, 3 * BLOCK, BLOCK)
WAYS = [
    *(way(*((x, y) for x in XS), name=f"y{i}") for i, y in enumerate(YS)),
    way((0, 0), (0, 400), (0, 800), name="x0"),
    way((400, 0), (400, 400), name="Bus Gate", access="no"),
    way((400, 400), (400, 800), name="x1"),
    way((800, 0), (800, 400), (800, 800), name="x2"),
    way((1200, 800), (1200, 400), (1200, 0), name="x3", oneway="yes"),
    way((1600, 0), (1600, 400), (1600, 800), name="x4"),
    way((800, 0), (800, -400), name="Yard", highway="service", access="private"),
]
WAY_ID = {tags["name"]: number for number, (_, tags) in enumerate(WAYS, 1)}
RESTRICTIONS = [(WAY_ID["y1"], (1600, 400), WAY_ID["x4"], {"restriction": "no_left_turn"})]
FLEET = [f"van-{letter}" for letter in "abcde"]
FLEET_ROUTES = [
    [(100, 0), (400, 0), (400, 700)],
    [(900, 0), (1200, 0), (1200, 400), (900, 400)],
    [(1000, 400), (1600, 400), (1600, 700)],
    [(100, 400), (600, 400), (600, 800), (1100, 800)],
]


def drives(corners, vehicles, noise=0):
    points = along(*corners, step=50)
    return [log(points, every=6, noise=noise, seed=i, vehicle=v) for i, v in enumerate(vehicles)]


def fleet_logs(vehicles=FLEET * 2, noise=0):
    return [drive for corners in FLEET_ROUTES for drive in drives(corners, vehicles, noise)]


def as_table(logs):
    return pd.concat(
        drive.assign(trip=f"t{week}", time=drive["time"] + pd.Timedelta(weeks=week))
        for week, drive in enumerate(logs)
    )


def drawn_map(ways=WAYS):
    with tempfile.TemporaryDirectory() as folder:
        return read_network(write_map(folder, ways, restrictions=RESTRICTIONS))


def plane(network, *points):
    lon, lat = lonlat(points).T
    return network.shapes.project(lat, lon)


def segment(network, start, end):
    """The segment between two junctions."""
    segments = np.arange(network.segment_count)
    starts = network.shapes.point_at(segments, 0.0 * segments)
    start, end = plane(network, start, end)
    return int((np.hypot(*(starts - start).T) + np.hypot(*(starts[segments ^ 1] - end).T)).argmin())


def junction(network, point):
    """The place on a drawn road; None if there is none."""
    near = network.spatial_index.near(plane(network, point), 1.0)
    if not len(near.road):
        return None
    road = int(near.road[0])
    return Junction(road, round(float(near.offset[0] / network.shapes.length[2 * road]), 4))


def added_road(network, *points, is_two_way=False):
    shape = np.round(lonlat(points) * UNITS_PER_DEGREE).astype(np.int64)
    ends = junction(network, points[0]), junction(network, points[-1])
    road = AddedRoad(shape, *ends, is_two_way, ROAD_CLASSES.index("residential"), 30.0)
    return Repair(0, RepairKind.ROAD_ADDED, road=road)


def fleet_repairs(drawn):
    turn = segment(drawn, (1200, 400), (1600, 400)), segment(drawn, (1600, 400), (1600, 800))
    return [
        Repair(0, RepairKind.WAY_OPENED, (segment(drawn, (400, 0), (400, 400)),)),
        Repair(0, RepairKind.DIRECTION_OPENED, (segment(drawn, (1200, 0), (1200, 400)),)),
        Repair(0, RepairKind.TURN_ALLOWED, turn),
        added_road(drawn, (600, 400), (600, 800)),
    ]


def fit_with(drawn, repairs, logs, attributes=None, **options):
    """Fit a model on the map with exactly these repairs."""
    numbered = [replace(repair, number=number) for number, repair in enumerate(repairs, 1)]
    network = apply_repairs(drawn, numbered)
    ledger = procab.Ledger()
    matches = Matcher(network).match(read_trips(as_table(logs), None, ledger))
    if attributes is not None:
        options["attributes"] = read_attributes(attributes, network, ledger)
    fitted = fit_model(matches, network, FitOptions(**options), ledger)
    return procab.Model(fitted)
