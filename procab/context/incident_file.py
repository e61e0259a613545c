"""Read incidents from a table."""

import os
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from procab._util import (
    AssumptionWarning,
    DroppedDataWarning,
    Ints,
    Ledger,
    PathLike,
    short_list,
)
from procab.context.closures import build_incidents
from procab.context.duplicates import with_duplicates
from procab.context.incidents import IncidentKind, Incidents
from procab.context.locations import NotOnMapError, SegmentLocator, read_map_ids
from procab.context.time_spans import read_time_spans
from procab.io import (
    EASTING_NAMES,
    LATITUDE_NAMES,
    LONGITUDE_NAMES,
    NORTHING_NAMES,
    WAY_NAMES,
    GeometryKind,
    Schema,
    Table,
    has_word,
    load_table,
    normalise_name,
    read_positions,
)
from procab.network import Network
from procab.traces import Reading

INCIDENT_SCHEMA = Schema(
    {
        "kind": "kind type incident incidenttype category",
        "start": "start starttime startdate begin from validfrom since",
        "end": "end endtime enddate until to validto",
        "date": "date day",
        "way": WAY_NAMES,
        "from_node": "fromnode fromnodeid anode",
        "to_node": "tonode tonodeid bnode",
        "lat": f"{LATITUDE_NAMES} {NORTHING_NAMES}",
        "lon": f"{LONGITUDE_NAMES} {EASTING_NAMES}",
        "heading": "heading bearing",
    },
    required=("kind",),
    accepts_columns_option=False,
    geometry_kind=GeometryKind.POINT,
)
KIND_SYNONYMS = {
    IncidentKind.ACCIDENT: "accident crash collision",
    IncidentKind.CONGESTION: "congestion jam trafficjam",
    IncidentKind.CONSTRUCTION: "construction roadworks roadwork works",
    IncidentKind.LANE_CLOSURE: "laneclosure laneclosed",
    IncidentKind.ROAD_CLOSURE: "roadclosure roadclosed closure closed",
}

IncidentTables = PathLike | pd.DataFrame | Iterable[PathLike | pd.DataFrame] | None


class _Location(NamedTuple):
    """Where an incident is: on a way, between two of its nodes, or else at a projected point.

    An id that is not given is empty, and a number that is not given is NaN.
    """

    way: str
    from_node: str
    to_node: str
    x: float
    y: float
    heading: float

    def find_segments(self, locator: SegmentLocator) -> Ints:
        if not self.way:
            return locator.find_point(np.array([self.x, self.y]), self.heading)
        if self.from_node:
            return locator.find_section(self.way, self.from_node, self.to_node)
        return locator.find_way(self.way)


def read_incidents(
    sources: IncidentTables, network: Network, reading: Reading, zone: str, ledger: Ledger
) -> Incidents:
    """Read any number of incident tables. Local times are in `zone`, unless `reading` has one."""
    if isinstance(sources, str | os.PathLike | pd.DataFrame):
        sources = [sources]
    parts = [_read_table(source, network, reading, zone, ledger) for source in sources or ()]
    return with_duplicates(Incidents.join(parts), network)


def _read_table(
    source: PathLike | pd.DataFrame, network: Network, reading: Reading, zone: str, ledger: Ledger
) -> Incidents:
    """Read one table. A feed may cover more than the map, so incidents off it are left out."""
    table = load_table(source, INCIDENT_SCHEMA)
    table.issue_warnings(ledger)
    kind = _read_kinds(table)
    start, end = read_time_spans(table, reading, zone, ledger)
    locations = _read_locations(table, network, reading.crs)
    _report_unused(table, locations, ledger)
    locator = SegmentLocator(network)
    segments_by_row = {}
    off_map = []
    for row, location in enumerate(map(_Location._make, locations.itertuples(index=False))):
        try:
            segments_by_row[row] = location.find_segments(locator)
        except NotOnMapError as reason:
            subject = f"way {location.way}" if location.way else "the position"
            off_map.append(f"{table.unit} {table.rows.index[row]}, where {subject} {reason}")
    if off_map:
        ledger.warn(
            f"Of the incidents in {table.name}, {len(off_map):,} are off the map; "
            f"see {off_map[0]}.",
            DroppedDataWarning,
        )
    rows = list(segments_by_row)
    segments = list(segments_by_row.values())
    # An incident that names a way covers it, even if its row also has a position.
    points = locations[["x", "y"]].mask(locations["way"] != "").to_numpy()
    return build_incidents(locator, kind[rows], start[rows], end[rows], segments, points[rows])


def _report_unused(table: Table, locations: pd.DataFrame, ledger: Ledger) -> None:
    """Name the columns that are not read, and warn where incidents may cover too much."""
    unused = list(table.other_columns.columns)
    if unused:
        ledger.note(f"Columns of {table.name} that are not used: {short_list(map(repr, unused))}.")
    has_way = locations["way"] != ""
    has_nodes = locations["from_node"] != ""
    is_whole_way = has_way & ~has_nodes
    is_both_ways = is_whole_way | (~has_way & locations["heading"].isna())
    directions = [name for name in unused if has_word(name, "direction dir node")]
    if directions and is_both_ways.any():
        ledger.warn(
            f"Column {directions[0]!r} of {table.name} is not used, so incidents cover both "
            "directions. For one, give from_node and to_node with a way, or heading with a point.",
            AssumptionWarning,
        )
    for role, is_unused, problem in (
        ("heading", is_whole_way, "is not used with a way. Give from_node and to_node."),
        ("from_node", ~has_way, "is not used without a way. Give the way too."),
    ):
        if (where := is_unused & table.has_value(role)).any():
            ledger.warn(table.cell_message(role, where, problem), AssumptionWarning)


def _read_kinds(table: Table) -> NDArray[np.str_]:
    kinds = {word: kind.value for kind, words in KIND_SYNONYMS.items() for word in words.split()}
    words = table.text("kind").map(normalise_name)
    kind = words.map(lambda word: kinds.get(word) or kinds.get(word.removesuffix("s")))
    table.refuse_cells("kind", kind.isna(), f"is none of {', '.join(IncidentKind)}.")
    return kind.to_numpy(str)


def _read_locations(table: Table, network: Network, crs: str | None) -> pd.DataFrame:
    """Read and check each row's location. The columns are the fields of `_Location`, in order."""
    ids = pd.DataFrame(
        {role: read_map_ids(table, role, network) for role in ("way", "from_node", "to_node")}
    )
    lat = lon = np.full(len(ids), np.nan)
    if "lat" in table.roles and "lon" in table.roles:
        lat, lon = read_positions(table, crs)
    has_way = ids["way"] != ""
    has_position = (np.abs(lat) <= 90) & (np.abs(lon) <= 180)
    table.refuse_cells("kind", ~has_way & ~has_position, "needs a way, or a lat and a lon.")
    has_one_node = (ids["from_node"] == "") != (ids["to_node"] == "")
    table.refuse_cells("kind", has_one_node, "needs both from_node and to_node.")
    heading = table.numbers("heading")
    is_unreadable = ~has_way & table.has_value("heading") & np.isnan(heading)
    table.refuse_cells("heading", is_unreadable, "is not in degrees from north.")
    x, y = network.shapes.project(lat, lon).T
    return ids.assign(x=x, y=y, heading=heading)
