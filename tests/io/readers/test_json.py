import datetime
import json
import random

import numpy as np
import pandas as pd
import pytest
import shapely
from loggers import json_lines

import procab
from procab import Ledger, Reading
from procab._util import InputError
from procab.io import FIX_SCHEMA, QUERY_SCHEMA, load_table
from procab.io.readers import input_file, is_json
from procab.io.readers import json as json_reader
from procab.traces import Fix, FixReader

START = 1715668200
# Two vehicles drive at the same time, 5 km apart. A fix is (time, lat, lon).
A, B = (
    [(START + 60 * n, round(lat + n / 250, 6), 8.65) for n in range(6)] for lat in (50.1, 50.15)
)
FLEET = {"van-3": A, "van-4": B}
ALL = [(vehicle, *fix) for vehicle, fixes in FLEET.items() for fix in fixes]
DEPOT = {"lat": 50.3, "lon": 8.7, "time": START}


def iso(time):
    return datetime.datetime.fromtimestamp(time, datetime.UTC).isoformat()


def plain(fixes):
    return [{"timestamp": t, "lat": lat, "lon": lon} for t, lat, lon in fixes]


def e7(fixes):
    return [
        {"latE7": round(y * 1e7), "lngE7": round(x * 1e7), "timestamp": iso(t)} for t, y, x in fixes
    ]


def line(fixes):
    return [[lon, lat] for _, lat, lon in fixes]


def prism(fixes):
    times = [iso(t) for t, *_ in fixes]
    return {
        "type": "MovingPoint",
        "datetimes": times,
        "coordinates": [[*v, 9] for v in line(fixes)],
    }


def features(*members):
    return {"type": "FeatureCollection", "features": [{"type": "Feature"} | m for m in members]}


def linestring(vertices, **properties):
    return {"geometry": {"type": "LineString", "coordinates": vertices}, "properties": properties}


def fixes_of(tmp_path, content, **options):
    path = tmp_path / "log"
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    ledger = Ledger()
    fixes = procab.segment(path, reading=Reading(**options), ledger=ledger)
    return fixes, " ".join(note for note in ledger.notes if not note.startswith("Columns taken"))


