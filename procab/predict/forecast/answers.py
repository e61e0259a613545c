"""Convert forecasts to the plain Python values that users get."""

import numpy as np
import shapely

from procab._util import Floats, LRUCache, distances, rows_by_value
from procab.context import Incidents
from procab.model import FittedModel
from procab.network import Network
from procab.predict.answers import Answer, columns_to_rows, round_probability, route_answers
from procab.predict.forecast.forecast import Forecast
from procab.predict.forecast.goals import PLACE_RADIUS_M
from procab.predict.forecast.hazards import Hazard
from procab.predict.forecast.inference import Predictors
from procab.predict.forecast.places import Place
from procab.predict.forecast.turn import TurnOption
from procab.predict.snap import is_among_forbidden_roads, snap_point

ETA_COLUMNS = ["eta_s", "eta_low_s", "eta_high_s"]
# The times after which the vehicle's position is predicted.
HORIZONS_S = (60, 120, 300)
MIN_PROBABILITY_AHEAD = 0.05
NAME_CACHE_SIZE = 16_384


def option_answers(network: Network, options: list[TurnOption]) -> list[Answer]:
    """Describe each option at the next junction, for the column `options`."""
    roads = network.roads
    return [
        {
            "turn": turn,
            "name": roads.names[roads.name_index.item(segment >> 1)] or None,
            "way": network.way_ids.item(segment),
            "probability": round_probability(probability),
        }
        for turn, segment, probability in options
    ]


def eta_answer(forecast: Forecast) -> Answer:
    """Give the `ETA_COLUMNS`, which are NaN if the vehicle is beyond the map."""
    eta = forecast.eta()
    if eta is None:
        return dict.fromkeys(ETA_COLUMNS, np.nan)
    return {
        "eta_s": round(eta.median, 1),
        "eta_low_s": round(eta.low, 1),
        "eta_high_s": round(eta.high, 1),
    }


class PlaceAnswers:
    """Describes the places where trips may end, with coordinates and street names."""

    def __init__(self, predictors: Predictors) -> None:
        network = predictors.model.network
        self._network = network
        self._goals = predictors.destinations.goals
        self._goal_lonlat = network.shapes.unproject(self._goals.points).tolist()
        self._goal_names = network.street_names(network.state_segment[self._goals.state])
        self._name_cache = LRUCache[str](NAME_CACHE_SIZE)

    def describe(self, forecast: Forecast) -> Answer:
        """Give the columns `places` and `off_map`. A known destination is the only place."""
        if forecast.destination is not None:
            return {"places": [self._known_place(forecast, forecast.destination)], "off_map": 0.0}
        places = [
            _place_answer(self._goal_lonlat[place.centre], place.probability, self._name(place))
            for place in forecast.places
        ]
        return {"places": places, "off_map": round_probability(forecast.off_map_probability)}

    def _known_place(self, forecast: Forecast, destination: Floats) -> Answer:
        """Describe the nearest point on an open road, or else where the route to it would end."""
        network = self._network
        if is_among_forbidden_roads(network, destination):
            state, offset = forecast.posterior.state, forecast.posterior.offset
        else:
            state, offset, _, _ = snap_point(network, destination, "destination")
        segment = network.state_segment[state[:1]]
        point = network.shapes.point_at(segment, offset[:1])
        lonlat = network.shapes.unproject(point)[0].tolist()
        return _place_answer(lonlat, 1.0, network.street_names(segment)[0])

    def _name(self, place: Place) -> str:
        """Name a place after its likeliest goal's street, or else the nearest named one in it."""
        name = self._goal_names[place.likeliest]
        return name or self._name_cache.get(place[:2], lambda: self._nearest_name(place))

    def _nearest_name(self, place: Place) -> str:
        names = self._goal_names
        discs = self._goals.discs
        inside = np.asarray(discs.members)[discs.indptr[place.centre] : discs.indptr[place.centre + 1]]
        distance_m = distances(self._goals.points[inside], self._goals.points[place.likeliest])
        nearest_first = inside[np.argsort(distance_m, kind="stable")]
        return next((names[goal] for goal in nearest_first if names[goal]), "")


def road_ahead_answer(forecast: Forecast) -> Answer:
    """Give `positions`, where the vehicle is expected, and `ahead`, the segments it may pass."""
    network = forecast.predictors.model.network
    segment, probability, seconds = forecast.segments_ahead(MIN_PROBABILITY_AHEAD)
    ahead = {
        "way": network.way_ids[segment].tolist(),
        "from_node": network.start_node_ids[segment].tolist(),
        "to_node": network.start_node_ids[segment ^ 1].tolist(),
        "name": [name or None for name in network.street_names(segment)],
        "probability": map(round_probability, probability),
        "in_s": seconds.round(1).tolist(),
    }
    lonlat = network.shapes.unproject(forecast.expected_positions(np.array(HORIZONS_S))).tolist()
    positions = [
        {"in_s": horizon_s, "lat": lat, "lon": lon}
        for horizon_s, (lon, lat) in zip(HORIZONS_S, lonlat, strict=True)
    ]
    return {"positions": positions, "ahead": columns_to_rows(ahead)}


def hazard_answers(
    model: FittedModel, incidents: Incidents, hazards: list[Hazard], hours: list[int]
) -> list[Answer]:
    """Describe hazards for the column `hazards`, each for a trip that began in its hour.

    A hazard's road is the incident's first segment.
    """
    network = model.network
    incident = np.array([hazard.incident for hazard in hazards], np.int64)
    segment = incidents.segment[incidents.indptr[incident]]
    ways_round: list[Answer | None] = [None] * len(hazards)
    period_of = {hour: model.periods.at_hour(hour) for hour in set(hours)}
    for period, rows in rows_by_value(period_of[hour] for hour in hours).items():
        with_detour = [row for row in rows.tolist() if hazards[row].way_round]
        answers = _way_round_answers(model, [hazards[row] for row in with_detour], period)
        for row, answer in zip(with_detour, answers, strict=True):
            ways_round[row] = answer
    columns = {
        "kind": map(str, incidents.kind[incident].tolist()),
        "way": network.way_ids[segment].tolist(),
        "name": [name or None for name in network.street_names(segment)],
        "probability": [round_probability(hazard.probability) for hazard in hazards],
        "in_s": [round(hazard.seconds, 1) for hazard in hazards],
        "way_round": ways_round,
    }
    return columns_to_rows(columns)


def _way_round_answers(model: FittedModel, hazards: list[Hazard], period: int) -> list[Answer]:
    routes = [route for each in hazards for route in (each.way_round, each.way_through) if route]
    if not routes:
        return []
    answers = route_answers(model.network, routes, model.travel_time_s(period))
    return [
        {
            **{name: detour[name] for name in ("length_m", "duration_s", "roads", "ways")},
            "repairs": detour["repairs"],
            "extra_s": round(detour["duration_s"] - direct["duration_s"], 1),
            "coordinates": shapely.get_coordinates(detour["geometry"]).tolist(),
        }
        for detour, direct in zip(answers[::2], answers[1::2], strict=True)
    ]


def _place_answer(lonlat: list[float], probability: float, name: str) -> Answer:
    lon, lat = lonlat
    return {
        "lat": lat,
        "lon": lon,
        "radius_m": PLACE_RADIUS_M,
        "probability": round_probability(probability),
        "name": name or None,
    }
