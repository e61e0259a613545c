"""OSRM's routes per CPU second, with full geometry, by its quicker algorithm: contraction.

python benchmarks/osrm_routes.py MAP QUERIES

The first figure is that of its calls alone. The second is that of a script that also reads the
queries and writes each route's line as GeoJSON, as `procab predict-route` does.
This needs osrm-bindings and not procab, so that it can run under another Python.
"""

import contextlib
import csv
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import osrm


def route(engine, row, geometries):
    points = [(float(row[f"{end}_lon"]), float(row[f"{end}_lat"])) for end in ("from", "to")]
    settings = {"overview": "full", "geometries": geometries, "generate_hints": False}
    return engine.Route(osrm.RouteParameters(coordinates=points, **settings))


def rate(engine, rows):
    began = time.process_time()
    for row in rows:
        with contextlib.suppress(RuntimeError):
            route(engine, row, "polyline6")
    return len(rows) / (time.process_time() - began)


def script_rate(engine, path):
    began = time.process_time()
    rows = list(csv.DictReader(path.read_text().splitlines()))
    with Path(os.devnull).open("w") as output:
        for row in rows:
            with contextlib.suppress(RuntimeError):
                best = route(engine, row, "geojson")["routes"][0]
                line = list(map(list, best["geometry"]["coordinates"]))
                geometry = {"type": "LineString", "coordinates": line}
                properties = {"duration_s": best["duration"]}
                feature = {"type": "Feature", "geometry": geometry, "properties": properties}
                print(json.dumps(feature), file=output)
    return len(rows) / (time.process_time() - began)


if __name__ == "__main__":
    home = Path(osrm.__file__).parent
    rows = list(csv.DictReader(Path(sys.argv[2]).read_text().splitlines()))
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copy(sys.argv[1], Path(folder, "map.osm.pbf"))
        graph = f"{folder}/map.osrm"
        extract = [home / "bin/osrm-extract", "--profile", home / "share/profiles/car.lua", copy]
        for command in (extract, [home / "bin/osrm-contract", graph]):
            subprocess.run(command, check=True, capture_output=True)
        engine = osrm.OSRM(storage_config=graph, algorithm="CH", use_shared_memory=False)
        print(max(rate(engine, rows) for _ in range(3)), script_rate(engine, Path(sys.argv[2])))
