"""GPX, TCX, KML and KMZ, as devices and apps write them."""

import random

import loggers
import numpy as np
import pandas as pd
import pytest

import procab
from procab import InputError
from procab.io import FIX_SCHEMA, Source
from procab.io.readers import InputFile, read_batches, xml, xml_trees


def drive(count=12, lat=47.3, hour=6):
    """List (time, lat, lon) of fixes that are 10 s and about 100 m apart."""
    start = pd.Timestamp(2024, 5, 14, hour)
    times = (f"{start + pd.Timedelta(seconds=10 * n):%Y-%m-%dT%H:%M:%SZ}" for n in range(count))
    return [(t, round(lat + 7e-4 * n, 6), round(8.5 + 9e-4 * n, 6)) for n, t in enumerate(times)]


def spell(template, fixes):
    return "".join(template.format(time=time, lat=lat, lon=lon) for time, lat, lon in fixes)


def kml(*parts):
    namespaces = 'xmlns="http://www.opengis.net/kml/2.2" xmlns:gx="urn:gx"'
    return f"<kml {namespaces}><Document><name>Log</name>{''.join(parts)}</Document></kml>"


def named(tag, name, *parts):
    return f"<{tag}><name>{name}</name>{''.join(parts)}</{tag}>"


def gx_track(fixes, name="Track"):
    return named(
        "Placemark", name, f"<gx:Track>{spell(WHEN, fixes)}{spell(COORD, fixes)}</gx:Track>"
    )


def points(fixes, name="{time}"):
    point = "<Point><coordinates>{lon},{lat},0</coordinates></Point>"
    return spell(named("Placemark", name, f"<TimeStamp>{WHEN}</TimeStamp>", point), fixes)


def line(fixes):
    coordinates = spell("\n {lon}, {lat},0", fixes)
    span = f"<TimeSpan><begin>{fixes[0][0]}</begin></TimeSpan>"
    shape = f"<LineString><coordinates>{coordinates}</coordinates></LineString>"
    return named("Placemark", "Driving", span, shape)


def listed(table):
    times = table["time"].dt.strftime("%Y-%m-%dT%H:%M:%SZ").fillna("")
    return list(zip(times, table["lat"], table["lon"], strict=True))


def untimed(fixes):
    return [("", lat, lon) for _, lat, lon in fixes]


DRIVE = drive()
OTHER = drive(lat=47.5)
LATER = drive(lat=47.4, hour=9)
WHEN = "<when>{time}</when>"
COORD = "<gx:coord>{lon} {lat} 412</gx:coord>"
POINT = '<trkpt lat="{lat}" lon="{lon}"><ele>4</ele><time>{time}</time></trkpt>\n'
TRACKPOINT = (
    "<Trackpoint><Time>{time}</Time><Position><LatitudeDegrees>{lat}</LatitudeDegrees>"
    "<LongitudeDegrees>{lon}</LongitudeDegrees></Position></Trackpoint>"
)


def gpx(fixes, point=POINT):
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n<gpx xmlns="http://www.topografix.com/GPX/1/1">'
        f"<trk><name>Drive</name><trkseg>\n{spell(point, fixes)}</trkseg></trk></gpx>"
    )


