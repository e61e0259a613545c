import numpy as np
import pytest
import shapely
from routingpy.utils import decode_polyline5, decode_polyline6

from procab.server.osrm import _polylines
from procab.server.osrm.request import parse_request
from procab.server.responses import RefusalError

TWO = "-40.005,36.004;-39.994,35.996"
ROUTE = f"/route/v1/driving/{TWO}"


def test_the_example_of_the_polyline_format():
    points = np.array([[-120.2, 38.5], [-120.95, 40.7], [-126.453, 43.252]])
    text = "_p~iF~ps|U_ulLnnqC_mqNvxq`@"
    assert _polylines.encode(points, np.array([0, 3]), 5) == [text]
    assert parse_request(f"/match/v1/car/polyline({text})").lonlat == pytest.approx(points)


@pytest.mark.parametrize(("decimals", "decode"), [(5, decode_polyline5), (6, decode_polyline6)])
def test_another_library_decodes_the_polylines(decimals, decode):
    points = np.random.default_rng(0).uniform((-180, -90), (180, 90), (50, 2)).round(decimals)
    lines = _polylines.encode(points, np.array([0, 20, 50]), decimals)
    assert np.concatenate([decode(line) for line in lines]) == pytest.approx(points, abs=1e-9)
    assert _polylines.decode(lines[0].encode(), decimals) == pytest.approx(points[:20], abs=1e-9)


def test_simplification_equals_that_of_shapely():
    line = np.random.default_rng(0).normal(0, 1e-4, (300, 2)).cumsum(axis=0)
    line -= line[0]
    kept, indptr = _polylines.simplify(np.tile(line, (2, 1)), np.array([0, 300, 600]), 0.03)
    tolerance = 0.03 * np.ptp(line, axis=0).max()
    expected = shapely.LineString(line).simplify(tolerance, preserve_topology=False).coords
    assert kept[indptr[1] :] == pytest.approx(np.array(expected))


@pytest.mark.parametrize(
    "coordinates",
    [
        "1,2;1.00001,2",
        "1,2;1.00001,2.json",
        "1%2C2%3B1.00001e0%2C2.",
        "polyline(_seK_ibE?A)",
        "polyline(_seK_ibE%3FA).json",
        "polyline6(_gayB_c`|@?S)",
    ],
)
def test_coordinates_in_every_notation(coordinates):
    request = parse_request(f"/route/v1/any/{coordinates}?steps=true")
    assert request.lonlat == pytest.approx(np.array([[1, 2], [1.00001, 2]]), abs=1e-9)
    assert request.steps


@pytest.mark.parametrize(
    ("target", "code", "named"),
    [
        ("/route/v1/driving/", "InvalidUrl", "COORDINATES"),
        (f"/rout/v1/driving/{TWO}", "InvalidService", "rout"),
        (f"/trip/v1/driving/{TWO}", "NotImplemented", "trip"),
        (f"/route/v2/driving/{TWO}", "InvalidVersion", "v1"),
        (f"{ROUTE}.flatbuffers", "NotImplemented", "flatbuffers"),
        (f"{ROUTE};nan,1", "InvalidQuery", "LON,LAT"),
        (f"{ROUTE};1e999,1", "InvalidValue", "longitude"),
        (f"{ROUTE};1,91", "InvalidValue", "longitude"),
        ("/route/v1/car/polyline(_seK_ibE?_)", "InvalidQuery", "polyline"),
        (f"/route/v1/car/polyline({'~' * 40}A?)", "InvalidQuery", "polyline"),
        ("/route/v1/driving/1,2", "InvalidOptions", "two"),
        (f"{ROUTE}?colour=red", "InvalidQuery", "colour"),
        (f"{ROUTE}?sources=0", "InvalidQuery", "sources"),
        (f"{ROUTE}?steps=1", "InvalidQuery", "steps"),
        (f"{ROUTE}?bearings=90;90", "InvalidQuery", "bearings"),
        (f"{ROUTE}?bearings=400,10;", "InvalidOptions", "bearings"),
        (f"{ROUTE}?radiuses=5", "InvalidOptions", "radiuses"),
        (f"{ROUTE}?exclude=motorway", "InvalidValue", "exclude"),
        (f"{ROUTE}?approaches=curb;", "InvalidValue", "approaches"),
        (f"{ROUTE}?snapping=any", "InvalidValue", "snapping"),
        (f"{ROUTE}?waypoints=0", "InvalidValue", "waypoints"),
        (f"{ROUTE}?waypoints=0;2", "InvalidOptions", "waypoints"),
        (f"{ROUTE}?alternatives=4", "TooBig", "alternatives"),
        (ROUTE + ";1,2" * 499, "TooBig", "500"),
        (f"/table/v1/car/{TWO}" + ";1,2" * 499, "TooBig", "cells"),
        (f"/table/v1/car/{TWO}?destinations=2", "InvalidOptions", "destinations"),
        (f"/table/v1/car/{TWO}?scale_factor=0", "InvalidOptions", "scale_factor"),
        (f"/match/v1/car/{TWO}?timestamps=5;1", "InvalidValue", "timestamps"),
        (f"/match/v1/car/{TWO}?timestamps=1715000000000;1715000005000", "InvalidQuery", "seconds"),
        (f"/table/v1/car/{TWO}?sources=0" + ";0" * 1000, "TooBig", "sources"),
        (f"/match/v1/car/{TWO}?bearings=0,10;", "InvalidValue", "bearings"),
        ("/nearest/v1/car/1,2?number=0", "InvalidOptions", "number"),
        ("/nearest/v1/car/1,2?number=101", "TooBig", "100"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_bad_request_gets_its_code_and_the_cause(target, code, named):
    with pytest.raises(RefusalError, match=named) as caught:
        parse_request(target)
    assert (caught.value.status, caught.value.code) == (400, code)