def rows(fixes, *columns):
    seconds = (fixes["time"] - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    return sorted(
        zip(*(fixes[c] for c in columns), seconds, fixes["lat"], fixes["lon"], strict=True)
    )


FRAME = pd.DataFrame(ALL, columns=["vehicle", "time", "lat", "lon"])
STREAMS = {"latlng": [[y, x] for _, y, x in A], "time": [t for t, *_ in A], "moving": [True] * 6}
ONE_VEHICLE = {
    "timeline": {
        "semanticSegments": [
            {"startTime": iso(START), "visit": {"placeLocation": {"latLng": "50.3°, 8.7°"}}},
            {"timelinePath": [{"point": f"{y}°, {x}°", "time": iso(t)} for t, y, x in A]},
        ],
        "rawSignals": [{"activityRecord": {"timestamp": iso(START)}}]
        + [{"position": {"LatLng": f"{y}°, {x}°", "timestamp": iso(t)}} for t, y, x in A[2:]],
        "userLocationProfile": {"frequentPlaces": [{"placeLocation": "50.3°, 8.7°"}] * 99},
    },
    "minutes from a start": [
        {"startTime": iso(START), "activity": {"start": "geo:50.3,8.7"}},
        {
            "startTime": iso(START),
            "timelinePath": [
                {"point": f"geo:{y},{x}", "durationMinutesOffsetFromStartTime": str(n)}
                for n, (_, y, x) in enumerate(A)
            ],
        },
    ],
    "semantic history": {
        "timelineObjects": [
            {"placeVisit": {"location": {"latitudeE7": 503000000, "longitudeE7": 87000000}}},
            {
                "activitySegment": {
                    "startLocation": e7(B)[0] | {"sourceInfo": {"deviceTag": 5}},
                    "waypointPath": {"waypoints": [{"latE7": 503000000, "lngE7": 87000000}] * 20},
                    "simplifiedRawPath": {"points": e7(A)},
                }
            },
        ]
    },
    "timeline edits": {
        "timelineEdits": [
            {"segment": {"visit": {"placeLocation": {"latE7": 503000000, "lngE7": 87000000}}}},
            {"rawSignal": {"signal": {"activityRecord": {"timestamp": iso(START)}}}},
            *({"rawSignal": {"signal": {"position": fix}}} for fix in e7(A)),
        ]
    },
    "two lists of fixes": {"positions": plain(A[:4]), "archive": {"points": plain(A[4:])}},
    "a summary around the fixes": DEPOT | {"points": plain(A)},
    "cell towers": [fix | {"cellTowers": [{"lat": 1, "lon": 2}] * 3} for fix in plain(A)],
    "owntracks": [{"_type": "waypoint"} | DEPOT] + [{"_type": "location"} | f for f in plain(A)],
    "gpsd": json_lines(
        [{"class": "VERSION", "release": "3"}, {"class": "GST", "time": START, "lat": 3, "lon": 2}]
        + [{"class": "TPV", "time": iso(t), "lat": y, "lon": x} for t, y, x in A]
        + [{"class": "SKY", "satellites": [{"PRN": 5}] * 30}]
    ),
    "text before": "".join(
        f"{iso(t)}\t*   \t{json.dumps({'lat': y, 'lon': x})}\n" for t, y, x in A
    ),
    "concatenated": "".join(json.dumps(fix, indent=1) for fix in plain(A)),
    "search hits": {
        "hits": {
            "hits": [
                {"_id": t, "_source": {"@timestamp": iso(t), "location": {"lat": y, "lon": x}}}
                for t, y, x in A
            ]
        }
    },
    "mongodb": json_lines(
        {
            "_id": {"$oid": f"a{t}"},
            "ts": {"$date": {"$numberLong": f"{t}000"}},
            "loc": {"type": "Point", "coordinates": [x, y]},
        }
        for t, y, x in A
    ),
    "push ids": {f"-Nx{letter}": fix for letter, fix in zip("abcdef", plain(A), strict=True)},
    "times as keys": {str(t): {"lat": y, "lon": x} for t, y, x in A},
    "times as an index": FRAME[:6].set_index("time")[["lat", "lon"]].to_json(),
    "a title": {"name": "Morning ride", "points": plain(A)},
    "plural lists": dict(zip(["timestamps", "lats", "lons"], zip(*A, strict=True), strict=True)),
    "streams by key": {key: {"data": data, "resolution": "high"} for key, data in STREAMS.items()},
    "streams in a list": [{"type": key, "data": data} for key, data in STREAMS.items()],
    "esri": {
        "spatialReference": {"wkid": 4326},
        "features": [{"attributes": {"time": t}, "geometry": {"x": x, "y": y}} for t, y, x in A],
    },
}
TWO_VEHICLES = {
    **{kind: FRAME.to_json(orient=kind) for kind in ("columns", "split", "index", "table")},
    "vehicles and trips": {
        "user": "office",
        "vehicles": [
            {"id": v, "trips": [DEPOT | {"id": 1, "points": plain(fixes)}]}
            for v, fixes in FLEET.items()
        ],
    },
    "typed vehicles": {
        "vehicles": [{"id": v, "type": "van", "data": plain(f)} for v, f in FLEET.items()]
    },
    "a mapping under a heading": {"devices": {v: plain(fixes) for v, fixes in FLEET.items()}},
    "firebase": {"users": {v: {f"-N{f['timestamp']}": f for f in plain(FLEET[v])} for v in FLEET}},
    "polls": json_lines(
        {"time": t, "vehicles": [{"id": v, "lat": y, "lon": x}]} for v, t, y, x in ALL
    ),
    "gtfs": {
        "header": {"timestamp": START},
        "entity": [{"id": "u", "trip_update": {"vehicle": {"id": "9"}, "timestamp": START}}]
        + [
            {
                "id": str(t),
                "vehicle": {
                    "position": {"latitude": y, "longitude": x},
                    "timestamp": str(t),
                    "vehicle": {"id": v},
                },
            }
            for v, t, y, x in ALL
        ],
    },
    "traccar": json_lines(
        {
            "position": {"deviceId": v, "serverTime": iso(START), "fixTime": iso(t)}
            | {"latitude": y, "longitude": x, "valid": True},
            "device": {"id": v, "name": "Van"},
        }
        for v, t, y, x in ALL
    ),
    "overland": {
        "locations": [
            {
                "type": "Feature",
                "geometry": {"type": "Point", "coordinates": [x, y]},
                "properties": {"timestamp": iso(t), "device_id": v},
            }
            for v, t, y, x in ALL
        ],
        "current": {"geometry": {"type": "Point", "coordinates": [8, 50]}, "timestamp": START},
    },
    "geotab": {
        "result": [
            {"latitude": y, "longitude": x, "dateTime": iso(t), "device": {"id": v}, "id": t}
            for v, t, y, x in ALL
        ]
    },
    "siri": {
        "VehicleMonitoringDelivery": [
            {
                "VehicleActivity": [
                    {
                        "RecordedAtTime": iso(t),
                        "MonitoredVehicleJourney": {
                            "VehicleLocation": {"Longitude": x, "Latitude": y},
                            "VehicleRef": {"value": v},
                        },
                    }
                    for v, t, y, x in ALL
                ]
            }
        ]
    },
}
TWO_TRACKS = {
    "prisms": features(*({"temporalGeometry": prism(f), "geometry": None} for f in (A, B))),
    "collection": features({"temporalGeometry": {"prisms": [prism(A), prism(B)]}}),
    "trajectories": features(
        *(linestring(line(f), datetimes=prism(f)["datetimes"]) for f in (A, B))
    ),
    "kepler": features(*(linestring([[x, y, 0, t] for t, y, x in f]) for f in (A, B))),
    "deck": [{"path": line(f), "timestamps": [t for t, *_ in f]} for f in (A, B)],
    "trips without ids": {"trips": [{"points": plain(A)}, {"points": plain(B)}]},
    "named trips": {"trips": [{"name": v, "points": plain(f)} for v, f in FLEET.items()]},
}
GUESSES = {
    "id": {"data": [{"id": v, "name": "Van", "gps": plain(f)} for v, f in FLEET.items()], "id": 1},
    "id ": {v: plain(fixes) for v, fixes in FLEET.items()},
    "topic": "".join(f"fleet/{v} {json.dumps(plain([fix])[0])}\n" for v, *fix in ALL),
}


@pytest.mark.parametrize("layout", ONE_VEHICLE)
def test_the_fixes_of_one_vehicle_are_found(tmp_path, layout):
    fixes, notes = fixes_of(tmp_path, ONE_VEHICLE[layout])
    assert (rows(fixes), set(fixes["vehicle"]), notes) == (A, {"log"}, "")


@pytest.mark.parametrize("layout", TWO_VEHICLES)
def test_fixes_get_their_vehicles(tmp_path, layout):
    fixes, notes = fixes_of(tmp_path, TWO_VEHICLES[layout])
    assert (rows(fixes, "vehicle"), notes) == (ALL, "")
    assert "vehicle_given" not in fixes


@pytest.mark.parametrize("layout", TWO_TRACKS)
def test_simultaneous_tracks_stay_apart(tmp_path, layout):
    fixes, notes = fixes_of(tmp_path, TWO_TRACKS[layout])
    assert (sorted(rows(trip) for _, trip in fixes.groupby("trip")), notes) == ([A, B], "")


@pytest.mark.parametrize("column", GUESSES)
def test_guessed_vehicles_count_only_once_they_are_confirmed(tmp_path, column):
    fixes, notes = fixes_of(tmp_path, GUESSES[column])
    assert [rows(each) for _, each in fixes.groupby("vehicle")] == [A, B]
    assert not fixes["vehicle_given"].any()
    assert f"Each {column.strip()!r} is taken for a vehicle" in notes
    confirmed, notes = fixes_of(tmp_path, GUESSES[column], columns={"vehicle": column.strip()})
    assert (rows(confirmed, "vehicle"), notes) == (rows(fixes, "vehicle"), "")
    assert "vehicle_given" not in confirmed


def test_names_as_keys_tell_vehicles_apart(tmp_path):
    fixes, _ = fixes_of(tmp_path, {"anna": plain(A), "bob": plain(B)})
    assert {name: rows(each) for name, each in fixes.groupby("vehicle")} == {"anna": A, "bob": B}


def test_timed_positions_that_are_not_read_are_named(tmp_path):
    fixes, notes = fixes_of(tmp_path, {"events": plain(B + B), "positions": plain(A)})
    assert rows(fixes) == A
    assert "'positions' is read and 'events' is passed over" in notes
    assert rows(fixes_of(tmp_path, {"events": plain(B)})[0]) == B


def test_named_columns_choose_the_list(tmp_path):
    fixes = [{"zeit": t, "breite": y, "laenge": x, "seen": [{"prn": 1}] * 3} for t, y, x in A]
    columns = {"time": "zeit", "lat": "breite", "lon": "laenge"}
    assert rows(fixes_of(tmp_path, {"daten": fixes}, columns=columns)[0]) == A


def test_a_fix_without_a_position_is_counted(tmp_path):
    fixes = [{"time": t, "gps": {"lat": y, "lon": x}} for t, y, x in [(START - 9, None, None), *A]]
    assert fixes_of(tmp_path, fixes)[0]["dropped"].tolist() == ["no position"] + [""] * 6


def test_the_time_of_a_trip_does_not_hide_those_of_its_fixes(tmp_path):
    trip = {"time": START, "points": [{"seen": iso(t), "lat": y, "lon": x} for t, y, x in A]}
    with pytest.raises(InputError, match="If 'seen' holds the times"):
        fixes_of(tmp_path, trip)
    assert rows(fixes_of(tmp_path, trip, columns={"time": "seen"})[0]) == A


def test_parallel_lists_must_be_equally_long(tmp_path):
    with pytest.raises(InputError, match="'time' and 'lat' of different lengths"):
        fixes_of(tmp_path, {"lat": [50.1, 50.2], "lon": [8.6, 8.7], "time": [START]})


def test_only_the_last_line_may_be_cut_off(tmp_path):
    text = json_lines(plain(A))
    fixes, notes = fixes_of(tmp_path, text[:-9])
    assert rows(fixes) == A[:-1]
    assert "line 6 is cut off" in notes
    with pytest.raises(InputError, match="line 7 begins JSON that is not valid"):
        fixes_of(tmp_path, f"{text}{{oops\n{text}")


@pytest.mark.parametrize("write", [json_lines, lambda f: json.dumps({"gps": f, "device": "a"})])
def test_a_large_file_is_read_in_parts(tmp_path, monkeypatch, write):
    for module in (input_file, json_reader):
        monkeypatch.setattr(module, "BLOCK_BYTES", 2**17)
    planted = [(START + n, round(50 + n / 1e4, 4), 8.65) for n in range(12_000)]
    (tmp_path / "log").write_text(text := write(plain(planted)))
    file = input_file.InputFile(procab.io.Source.from_path(tmp_path / "log"), FIX_SCHEMA, None)
    tables = list(json_reader.read_json(file))
    assert len(tables) > 3
    assert all(("device" in table.column_names) == ("device" in text) for table in tables)
    assert [n for table in tables for n in table.row_numbers] == list(range(1, 12_001))
    assert [y for t in tables for y in t.cells["lat"].to_pylist()] == [y for _, y, _ in planted]


@pytest.mark.parametrize(
    "text",
    [
        'time\tlat\tlon\textra\n1\t50.1\t8.6\t{"a": 1}\n',
        '1715668200\t50.1021\t8.6512\t{"a": 1}\n',
        'van, 1715668200, "{""a"": 1}"\n',
        '# {"logger": 1}\nlat,lon\n',
    ],
)
def test_a_table_with_a_cell_of_json_is_no_json(text):
    assert not is_json(text)


def test_other_tables_are_found_by_their_columns(tmp_path):
    query = {"from_lat": 50.1, "from_lon": 8.6, "to_lat": 50.2, "to_lon": 8.7}
    document = {"links": [{"rel": "next"}] * 3, "body": {"queries": [query | {"id": 2**70}]}}
    (tmp_path / "q.json").write_text(json.dumps(document))
    table = load_table(tmp_path / "q.json", QUERY_SCHEMA)
    assert (table.text("id").tolist(), table.numbers("to_lat").tolist()) == ([str(2**70)], [50.2])


def test_a_stream_takes_any_values_and_many_fixes_on_a_line():
    t, y, x = A[0]
    inputs = [
        {
            "time": pd.Timestamp(iso(t)),
            "lat": np.float64(y),
            "lon": x,
            "vehicle": np.int64(7),
            3: pd.NA,
            "class": pd.NA,
        },
        {"time": datetime.datetime.fromisoformat(iso(t)), "geometry": shapely.Point(x, y)},
        json.dumps({"device": "a", "locations": plain(A)}),
        json.dumps(plain(A[:2])),
        f"{iso(t)}\t*\t{json.dumps(plain(A)[0])}",
        json.dumps({"_type": "waypoint"} | DEPOT),
        json.dumps({"_type": "location"} | DEPOT),
    ]
    results = FixReader(Reading(), "UTC", Ledger()).read(inputs)
    found = [
        [(f.time, f.lat, f.lon) if isinstance(f, Fix) else None for f in fixes] for fixes in results
    ]
    assert found == [A[:1], A[:1], A, A[:2], A[:1], [None], [(START, 50.3, 8.7)]]
    assert (results[0][0].vehicle, results[0][0].context) == ("7", {"3": "", "class": ""})


def damaged(value, rng):
    """Replace a few parts of a document by values of another kind."""
    if rng.random() < 0.04:
        return rng.choice([None, 1, "a", [], {}, [value], {"a1": value}, [[]], 10**400, True])
    if isinstance(value, dict):
        return {key: damaged(each, rng) for key, each in value.items()}
    return [damaged(each, rng) for each in value] if isinstance(value, list) else value


def test_damaged_json_gives_a_table_or_an_error(tmp_path):
    rng = random.Random(0)
    samples = [*ONE_VEHICLE.values(), *TWO_VEHICLES.values(), *TWO_TRACKS.values()]
    outcomes = set()
    for sample in samples * 8:
        is_text = isinstance(sample, str)
        content = (sample if is_text else json.dumps(damaged(sample, rng))).encode()
        at = rng.randrange(len(content))
        if is_text or rng.random() < 0.2:
            middle = rng.choice([b"", rng.randbytes(1), content[at : at + 40] * 2])
            content = content[:at] + middle + rng.choice([b"", content[at + 1 :]])
        (tmp_path / "log.json").write_bytes(content)
        try:
            outcomes.add(len(load_table(tmp_path / "log.json", FIX_SCHEMA)) > 0)
        except InputError:
            outcomes.add("refused")
    assert outcomes >= {True, "refused"}


def test_parquet_with_lists_of_fixes_is_read_alike(tmp_path):
    points = [[{"time": pd.Timestamp(iso(t)), "lat": y, "lon": x} for t, y, x in f] for f in (A, B)]
    pd.DataFrame({"vehicle": list(FLEET), "points": points}).to_parquet(tmp_path / "log")
    assert rows(procab.segment(tmp_path / "log"), "vehicle") == ALL


@pytest.mark.parametrize("text", ["", "[]", '{"entity": []}'])
def test_json_without_records_is_empty(tmp_path, text):
    (tmp_path / "log.json").write_text(text)
    with pytest.raises(InputError, match="is empty"):
        load_table(tmp_path / "log.json", FIX_SCHEMA)
