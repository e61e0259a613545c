import gzip
import re

import numpy as np
import osmium
import pytest
from numpy.testing import assert_allclose
from pyproj import Geod
from sketch import along, grid, latlon, log, metres, network_of, osm_xml, way, write_map

import procab
from procab import InputError
from procab.network import Area, TurnKind, osm, read_network, turn_kinds


def test_ways_are_cut_at_junctions_with_roads_only():
    network = network_of(
        [
            way((0, 0), (50, 0), (100, 0), (300, 0), name="Long"),
            way((100, 0), (100, 80), oneway="yes"),
            way((50, 0), (50, 80), highway="footway"),
        ],
        signals=[(100, 0)],
    )
    assert network.roads.way.tolist() == [1, 1, 2]
    assert network.street_names(np.array([0, 3, 4])) == ["Long", "Long", ""]
    assert_allclose(network.shapes.length[::2], [100, 200, 80], atol=0.02)
    assert network.state_segment.tolist() == [0, 1, 2, 3, 4]
    assert network.roads.signals.tolist() == [[1, 0], [0, 1], [0, 1]]
    turns = set(zip(*network.turn_segments, strict=True))
    assert turns == {(0, 1), (0, 2), (0, 4), (1, 0), (2, 3), (3, 1), (3, 2), (3, 4)}


def test_turns_are_named_from_the_drivers_seat():
    arms = {
        (0, 100): TurnKind.STRAIGHT_ON,
        (-100, 0): TurnKind.LEFT,
        (-60, -80): TurnKind.SHARP_LEFT,
        (80, 60): TurnKind.RIGHT,
        (60, -80): TurnKind.SHARP_RIGHT,
    }
    network = network_of([way((0, -100), (0, 0)), *(way((0, 0), end) for end in arms)])
    assert turn_kinds(network)[network.turns.arcs_from(0)].tolist() == [
        TurnKind.U_TURN,
        *arms.values(),
    ]


def test_parallel_roads_and_loops_keep_their_geometry():
    bend = [(0, 0), (50, 40), (100, 0)]
    loop = [(100, 0), (150, 30), (150, -30), (100, 0)]
    network = network_of([way((0, 0), (100, 0)), way(*bend), way(*loop)])
    segment = np.array([2, 4, 3])
    end = network.shapes.length[segment] * [1, 1, 0.75]
    (line,) = network.shapes.lines(segment, np.zeros(3), end, np.array([0, 3]))
    assert_allclose(metres(line), [*bend, *loop[1:], (50, 40), (25, 20)], atol=0.02)


def test_every_format_gives_the_same_network(tmp_path):
    xml = write_map(tmp_path, grid(3, 3))
    with osmium.SimpleWriter(tmp_path / "map.osm.pbf") as writer:
        for item in osmium.FileProcessor(xml):
            writer.add(item)
    (tmp_path / "map.osm.gz").write_bytes(gzip.compress(xml.read_bytes()))
    head, *items, tail = xml.read_text().splitlines()[1:]
    (tmp_path / "ways-first.xml").write_text("\n".join([head, *items[::-1], tail]))
    assert len({read_network(path).fingerprint for path in tmp_path.iterdir()}) == 1


def test_roads_drawn_in_an_editor_have_negative_ids(tmp_path):
    text = osm_xml([way((0, 0), (100, 0)), way((100, 0), (100, 100))])
    path = tmp_path / "map.osm"
    path.write_text(text.replace('="3"', '="-3"'))
    assert read_network(path).roads.start_node.tolist() == [[1, 2], [2, -3]]


def test_a_way_is_broken_where_the_extract_lacks_its_nodes(tmp_path):
    lines = osm_xml([way(*((100 * i, 0) for i in range(5)))]).splitlines()
    path = tmp_path / "map.osm"
    path.write_text("\n".join(x for x in lines if 'node id="3"' not in x))
    assert read_network(path).roads.start_node.tolist() == [[1, 2], [4, 5]]


@pytest.mark.parametrize(("lat", "west", "east"), [(-16.8, 179.99, -179.99), (69.6, 18.9, 18.95)])
def test_lengths_are_true_anywhere(tmp_path, lat, west, east):
    path = tmp_path / "map.osm"
    path.write_text(
        f'<osm version="0.6"><node id="1" lat="{lat}" lon="{west}"/>'
        f'<node id="2" lat="{lat}" lon="{east}"/>'
        '<way id="1"><nd ref="1"/><nd ref="2"/><tag k="highway" v="primary"/></way></osm>'
    )
    length = Geod(ellps="WGS84").inv(west, lat, east, lat)[2]
    assert read_network(path).shapes.length[0] == pytest.approx(length, rel=1e-6)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("map.osm.pbf", "not a map", "as a map"),
        ("map.txt", "lat,lon", "as a map"),
        ("map.osm", osm_xml(grid(2, 2))[:-60], "as a map"),
        ("map.osm", osm_xml([way((0, 0), (9, 9), highway="steps")]), "no road open to cars"),
        ("absent.osm", None, "No such file"),
    ],
)
def test_bad_maps_are_refused(tmp_path, name, content, message):
    if content:
        (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        read_network(tmp_path / name)


def test_only_a_large_map_is_cut_to_the_area_needed(tmp_path, monkeypatch):
    far = [way((x, 0), (x, 100)) for x in range(20_000, 30_000, 1000)]
    path = write_map(tmp_path, [far[0], way((4000, 0), (4900, 0)), *far[1:], *grid(2, 2)])

    def needed():
        area = Area()
        area.add(*np.array([latlon(0, 0)]).T)
        return area

    assert len(read_network(path, needed_area=needed).roads) == 15
    monkeypatch.setattr(osm, "MAX_UNCUT_WAYS", 5)
    assert read_network(path, needed_area=needed).roads.way.tolist() == [2, 12, 13, 14, 15]


def test_an_area_reaches_across_the_antimeridian():
    area = Area()
    area.add(np.array([-16.8]), np.array([179.99]))
    assert area.contains(-1_799_700_000, -168_000_000)
    assert not area.contains(-1_790_000_000, -168_000_000)


def test_matches_from_another_cut_of_a_large_map_are_matched_again(tmp_path, monkeypatch):
    far = way((40_000, 0), (41_000, 0))
    path = write_map(tmp_path, [far, *grid(3, 3)])
    monkeypatch.setattr(osm, "MAX_UNCUT_WAYS", 2)
    logs = log(along((50, 0), (400, 0), (400, 350), step=50), trip="a")
    matched = procab.match(logs, path, whole_map=True)
    ledger = procab.Ledger()
    model = procab.fit(matched, path, ledger=ledger)
    assert 1 not in model.fitted.network.way_ids
    assert np.array_equal(model.fitted.cost, procab.fit(logs, path).fitted.cost)
    assert any(re.search("whole[-_]map", note) for note in ledger.notes)


def test_a_bad_option_for_the_logs_is_not_blamed_on_a_large_map(tmp_path, monkeypatch):
    monkeypatch.setattr(osm, "MAX_UNCUT_WAYS", 2)
    reading = procab.Reading(columns={"latt": "lat"})
    with pytest.raises(procab.ArgumentError, match="does not know the role 'latt'"):
        procab.match(log(along((0, 0), (400, 0))), write_map(tmp_path, grid(3, 3)), reading=reading)