GPX = gpx(DRIVE)
LAPS = "".join(f"<Lap><Track>{spell(TRACKPOINT, f)}</Track></Lap>" for f in (DRIVE[:5], DRIVE[5:]))
TCX = f"<TrainingCenterDatabase><Activity>{LAPS}</Activity></TrainingCenterDatabase>"
KML = kml(gx_track(DRIVE))
ROUTE = f"<rte>{spell(POINT, OTHER).replace('trkpt', 'rtept')}</rte>"
WAYPOINTS = f"<gpx>{spell(POINT, DRIVE).replace('trkpt', 'wpt')}</gpx>"
SAME_DRIVE = {
    "heights": GPX.replace("<ele>4", "<ele>null", 3).replace("<ele>4</ele>", "<ele/>"),
    "fix": GPX.replace("</time>", "</time><fix>3D</fix>"),
    "spaces": GPX.replace("<time>", "<time>\n  ").replace("</time>", "\n</time>"),
    "cdata": GPX.replace("<time>", "<time><![CDATA[").replace("</time>", "]]></time>"),
    "prefix": GPX.replace("<", "<n:").replace("<n:/", "</n:").replace("<n:?", "<?"),
    "undeclared": GPX.replace("</time>", '</time><extensions><a:hr b:c="1"/></extensions>'),
    "name": GPX.replace("Drive", "A & B&nbsp;&c \x1b &#1;"),
    "latin": GPX.replace("Drive", "Müller").encode("latin-1"),
    "declaration": GPX.replace("UTF-8", "UTF-16"),
    "bom": GPX.encode("utf-8-sig"),
    "utf-16": GPX.encode("utf-16"),
    "prolog": "\n\n" + GPX.replace("<gpx", "<!-- <b> --><!DOCTYPE gpx SYSTEM 'a.dtd'><gpx"),
    "commas": GPX.replace("47.", "47,").replace('"8.', '"8,'),
    "padding": GPX + "\0" * 999 + "\n",
    "documents": gpx(DRIVE[:5]) + "\n\ufeff" + gpx(DRIVE[5:]),
    "comment": GPX.replace("</trkseg>", f"<!-- {spell(POINT, OTHER)} --></trkseg>"),
    "route first": GPX.replace("<trk>", f"{ROUTE}<trk>"),
    "route only": WAYPOINTS.replace("wpt", "rtept"),
    "activity": TCX,
    "course": TCX.replace("Activity", "Course"),
    "grouped": KML,
    "alternating": kml(f"<gx:Track>{spell(WHEN + COORD, DRIVE)}</gx:Track>"),
    "gap": kml(f"<gx:Track>{spell(WHEN, LATER[:1])}{spell(WHEN + COORD, DRIVE)}</gx:Track>"),
    "coord commas": KML.replace(" 47.", ",47.").replace(" 412", ",412"),
    "multitrack": kml(gx_track(DRIVE[:5]), gx_track(DRIVE[5:], "Second")),
    "points": kml(points(DRIVE)),
    "statuses": kml(*(points([fix], "AB"[n % 2]) for n, fix in enumerate(DRIVE))),
    "points and line": kml(points(DRIVE), line(DRIVE)),
    "all three": kml(line(DRIVE), named("Folder", "Points", points(DRIVE)), gx_track(DRIVE)),
    "markers": kml(points(OTHER[:3]), gx_track(DRIVE)),
    "link": kml("<NetworkLink><Link><href>other.kml</href></Link></NetworkLink>", gx_track(DRIVE)),
    "kmz": loggers.zipped({"doc.kml": KML, "icon.png": ""}),
}


@pytest.fixture
def batches(tmp_path):
    """Read contents as tables without roles, which is quicker than segmenting them."""

    def read_content(content):
        (path := tmp_path / "log").write_bytes(
            content.encode() if type(content) is str else content
        )
        return list(read_batches(InputFile(Source.from_path(path), FIX_SCHEMA, None)))

    return read_content


@pytest.mark.parametrize("guise", SAME_DRIVE)
@pytest.mark.filterwarnings("error")
def test_every_guise_gives_the_same_fixes_without_a_warning(read, guise, monkeypatch):
    monkeypatch.setattr(xml_trees, "PIECE_BYTES", 300)
    fixes = read(SAME_DRIVE[guise], "log.xml")
    assert listed(fixes) == DRIVE
    assert set(fixes["vehicle"] + fixes["trip"]) == {"log1"}


