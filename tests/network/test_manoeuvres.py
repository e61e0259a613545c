import itertools

import numpy as np
import pytest
from sketch import grid, lonlat, network_of, way

from procab.network import Guidance, find_intersections


def drive(network, *junctions):
    """The intersections and the manoeuvres of the route through these junctions."""
    segments = np.arange(network.segment_count)
    starts = network.shapes.point_at(segments, np.zeros(len(segments)))
    lon, lat = lonlat(junctions).T
    is_at = [np.hypot(*(starts - xy).T) < 1 for xy in network.shapes.project(lat, lon)]
    route = np.array([np.argmax(a & b[segments ^ 1]) for a, b in itertools.pairwise(is_at)])
    found = find_intersections(
        network, route, np.zeros(len(route)), np.zeros(network.turns.arc_count)
    )
    return found, list(Guidance(network).manoeuvres(found).values())


def words(network, *junctions):
    return [each[:3] for each in drive(network, *junctions)[1]]


def test_turns_are_announced_and_crossroads_are_not():
    network = network_of(grid(4, 3))
    route = [(0, 200), (200, 200), (400, 200), (400, 400), (600, 400), (400, 400)]
    assert words(network, *route) == [
        ("turn", "left", "x2"),
        ("end of road", "right", "y2"),
        ("continue", "uturn", "y2"),
    ]


def test_an_intersection_lists_its_roads_and_which_may_be_entered():
    ways = [
        way((-200, 0), (0, 0)),
        way((0, 0), (0, 200)),
        way((0, 0), (200, 0)),
        way((0, -200), (0, 0), oneway="yes"),
    ]
    network = network_of(ways, restrictions=[(1, (0, 0), 2, {"restriction": "no_left_turn"})])
    (here,), _ = drive(network, (-200, 0), (0, 0), (200, 0))
    assert [arm.bearing for arm in here.arms] == [0, 90, 180, 270]
    assert [arm.is_permitted for arm in here.arms[:3]] == [False, True, False]
    assert (here.came, here.goes) == (3, 1)


def test_a_name_is_new_only_if_it_changes():
    names = ["High Street", "", "High Street", "Low Street"]
    ways = [way((100 * i, 0), (100 * i + 100, 0), name=name) for i, name in enumerate(names)]
    route = [(100 * i, 0) for i in range(5)]
    assert words(network_of(ways), *route) == [("new name", "straight", "Low Street")]


def test_a_fork_says_which_side_to_keep():
    ways = [way((0, -200), (0, 0)), way((0, 0), (10, 200)), way((0, 0), (70, 200))]
    network = network_of(ways)
    assert words(network, (0, -200), (0, 0), (10, 200)) == [("fork", "slight left", "")]
    assert words(network, (0, -200), (0, 0), (70, 200)) == [("fork", "slight right", "")]


def test_a_motorway_is_joined_and_left_by_ramps():
    ramp = {"highway": "motorway_link", "oneway": "yes"}
    ways = [
        way((0, 0), (500, 0), (1000, 0), (1500, 0), highway="motorway", name="M"),
        way((200, -300), (200, -80), (200, -20), name="Lane"),
        way((200, -80), (500, 0), **ramp),
        way((1000, 0), (1300, -80), **ramp),
    ]
    network = network_of(ways)
    assert words(network, (200, -300), (200, -80), (500, 0), (1000, 0), (1300, -80)) == [
        ("on ramp", "right", ""),
        ("merge", "slight left", "M"),
        ("off ramp", "slight right", ""),
    ]
    assert words(network, (0, 0), (500, 0), (1000, 0), (1500, 0)) == []


@pytest.mark.parametrize("east", [1, -1])
def test_the_exits_of_a_roundabout_are_counted(east):
    south, first, north, last = (0, -30), (30 * east, 0), (0, 30), (-30 * east, 0)
    ways = [
        way(south, first, north, last, south, junction="roundabout", name="Circus"),
        way((0, -200), south),
        way(first, (200 * east, 0)),
        way((0, 200), north, oneway="yes"),
        way(last, (-200 * east, 0), name="Out"),
    ]
    network = network_of(ways)
    _, (entering, leaving) = drive(network, (0, -200), south, first, north, last, (-200 * east, 0))
    assert (entering.kind, *entering[2:]) == ("rotary", "Out", 2, "Circus")
    assert (leaving.kind, leaving.exit) == ("exit rotary", 2)
    assert Guidance(network).drives_on_left == (east < 0)
