"""Predictions for a batch, as GeoDataFrames with a row for each query or trip."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from procab.arrays import Floats, Ints
from procab.matching import Matches
from procab.network import Network
from procab.predict.destination import DestinationPredictor
from procab.predict.places import RADIUS, Place, places
from procab.predict.position import locate
from procab.predict.route import RoutePredictor
from procab.predict.snap import UnanswerableError, project, snap
from procab.predict.turn import TurnPredictor
from procab.traces.queries import QUERY_NUMBERS

Answer = dict[str, Any]


def route_frame(predictor: RoutePredictor, queries: pd.DataFrame) -> gpd.GeoDataFrame:
    network = predictor.network
    from_lat, from_lon, to_lat, to_lon, heading = queries[list(QUERY_NUMBERS)].to_numpy().T
    origin, destination = project(network, from_lat, from_lon), project(network, to_lat, to_lon)

    def answer(row: int) -> Answer:
        segment, start, end, probability = predictor.predict(
            origin[row], destination[row], heading[row]
        )
        # An end at a junction may lie on a segment that is not driven at all.
        driven = end > start if (end > start).any() else slice(1)
        segment, start, end = segment[driven], start[driven], end[driven]
        share = (end - start) / network.shapes.length[segment]
        return {
            "rank": 1,
            "probability": _significant(probability),
            "length_m": round((end - start).sum(), 1),
            "duration_s": round((share * network.seconds[segment]).sum(), 1),
            "roads": _without_repeats(filter(None, network.names_of(segment))),
            "ways": _without_repeats(network.roads.way[segment >> 1].tolist()),
            "geometry": _line(network, segment, start, end),
        }

    columns = ["rank", "probability", "length_m", "duration_s", "roads", "ways"]
    frame = _frame(queries[["id"]], answer, columns)
    frame["rank"] = frame["rank"].astype("Int64")
    for name, column in queries.drop(columns=["id", *QUERY_NUMBERS]).items():
        free = str(name)
        while free in frame or (free != name and free in queries):
            free = f"query_{free}"
        frame[free] = column.array
    return frame


def destination_frame(predictor: DestinationPredictor, matches: Matches) -> gpd.GeoDataFrame:
    network, points = predictor.model.network, predictor.prior.points
    position = locate(matches, network)

    def describe(place: Place, lon: float, lat: float) -> Answer:
        names = network.names_of(network.state_segment[place.states])
        return {
            "lat": lat,
            "lon": lon,
            "radius_m": RADIUS,
            "probability": _significant(place.probability),
            "name": next(filter(None, names), None),
        }

    def answer(trip: int) -> Answer:
        belief = predictor.predict(position(trip))
        found = places(points, belief.ending)
        xy = np.vstack([predictor.estimate(belief), points[[place.centre for place in found]]])
        point, *centres = network.shapes.unproject(xy).tolist()
        return {
            "places": [describe(place, *at) for place, at in zip(found, centres, strict=True)],
            "off_map": _significant(belief.off_map),
            "geometry": shapely.Point(point),
        }

    return _frame(matches.trips.table[["id", "vehicle"]], answer, ["places", "off_map"])


def turn_frame(
    predictor: TurnPredictor, matches: Matches, to: tuple[float, float] | None
) -> gpd.GeoDataFrame:
    """A trip's destination is `to`, or else `to_lat` and `to_lon` of its last fix, or unknown."""
    network, trips = predictor.network, matches.trips
    position, last_fix = locate(matches, network), trips.bounds[1:] - 1
    lat, lon = (trips.column(name)[last_fix] for name in ("to_lat", "to_lon"))
    if to is not None:
        lat[:], lon[:] = to
    destination, known = project(network, lat, lon), ~(np.isnan(lat) & np.isnan(lon))

    def answer(trip: int) -> Answer:
        goal = snap(network, destination[trip], "destination") if known[trip] else None
        options = predictor.predict(position(trip), goal)
        segment = np.array([option.segment for option in options])
        return {
            "options": [
                {
                    "turn": option.turn,
                    "name": name or None,
                    "way": int(network.roads.way[option.segment >> 1]),
                    "probability": _significant(option.probability),
                }
                for option, name in zip(options, network.names_of(segment), strict=True)
            ],
            "geometry": _line(
                network, segment[:1], np.zeros(1), network.shapes.length[segment[:1]]
            ),
        }

    return _frame(trips.table[["id", "vehicle"]], answer, ["options"])


def with_idle(frames: Iterable[gpd.GeoDataFrame], idle: pd.DataFrame) -> Iterator[gpd.GeoDataFrame]:
    """The answers, and then a row with an error for each log that has no trip."""
    for frame in frames:
        yield frame
    if len(idle):
        error = "no trip is under way: the vehicle is parked or vacant, or its fixes are unusable"
        rows = (
            idle.assign(error=error, geometry=None)
            .reindex(columns=frame.columns)
            .astype(frame.dtypes)
        )
        yield gpd.GeoDataFrame(rows, crs=frame.crs)


def _frame(
    keys: pd.DataFrame, answer: Callable[[int], Answer], columns: list[str]
) -> gpd.GeoDataFrame:
    def answer_or_reason(row: int) -> Answer:
        try:
            return answer(row) | {"error": None}
        except UnanswerableError as reason:
            return dict.fromkeys([*columns, "geometry"]) | {"error": str(reason)}

    rows = [answer_or_reason(row) for row in range(len(keys))]
    answers = pd.DataFrame(rows, keys.index, [*columns, "error", "geometry"])
    return gpd.GeoDataFrame(keys.join(answers.astype({"error": "str"})), crs="EPSG:4326")


def _line(network: Network, segment: Ints, start: Floats, end: Floats) -> shapely.LineString:
    return network.shapes.lines(segment, start, end, np.array([0, len(segment)]))[0]


def _without_repeats(values: Iterable[Any]) -> list[Any]:
    return [value for value, _ in itertools.groupby(values)]


def _significant(probability: float) -> float:
    return float(f"{probability:.6g}")