def test_fields_that_some_points_lack_stay_with_their_points(read):
    more = "<hdop>2</hdop><extensions><a><x:speed>9</x:speed><course>40</course></a></extensions>"
    text = GPX.replace(f"<time>{DRIVE[2][0]}</time>", "").replace(f'lat="{DRIVE[4][1]}"', "")
    text = text.replace(f"{DRIVE[6][0]}</time>", f"{DRIVE[6][0]}</time>{more}<fix>NONE</fix>")
    fixes = read(text)
    reasons = fixes["dropped"][fixes["dropped"] != ""]
    assert reasons.to_dict() == {2: "no time", 4: "no position", 6: "no fix"}
    assert listed(fixes)[5:] == DRIVE[5:]
    numbers = fixes[["accuracy", "speed", "heading"]].dropna(how="all")
    assert numbers.T.to_dict("list") == {6: [2, 9, 40]}


def test_a_tcx_point_without_a_position_is_dropped(read):
    first = "<Track><Trackpoint><Time>2024-05-14T05:59:55Z</Time></Trackpoint>"
    fixes = read(TCX.replace("<Track>", first, 1))
    assert fixes["dropped"][0] == "no position"
    assert listed(fixes)[1:] == DRIVE


def test_waypoints_are_fixes_only_if_they_have_times(read):
    with pytest.warns(procab.ProcabWarning, match="only waypoints"):
        assert listed(read(WAYPOINTS)) == DRIVE
    with pytest.raises(InputError, match="no track points"):
        read(WAYPOINTS.replace("time>", "cmt>"))


def test_tracks_keep_their_numbers_across_pieces_and_batches(batches, monkeypatch):
    monkeypatch.setattr(xml_trees, "PIECE_BYTES", 200)
    monkeypatch.setattr(xml, "BATCH_ROWS", 5)
    tables = batches(GPX * 3)
    assert len(tables) > 3
    assert [n for t in tables for n in t.cells[0].to_pylist()] == sorted("123" * 12)
    assert np.concatenate([t.row_numbers for t in tables]).tolist() == list(range(1, 37))


@pytest.mark.parametrize(
    ("text", "end"),
    [
        (GPX, "</trkpt>"),
        (TCX, "</Trackpoint>"),
        (KML, "</gx:coord>"),
        (kml(points(DRIVE)), "</Point>"),
    ],
    ids=["gpx", "tcx", "track", "points"],
)
def test_a_file_that_is_cut_off_anywhere_gives_its_whole_points(batches, text, end):
    for length in range(len(text) - 220, len(text)):
        (table,) = batches(text[:length] + "\0" * (length % 2 * 50))
        cells = table.cells.select(["time", "lat", "lon"]).to_pydict().values()
        fixes = [(time, float(lat), float(lon)) for time, lat, lon in zip(*cells, strict=True)]
        assert fixes == DRIVE[: text[:length].count(end)]
        assert "is cut off" in str(table.warnings[-1])


def test_a_document_that_is_cut_off_may_be_followed_by_another(read):
    with pytest.warns(procab.ProcabWarning, match="is cut off"):
        fixes = read(GPX[: GPX.index(DRIVE[6][0]) + 18] + "\0" * 40 + gpx(LATER))
    assert listed(fixes) == DRIVE[:6] + LATER


def test_the_names_of_gpx_tracks_may_be_given_as_vehicles(read, monkeypatch):
    monkeypatch.setattr(xml_trees, "PIECE_BYTES", 300)
    fixes = read(GPX + gpx(OTHER).replace("Drive", "Van"), columns={"vehicle": "name"})
    assert fixes["vehicle"].tolist() == ["Drive"] * 12 + ["Van"] * 12


@pytest.mark.parametrize("damage", ["", "\0" * 9, "</trkpt></trkpt>"])
def test_damage_within_is_located_and_the_remedy_works(read, damage, monkeypatch):
    monkeypatch.setattr(xml_trees, "PIECE_BYTES", 300)
    lines = GPX.split("\n")
    lines[13] = lines[13].replace("</trkpt>", damage)
    with pytest.raises(InputError, match=r"line 1[45]: the XML is damaged"):
        read("\n".join(lines))
    assert listed(read("\n".join(lines[:13]))) == DRIVE[:11]


