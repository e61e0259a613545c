"""Convert forecasts to the plain Python values that users get."""

import numpy as np
import shapely

from procab._util import Floats, distances
from procab.context import Incidents
from procab.network import Network
from procab.predict.answers import Answer, columns_to_rows, round_probability, route_answers
from procab.predict.forecast.forecast import Forecast, Predictors
from procab.predict.forecast.goals import PLACE_RADIUS_M
from procab.predict.forecast.hazards import Hazard
from procab.predict.forecast.places import Place
from procab.predict.forecast.turn import TurnOption
from procab.predict.snap import is_among_forbidden_roads, snap_point

ETA_COLUMNS = ["eta_s", "eta_low_s", "eta_high_s"]
# The times after which the vehicle's position is predicted.
HORIZONS_S = (60, 120, 300)
MIN_PROBABILITY_AHEAD = 0.05


def option_answers(network: Network, options: list[TurnOption]) -> list[Answer]:
    """Describe each option at the next junction, for the column `options`."""
    roads = network.roads
    return [
        {
            "turn": turn,
            "name": roads.names[roads.name_index[segment >> 1]] or None,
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

    def describe(self, forecast: Forecast) -> Answer:
        """Give the columns `places` and `off_map`. A known destination is the only place."""
        if forecast.destination is not None:
            return {"places": [self._known_place(forecast, forecast.destination)], "off_map": 0.0}
        places = [
            _place_answer(self._goal_lonlat[place.centre], place.probability, self._name(place))
            for place in forecast.places
        ]
        off_map = forecast.predictors.destinations.off_map_probability(forecast.goal_probabilities)
        return {"places": places, "off_map": round_probability(off_map)}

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
        names = self._goal_names
        if names[place.likeliest]:
            return names[place.likeliest]
        indptr, members = self._goals.discs
        inside = members[indptr[place.centre] : indptr[place.centre + 1]]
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


def hazard_answer(
    network: Network, incidents: Incidents, hazard: Hazard, travel_time_s: Floats
) -> Answer:
    """Describe one hazard, for the column `hazards`. Its road is the incident's first segment."""
    segment = incidents.segment[incidents.indptr[[hazard.incident]]]
    way_round = None
    if hazard.way_round and hazard.way_through:
        routes = [hazard.way_round, hazard.way_through]
        detour, direct = route_answers(network, routes, travel_time_s)
        way_round = {
            **{name: detour[name] for name in ("length_m", "duration_s", "roads", "ways")},
            "repairs": detour["repairs"],
            "extra_s": round(detour["duration_s"] - direct["duration_s"], 1),
            "coordinates": shapely.get_coordinates(detour["geometry"]).tolist(),
        }
    return {
        "kind": str(incidents.kind[hazard.incident]),
        "way": network.way_ids.item(segment[0]),
        "name": network.street_names(segment)[0] or None,
        "probability": round_probability(hazard.probability),
        "in_s": round(hazard.seconds, 1),
        "way_round": way_round,
    }


def _place_answer(lonlat: list[float], probability: float, name: str) -> Answer:
    lon, lat = lonlat
    return {
        "lat": lat,
        "lon": lon,
        "radius_m": PLACE_RADIUS_M,
        "probability": round_probability(probability),
        "name": name or None,
    }
