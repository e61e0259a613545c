"""Writers of a table of `vehicle`, `time`, `lat` and `lon` in each format that procab reads."""

import functools
import io
import json
import operator
import struct
import zipfile

import geopandas as gpd
import numpy as np
import openpyxl
import pandas as pd

DRIVE = pd.DataFrame(
    {
        "vehicle": "007",
        "time": pd.date_range("2024-07-13T10:00Z", periods=3, freq="15s"),
        "lat": [41.15, 41.151, 41.152],
        "lon": [-8.61, -8.611, -8.612],
    }
)


def assert_same_fixes(fixes, expected=DRIVE):
    assert fixes["vehicle"].tolist() == expected["vehicle"].tolist()
    assert fixes["time"].tolist() == expected["time"].tolist()
    np.testing.assert_allclose(fixes[["lat", "lon"]], expected[["lat", "lon"]], rtol=0, atol=2e-7)


def records(log):
    return log.assign(time=log["time"].map(pd.Timestamp.isoformat)).to_dict("records")


def json_lines(objects):
    return "".join(json.dumps(each) + "\n" for each in objects)


def points(log, crs=4326):
    geometry = gpd.GeoSeries.from_xy(log["lon"], log["lat"], crs=4326).to_crs(crs)
    return gpd.GeoDataFrame(log.drop(columns=["lat", "lon"]), geometry=geometry)


def geojson(log, crs=4326):
    return points(pd.DataFrame(records(log)), crs).to_json()


def geoparquet(log, crs=4326):
    points(log, crs).to_parquet(content := io.BytesIO())
    return content.getvalue()


def geopackage(log, crs=4326):
    points(log, crs).to_file(content := io.BytesIO(), driver="GPKG", layer="fixes")
    return content.getvalue()


def workbook(formats=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        for column, number_format in (formats or {}).items():
            for cell in sheet[column]:
                cell.number_format = number_format
    book.save(content := io.BytesIO())
    return content.getvalue()


def xlsx(log):
    return workbook(fixes=[list(log), *(list(row.values()) for row in records(log))])


def zipped(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def sentence(body):
    return f"${body}*{functools.reduce(operator.xor, body.encode()):02X}\r\n"


def nmea(log):
    def angle(degrees, digits, letters):
        whole, minutes = divmod(abs(degrees) * 60, 60)
        return f"{whole:0{digits}.0f}{minutes:010.7f},{letters[degrees < 0]}"

    lines = []
    for fix in log.itertuples():
        place = f"{angle(fix.lat, 2, 'NS')},{angle(fix.lon, 3, 'EW')}"
        lines.append(f"GNGGA,{fix.time:%H%M%S.%f},{place},1,08,0.9,80.0,M,50.0,M,,")
        lines.append(f"GNRMC,{fix.time:%H%M%S.%f},A,{place},10.0,320.0,{fix.time:%d%m%y},,,A")
    return "".join(map(sentence, lines))


def fit_crc(content):
    table = list(range(256))
    for _ in range(8):
        table = [(crc >> 1) ^ (0xA001 * (crc & 1)) for crc in table]
    crc = functools.reduce(lambda crc, byte: (crc >> 8) ^ table[(crc ^ byte) & 255], content, 0)
    return crc.to_bytes(2, "little")


def fit_messages(number, fields, local=0, order="<", developer_bytes=0, headers=None):
    """A definition and its messages. `fields` has a NumPy array for each field's number."""
    base_types = {"uint8": 0x02, "uint16": 0x84, "int32": 0x85, "uint32": 0x86}
    header = 0x40 | local | (0x20 if developer_bytes else 0)
    definition = struct.pack(f"{order}BxBHB", header, order == ">", number, len(fields))
    rows = len(next(iter(fields.values())))
    columns = [np.full(rows, local if headers is None else headers, "u1")]
    for field, values in fields.items():
        definition += bytes([field, values.itemsize, base_types[values.dtype.name]])
        columns.append(values.astype(values.dtype.newbyteorder(order)))
    if developer_bytes:
        definition += bytes([1, 0, developer_bytes, 0])
        columns += [np.full(rows, 0x41, "u1")] * developer_bytes
    return definition + np.rec.fromarrays(columns).tobytes()


def fit_file(messages, file_type=4):
    data = fit_messages(0, {0: np.uint8([file_type])}) + messages
    header = struct.pack("<BBHI4s", 14, 0x20, 2100, len(data), b".FIT")
    content = header + fit_crc(header) + data
    return content + fit_crc(content)


def fit_fields(log):
    seconds = (log["time"] - pd.Timestamp("1989-12-31T00:00Z")).dt.total_seconds()
    lat, lon = (log[["lat", "lon"]].to_numpy().T * 2**31 / 180).round().astype("int32")
    return {253: seconds.to_numpy("uint32"), 0: lat, 1: lon}


def fit(log):
    return fit_file(fit_messages(20, fit_fields(log)))


def plt(log):
    title = "Geolife trajectory\nWGS 84\nAltitude is in Feet\nReserved 3\n0,2,255,Track\n0\n"
    rows = (f"{f.lat},{f.lon},0,90,45486.4,{f.time:%Y-%m-%d,%H:%M:%S}\n" for f in log.itertuples())
    return title + "".join(rows)


def gpx(log):
    point = '<trkpt lat="{lat}" lon="{lon}"><time>{time}</time></trkpt>'
    track = "".join(point.format(**fix) for fix in records(log))
    return f'<gpx version="1.1"><trk><trkseg>{track}</trkseg></trk></gpx>'


def wkt(log):
    return points(log).to_wkt(rounding_precision=-1).to_csv(index=False)


WRITERS = {
    "csv": lambda log: log.to_csv(index=False),
    "tsv": lambda log: log.to_csv(index=False, sep="\t", decimal=","),
    "txt": wkt,
    "json": lambda log: json.dumps(records(log), indent=2),
    "jsonl": lambda log: json_lines(records(log)),
    "geojson": geojson,
    "geojsonl": lambda log: json_lines(json.loads(geojson(log))["features"]),
    "parquet": lambda log: log.to_parquet(),
    "geoparquet": geoparquet,
    "gpkg": geopackage,
    "xlsx": xlsx,
    "nmea": nmea,
    "fit": fit,
    "plt": plt,
    "gpx": gpx,
}