def test_lines_are_trips_without_times(read):
    fixes = read(kml(points(OTHER[:1]), line(DRIVE), line(LATER)))
    assert listed(fixes) == untimed(DRIVE + LATER)
    assert fixes["trip"].tolist() == sorted("12" * 12)


def test_a_line_elsewhere_is_read_beside_a_track(read):
    assert listed(read(kml(gx_track(DRIVE), line(OTHER)))) == DRIVE + untimed(OTHER)


def test_lists_of_unequal_length_are_paired_with_a_warning(read):
    with pytest.warns(procab.ProcabWarning, match="11 times and 12 positions"):
        fixes = read(KML.replace(spell(WHEN, DRIVE[-1:]), ""))
    assert listed(fixes) == DRIVE[:-1] + untimed(DRIVE[-1:])


def test_decimal_commas_in_kml_are_not_taken_for_separators(read):
    with pytest.raises(InputError, match=r"point 1.*not a number"):
        read(KML.replace("47.", "47,").replace(">8.", ">8,"))


@pytest.mark.parametrize(
    "text",
    [
        kml(gx_track(DRIVE, "A"), gx_track(OTHER, "B &amp; C")),
        kml(named("Folder", "Monday", gx_track(DRIVE, "A"), gx_track(OTHER, "<![CDATA[B & C]]>"))),
        kml(named("Folder", "A", gx_track(DRIVE)), named("Folder", "B & C", gx_track(OTHER))),
        kml(named("Folder", "A", points(DRIVE)), named("Folder", "B & C", points(OTHER))),
        kml(*(points([a], "A") + points([b], "B & C") for a, b in zip(DRIVE, OTHER, strict=True))),
    ],
    ids=["placemarks", "day", "folders", "folders of points", "named points"],
)
def test_tracks_that_overlap_in_time_are_vehicles(read, text):
    fixes = read(text)
    assert {name: listed(log) for name, log in fixes.groupby("vehicle")} == {
        "A": DRIVE,
        "B & C": OTHER,
    }


def test_a_folder_is_read_without_its_other_xml(tmp_path):
    (tmp_path / "a.kmz").write_bytes(loggers.zipped({"icon.png": "", "files/a.kml": KML}))
    (tmp_path / "b.tcx").write_text(TCX.replace("T06", "T08"))
    (tmp_path / "places.kml").write_text(kml())
    (tmp_path / "settings.xml").write_text("<settings/>")
    with pytest.warns(procab.ProcabWarning, match=r"places\.kml.*settings\.xml"):
        assert procab.segment(tmp_path)["vehicle"].tolist() == sorted("ab" * 12)


def test_a_kmz_may_not_unpack_without_bounds(read, monkeypatch):
    monkeypatch.setattr("procab.io.files.MAX_UNPACKED_BYTES", 10**4)
    with pytest.raises(InputError, match="more than 2 GiB"):
        read(loggers.zipped({"doc.kml": KML + " " * 10**4}))


@pytest.mark.parametrize("guise", ["cdata", "activity", "all three", "statuses", "gap", "kmz"])
def test_damaged_files_give_tables_or_a_clear_error(batches, guise, monkeypatch):
    monkeypatch.setattr(xml_trees, "PIECE_BYTES", 500)
    whole = SAME_DRIVE[guise] if guise == "kmz" else SAME_DRIVE[guise].encode()
    generator = random.Random(guise)
    for _ in range(100):
        start = generator.randrange(40, len(whole))
        stop = start + generator.choice([1, 5, 80, len(whole)])
        middle = generator.choice([b"", generator.randbytes(1), whole[start:stop] * 2])
        try:
            outcome = batches(whole[:start] + middle + whole[stop:])[0].name
        except InputError as error:
            outcome = str(error)
        assert "log" in outcome
