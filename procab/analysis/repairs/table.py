"""List a model's repairs to its map, with their evidence."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from procab._util import Floats, Ints, Ledger, indptr_from_starts
from procab.model import MIN_VEHICLES, DisclosureRule, FittedModel, allowed_repairs, repair_trips
from procab.network import Network, Repair, RepairKind, added_segments, repair_name

COLUMN_TYPES = {
    "id": "int64",
    "kind": "str",
    "name": "str",
    "ways": "object",
    "trips": "int64",
    "vehicles": "int64",
    "length_m": "float64",
    "two_way": "bool",
    "shared": "bool",
    "url": "str",
    "geometry": "object",
}
# A turn is drawn with this much of the road before it and after it.
TURN_ARM_M = 25.0
PLACE_URL = (
    "https://www.openstreetmap.org/?mlat={lat:.6f}&mlon={lon:.6f}#map=18/{lat:.6f}/{lon:.6f}"
)


def repair_frame(model: FittedModel) -> gpd.GeoDataFrame:
    """Tabulate the repairs, those with the most trips first."""
    network = model.network
    repairs = network.repairs
    if model.is_shared:
        trips, vehicles = model.training.repair_counts.T
        shared = {repair.number for repair in repairs}
    else:
        rule = DisclosureRule(model)
        trips = np.array([len(repair.trips) for repair in repairs], np.int64)
        vehicles, _ = rule.count_vehicles(*repair_trips(repairs), len(repairs))
        shared = {repair.number for repair in allowed_repairs(rule)}
    rows = [_describe(network, repair) | {"shared": repair.number in shared} for repair in repairs]
    table = pd.DataFrame(rows, columns=list(COLUMN_TYPES)).assign(trips=trips, vehicles=vehicles)
    table = table.sort_values(["trips", "vehicles", "id"], ascending=[False, False, True])
    return gpd.GeoDataFrame(table.astype(COLUMN_TYPES).reset_index(drop=True), crs="EPSG:4326")


def note_repairs(repairs: pd.DataFrame, ledger: Ledger, *, is_shared: bool) -> None:
    """Say that there are no repairs, or what the shared file has of them."""
    withheld = (~repairs["shared"]).sum()
    if repairs.empty:
        ledger.note("The model has no repairs: it keeps to the map as drawn.")
    elif is_shared:
        ledger.note("The counts of trips and vehicles are rounded to powers of two.")
    elif withheld:
        ledger.note(
            f"The shared file lacks {withheld:,} of the {len(repairs):,} repairs, which do not "
            f"have {MIN_VEHICLES} named vehicles with none dominant. Guard this list like the logs."
        )


def repair_place(network: Network, repair: Repair) -> Floats:
    """Find a turn's junction, or the middle of any other repair, on the map's plane."""
    source, segments, start, end = _pieces(network, repair)
    reached_m = np.cumsum(end - start)
    place_m = reached_m[:1] if repair.kind == RepairKind.TURN_ALLOWED else reached_m[-1:] / 2
    piece = np.searchsorted(reached_m, place_m)
    offset = end[piece] - (reached_m[piece] - place_m)
    point: Floats = source.shapes.point_at(segments[piece], offset)[0]
    return point


def _pieces(network: Network, repair: Repair) -> tuple[Network, Ints, Floats, Floats]:
    """Return the network that a repair is drawn on, and its segments with their offsets."""
    source = network if repair.road else network.drawn
    segments = added_segments(network, repair) if repair.road else np.array(repair.segments)
    start = np.zeros(len(segments))
    end = source.shapes.length[segments]
    if repair.kind == RepairKind.TURN_ALLOWED:
        start[0] = max(end[0] - TURN_ARM_M, 0)
        end[1] = min(end[1], TURN_ARM_M)
    return source, segments, start, end


def _describe(network: Network, repair: Repair) -> dict[str, Any]:
    """Give the columns that follow from the map. The line runs in the direction that is opened."""
    source, segments, start, end = _pieces(network, repair)
    shapes = source.shapes
    is_turn = repair.kind == RepairKind.TURN_ALLOWED
    # A shared model may lack a segment in the middle of a way.
    starts_line = np.append(True, ~source.are_consecutive(segments[:-1], segments[1:]))
    lines = shapely.get_parts(shapes.lines(segments, start, end, indptr_from_starts(starts_line)))
    lon, lat = shapes.unproject(repair_place(network, repair)[None])[0]
    return {
        "id": repair.number,
        "kind": repair.kind.value,
        "name": repair_name(network, repair),
        "ways": list(dict.fromkeys(source.way_ids[segments].tolist())),
        "length_m": 0.0 if is_turn else round((end - start).sum(), 1),
        "two_way": bool(repair.road and repair.road.is_two_way),
        "url": PLACE_URL.format(lat=lat, lon=lon),
        "geometry": lines[0] if len(lines) == 1 else shapely.MultiLineString(list(lines)),
    }
