"""The cost of `procab segment`: on a large CSV file, on many small files, and in every format.

python benchmarks/reading.py [FOLDER] [--tenfold] [--only large|files|formats]

FOLDER holds san-francisco/cabs.parquet. Without it, the large file is of simulated cabs. --tenfold
adds ten times the vehicles and ten times the days, which need 10 GB of temporary files.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from measuring import procab_command, run
from pyarrow import csv

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))

import loggers

# A sheet holds about this many rows. With far fewer, start-up would hide the differences.
FORMAT_FIXES = 1_000_000
SMALL_FILES_FIXES = 200_000
SMALL_FILES = 4000
ARROW_COPY = """
import sys, pyarrow as pa, pyarrow.csv as csv
pa.set_cpu_count(1)
pa.set_io_thread_count(1)
csv.write_csv(csv.read_csv(sys.argv[1], csv.ReadOptions(use_threads=False)), "/dev/stdout")
"""


def simulate(vehicles, fixes, interval_s):
    """Drive each vehicle along curves at about 10 m/s, with a stop in every 200 fixes."""
    rng = np.random.default_rng(0)
    number = np.arange(fixes)
    metres = 10 * interval_s * (number % 200 < 180)
    heading = rng.normal(0, 0.3, (vehicles, fixes)).cumsum(axis=1)
    return pd.DataFrame(
        {
            "vehicle": np.repeat([f"cab{n}" for n in range(vehicles)], fixes),
            "time": pd.to_datetime(
                np.tile(1_720_000_000 + interval_s * number, vehicles), unit="s", utc=True
            ),
            "lat": (37.7 + (metres * np.cos(heading)).cumsum(axis=1).ravel() / 111e3).round(6),
            "lon": (-121 + (metres * np.sin(heading)).cumsum(axis=1).ravel() / 88e3).round(6),
        }
    )


def write_csv(path, tables):
    with path.open("wb") as file:
        for number, table in enumerate(tables):
            seconds = table.assign(time=table["time"].dt.as_unit("s"))
            options = csv.WriteOptions(include_header=number == 0, quoting_style="none")
            csv.write_csv(pa.Table.from_pandas(seconds, preserve_index=False), file, options)


def measure_large(scratch, folder, tenfold):
    if folder:
        cabs = pd.read_parquet(folder / "san-francisco/cabs.parquet")
    else:
        cabs = simulate(150, 21_000, 60)
        cabs["occupied"] = cabs.index % 25 < 11
    path = scratch / "cabs.csv"
    write_csv(path, [cabs])
    base = procab_command("segment", path, "-q", repeats=3)
    arrow = min(run(sys.executable, "-c", ARROW_COPY, path) for _ in range(3))
    print(f"{len(cabs):,} fixes: {base}; Arrow reads and writes them on one thread in {arrow}")
    span = (cabs["time"].max() - cabs["time"].min()).ceil("D") + pd.Timedelta(days=1)
    copies = {
        "vehicles": lambda n: cabs.assign(vehicle=cabs["vehicle"].astype("str") + f"-{n}"),
        "days": lambda n: cabs.assign(time=cabs["time"] + n * span),
    }
    for name, copy in copies.items() if tenfold else ():
        write_csv(path, map(copy, range(10)))
        cost = procab_command("segment", path, "-q")
        print(f"Ten times the {name}: {cost}; {cost.cpu / base.cpu:.1f} times the CPU time")


def measure_files(scratch, log):
    (scratch / "one.gpx").write_text(loggers.gpx(log))
    (folder := scratch / "many").mkdir()
    for number, piece in log.groupby(log.index * SMALL_FILES // len(log)):
        (folder / f"{number:04}.gpx").write_text(loggers.gpx(piece))
    one = procab_command("segment", scratch / "one.gpx", "-q", repeats=3)
    many = procab_command("segment", folder, "-q", repeats=3)
    print(f"{len(log):,} fixes in one GPX file: {one}")
    print(f"In {SMALL_FILES:,} files: {many}; {many.cpu / one.cpu:.1f} times the CPU time")


def csv_with_times(pattern):
    return lambda log: log.assign(time=log["time"].dt.strftime(pattern)).to_csv(index=False)


def unix_times(log):
    return log["time"].dt.as_unit("s").astype("int64")


def sexagesimal(log):
    def spell(degrees, letters):
        minutes, seconds = divmod(abs(degrees) * 3600, 60)
        return f"{minutes // 60:.0f}°{minutes % 60:.0f}'{seconds:.4f}\"{letters[degrees < 0]}"

    lat = log["lat"].map(lambda degrees: spell(degrees, "NS"))
    lon = log["lon"].map(lambda degrees: spell(degrees, "EW"))
    return log.assign(lat=lat, lon=lon).to_csv(index=False)


def nested_json(log):
    fixes = loggers.records(log.drop(columns="vehicle"))
    points = [{"time": fix.pop("time"), "position": fix} for fix in fixes]
    return json.dumps({"vehicles": [{"vehicle": "cab0", "points": points}]})


def each_fix(log, template):
    return "".join(template.format(**fix) for fix in loggers.records(log))


def tcx(log):
    position = "<LatitudeDegrees>{lat}</LatitudeDegrees><LongitudeDegrees>{lon}</LongitudeDegrees>"
    point = f"<Trackpoint><Time>{{time}}</Time><Position>{position}</Position></Trackpoint>"
    return (
        '<TrainingCenterDatabase xmlns="http://www.garmin.com/xmlschemas/TrainingCenterDatabase/v2">'
        f"<Activities><Activity><Lap><Track>{each_fix(log, point)}</Track></Lap></Activity>"
        "</Activities></TrainingCenterDatabase>"
    )


def kml(log):
    track = each_fix(log, "<when>{time}</when>") + each_fix(
        log, "<gx:coord>{lon} {lat} 0</gx:coord>"
    )
    return (
        '<kml xmlns="http://www.opengis.net/kml/2.2" xmlns:gx="http://www.google.com/kml/ext/2.2">'
        f"<Placemark><gx:Track>{track}</gx:Track></Placemark></kml>"
    )


# The name and the suffix of each format, and its writer. The others are compared with the first.
FORMATS = [
    ("CSV, ISO 8601", "csv", csv_with_times("%Y-%m-%dT%H:%M:%SZ")),
    ("CSV, Unix times", "csv", lambda log: log.assign(time=unix_times(log)).to_csv(index=False)),
    ("CSV, local times", "csv", csv_with_times("%d/%m/%Y %H:%M:%S")),
    ("CSV, AM and PM", "csv", csv_with_times("%b %d, %Y %I:%M:%S %p")),
    ("CSV, decimal commas", "csv", lambda log: log.to_csv(index=False, sep=";", decimal=",")),
    ("CSV, degree signs", "csv", sexagesimal),
    ("CSV, WKT", "csv", loggers.wkt),
    ("Parquet", "parquet", loggers.WRITERS["parquet"]),
    ("GeoParquet", "parquet", loggers.geoparquet),
    ("GeoPackage", "gpkg", loggers.geopackage),
    ("xlsx", "xlsx", loggers.xlsx),
    ("JSON", "json", loggers.WRITERS["json"]),
    ("JSON lines", "jsonl", loggers.WRITERS["jsonl"]),
    ("Nested JSON", "json", nested_json),
    ("GeoJSON", "geojson", loggers.geojson),
    ("GPX", "gpx", loggers.gpx),
    ("TCX", "tcx", tcx),
    ("KML", "kml", kml),
    ("NMEA", "nmea", loggers.nmea),
    ("FIT", "fit", loggers.fit),
    ("PLT", "plt", loggers.plt),
]


def measure_formats(scratch, log):
    print(f"{f'{len(log):,} fixes':20}  CPU s  ratio to CSV  peak MB")
    base = None
    for name, suffix, write in FORMATS:
        content = write(log)
        path = scratch / f"log.{suffix}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        try:
            cost = procab_command("segment", path, "-q", repeats=2)
        except subprocess.CalledProcessError:
            print(f"{name:20} cannot be read")
            continue
        base = base or cost
        print(f"{name:20} {cost.cpu:6.2f} {cost.cpu / base.cpu:13.1f} {cost.megabytes:8,.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--tenfold", action="store_true")
    parser.add_argument("--only", choices=["large", "files", "formats"])
    options = parser.parse_args()
    log = simulate(1, FORMAT_FIXES, 10)
    with tempfile.TemporaryDirectory() as scratch:
        if options.only in (None, "large"):
            measure_large(Path(scratch), options.folder, options.tenfold)
        if options.only in (None, "files"):
            measure_files(Path(scratch), log[:SMALL_FILES_FIXES])
        if options.only in (None, "formats"):
            measure_formats(Path(scratch), log)


if __name__ == "__main__":
    main()
