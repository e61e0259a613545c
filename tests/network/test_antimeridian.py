"""A town on Taveuni, in Fiji, through which the antimeridian runs."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
import sketch
from planted import planted_model, query
from pyproj import Proj
from sketch import along, grid, latlon, log, network_of

import procab
from procab.io.lines import cut_line
from procab.network import read_network
from procab.plotting.canvas import MapCanvas

ANTIMERIDIAN_M = 300


@pytest.fixture(autouse=True)
def taveuni(monkeypatch):
    plane = Proj(proj="aeqd", lat_0=-16.8, lon_0=180, x_0=ANTIMERIDIAN_M, ellps="WGS84")
    monkeypatch.setattr(sketch, "PLANE", plane)


@pytest.fixture
def town():
    return planted_model(network_of(grid(4, 2)))


def parts(geometry):
    return [shapely.get_coordinates(part).tolist() for part in shapely.get_parts(geometry)]


@pytest.mark.parametrize(
    ("line", "cut"),
    [
        ([[170, 40], [190, 50]], [[[170, 40], [180, 45]], [[-180, 45], [-170, 50]]]),
        ([[-170, 0], [-180, 1], [-190, 2]], [[[-170, 0], [-180, 1]], [[180, 1], [170, 2]]]),
        ([[180, 0], [180, 0], [181, 0]], [[[-180, 0], [-179, 0]]]),
        ([[181, 0], [180, 1], [181, 2]], [[[-179, 0], [-180, 1], [-179, 2]]]),
        ([[181, 0], [181, 0]], [[[-179, 0], [-179, 0]]]),
    ],
)
def test_a_line_is_cut_only_where_it_crosses(line, cut):
    assert parts(cut_line(np.array(line, float))) == cut


def test_every_line_is_cut(town):
    route = town.predict_route(latlon(50, 0), latlon(550, 0))
    (west, east) = parts(route.geometry[0])
    assert (west[-1], east[0]) == ([180, pytest.approx(-16.8)], [-180, west[-1][1]])
    assert route.loc[0, "length_m"] == pytest.approx(500, abs=0.5)
    trip = log(along((20, 0), (580, 0)))
    flows = town.flows(pd.DataFrame([query((50, 0), (550, 0))]))
    turn = town.predict_turn(log(along((20, 0), (180, 0), step=20)))
    for answers in (route, procab.match(trip, town), flows, turn):
        lines = shapely.get_parts(answers.geometry.to_numpy())
        assert len(lines) > len(answers)
        assert shapely.length(lines).max() < 0.01


def test_plots_show_a_route_with_its_ends_and_a_width_for_each_part(town, tmp_path, monkeypatch):
    axes = []
    monkeypatch.setattr(MapCanvas, "finish", lambda canvas, title: axes.append(canvas.axes))
    procab.plot(town.predict_route(latlon(50, 0), latlon(550, 0)), town, tmp_path / "a.png")
    procab.plot(town.flows(pd.DataFrame([query((50, 0), (550, 0))])), town, tmp_path / "b.png")
    _, start, end = axes[0].collections
    assert (end.get_offsets() - start.get_offsets())[0, 0] == pytest.approx(500, abs=1)
    (roads,) = axes[1].collections
    assert len(roads.get_segments()) == len(roads.get_array())


@pytest.mark.parametrize(
    "line",
    [
        "LINESTRING (179.999 0, -179.999 0)",
        "LINESTRING (179.999 0, 180.001 0)",
        "MULTILINESTRING ((179.999 0, 180 0), (-180 0, -179.999 0))",
        "MULTILINESTRING ((-180 0, -179.999 0), (179.999 0, 180 0))",
    ],
)
def test_a_link_across_has_its_length(line):
    row = {"id": 1, "from": 1, "to": 2, "directed": 1}
    links = gpd.GeoDataFrame([row], geometry=[shapely.from_wkt(line)], crs=4326)
    assert read_network(links).shapes.length[0] == pytest.approx(222.6, abs=0.1)


def test_a_road_that_osm_has_split_at_the_antimeridian_is_one(tmp_path):
    nodes = enumerate([179.997, 180, -180, -179.997], 1)
    xml = "".join(f'<node id="{node}" lat="-16.8" lon="{lon}"/>' for node, lon in nodes)
    for first in (1, 3):
        refs = f'<nd ref="{first}"/><nd ref="{first + 1}"/>'
        xml += f'<way id="{first}">{refs}<tag k="highway" v="residential"/></way>'
    (path := tmp_path / "map.osm").write_text(f'<osm version="0.6">{xml}</osm>')
    route = planted_model(read_network(path)).predict_route((-16.8, 179.998), (-16.8, -179.998))
    assert route.loc[0, "ways"] == [1, 3]
    assert route.loc[0, "length_m"] == pytest.approx(426.4, abs=0.5)


def test_a_log_may_count_its_longitudes_on_beyond_180(town):
    trip = log(along((20, 0), (580, 0)))
    matched = procab.match(trip.assign(lon=trip["lon"] % 360), town)
    assert matched.loc[0, "length_m"] == pytest.approx(560, abs=1)


def test_a_log_across_has_the_zone_of_its_middle(read):
    """The first and last fixes are at sea, where the date on one side is a day behind."""
    longitudes = [179.0, 179.97, 179.98, -179.99, -179.98, -177.0]
    rows = [f"2024-05-06 1{hour}:00,-16.8,{lon}" for hour, lon in enumerate(longitudes)]
    ledger = procab.Ledger()
    read("\n".join(["time,lat,lon", *rows]), ledger=ledger)
    assert "Pacific/Fiji" in " ".join(ledger.notes)
