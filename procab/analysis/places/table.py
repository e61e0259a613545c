"""Tabulate the places where the training trips ended, the most visited first."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from procab._util import (
    ArgumentError,
    Bools,
    Ints,
    Ledger,
    check_range,
    distances,
    option,
    short_list,
)
from procab.analysis.places.clusters import cluster_points
from procab.analysis.places.times import visit_times
from procab.model import MIN_VEHICLES, DisclosureRule, FittedModel, canonical_id

RADIUS_RANGE_M = (10, 10_000)
COLUMN_TYPES = {
    "id": "int64",
    "name": "str",
    "visits": "int64",
    "share": "float64",
    "vehicles": "Int64",
    "days": "Int64",
    "usual_from": "str",
    "usual_to": "str",
    "period": "str",
    "lat": "float64",
    "lon": "float64",
    "radius_m": "float64",
    "by_period": "object",
    "by_day": "object",
    "by_hour": "object",
}


def place_table(
    model: FittedModel, vehicle: object, radius_m: float, min_visits: int, ledger: Ledger
) -> gpd.GeoDataFrame:
    """Cluster the destinations of the fleet or of one vehicle, and describe the usual ones."""
    check_range("radius", radius_m, *RADIUS_RANGE_M)
    check_range("min_visits", min_visits, 1)
    model.network.require_coordinates("places cannot be listed")
    trip_ends = model.trip_ends
    is_chosen = np.ones(len(trip_ends.left_map), bool)
    if vehicle is not None:
        is_chosen = _ends_of_vehicle(model, str(vehicle))
    ends = np.flatnonzero(is_chosen & ~trip_ends.left_map)
    trip_count = is_chosen.sum() + trip_ends.withheld

    table = pd.DataFrame()
    if len(ends):
        table = _describe_places(model, ends, radius_m, min_visits)
    table = table.reindex(columns=list(COLUMN_TYPES))
    table = table.sort_values("visits", ascending=False, kind="stable", ignore_index=True)
    table = table.assign(id=table.index + 1, share=(table["visits"] / trip_count).round(4))
    table = table.astype(COLUMN_TYPES)
    ledger.note(
        f"Places with {min_visits:,} or more visits: {len(table):,}. They hold "
        f"{table['visits'].sum():,} of {trip_count:,} destinations."
    )
    model.training.note_sample(ledger)
    if model.is_shared:
        ledger.note(f"Only places and periods that {MIN_VEHICLES} vehicles share are listed.")
    elif not len(trip_ends.arrival_time):
        ledger.note("The model is from an earlier release, without times of arrival. Fit it again.")
    geometry = shapely.points(table["lon"].to_numpy(), table["lat"].to_numpy())
    return gpd.GeoDataFrame(table, geometry=gpd.GeoSeries(geometry), crs="EPSG:4326")


def _ends_of_vehicle(model: FittedModel, vehicle: str) -> Bools:
    """Mark the trip ends of a vehicle. Its id may be spelt otherwise, if that leaves no doubt."""
    training = model.training
    if not len(model.trip_ends.trip):
        remedy = "Put its private file beside it." if model.is_shared else "Fit it again."
        raise ArgumentError(f"The model knows no vehicle, as {option('vehicle')} needs. {remedy}")
    alike = [known for known in training.vehicles if canonical_id(known) == canonical_id(vehicle)]
    if vehicle not in alike and len(alike) != 1:
        known = short_list(map(repr, alike or sorted(training.vehicles)))
        raise ArgumentError(f"No training trip had the vehicle {vehicle!r}. The model has {known}.")
    number = training.vehicle_number[vehicle if vehicle in alike else alike[0]]
    is_own: Bools = training.vehicle[model.trip_ends.trip] == number
    return is_own


def _describe_places(
    model: FittedModel, ends: Ints, radius_m: float, min_visits: int
) -> pd.DataFrame:
    network = model.network
    segment = network.state_segment[model.trip_ends.last_state[ends]]
    points = network.shapes.point_at(segment, model.trip_ends.last_offset[ends])
    place = cluster_points(points, radius_m)
    is_usual = np.bincount(place)[place] >= min_visits
    if not is_usual.any():
        return pd.DataFrame()
    ends = ends[is_usual]
    points = points[is_usual]
    _, place = np.unique(place[is_usual], return_inverse=True)

    centres = pd.DataFrame(points).groupby(place).median().to_numpy()
    lon, lat = network.shapes.unproject(centres).T
    table = pd.DataFrame({"visits": np.bincount(place), "lat": lat, "lon": lon})
    from_centre_m = pd.Series(distances(points, centres[place]))
    table["radius_m"] = from_centre_m.groupby(place).max().round()
    streets = pd.DataFrame({"place": place, "name": network.street_names(segment[is_usual])})
    commonest_first = streets[streets["name"] != ""].value_counts().reset_index()
    table["name"] = commonest_first.groupby("place")["name"].first()
    if len(model.trip_ends.trip):
        trips = model.trip_ends.trip[ends]
        table["vehicles"], _ = DisclosureRule(model).count_vehicles(place, trips, len(table))
    return table.join(visit_times(model, ends, place))
