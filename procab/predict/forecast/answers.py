"""Convert forecasts to the plain Python values that users get, for a block of trips at a time."""

import itertools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import shapely

from procab._util import Floats, Ints, LRUCache, distances, indptr_from_sizes
from procab.context import Incidents
from procab.io import Lines
from procab.model import ANY_PERIOD, FittedModel
from procab.network import Network
from procab.predict._answers import sum_pieces
from procab.predict.answers import Answer, columns_to_rows, round_probabilities, route_columns
from procab.predict.forecast.forecast import Forecast, ForecastBlock
from procab.predict.forecast.goals import PLACE_RADIUS_M
from procab.predict.forecast.hazards import Hazards
from procab.predict.forecast.inference import Predictors
from procab.predict.forecast.known import KnownInference
from procab.predict.forecast.turn import OPTION_LABELS, TurnOptions
from procab.predict.snap import snap_points

ETA_COLUMNS = ["eta_s", "eta_low_s", "eta_high_s"]
# The times after which the vehicle's position is predicted.
HORIZONS_S = (60, 120, 300)
MIN_PROBABILITY_AHEAD = 0.05
NAME_CACHE_SIZE = 16_384

Item = TypeVar("Item")
# Gives the value of `coordinates` for each of some lines.
SpellLines = Callable[[Lines], list[Any]]


def option_answers(network: Network, options: TurnOptions) -> list[list[Answer]]:
    """Describe each trip's options at its next junction, for the column `options`."""
    answers = [
        {"turn": turn, "name": name or None, "way": way, "probability": probability}
        for turn, name, way, probability in zip(
            OPTION_LABELS[options.kind].tolist(),
            network.street_names(options.segment),
            network.way_ids[options.segment].tolist(),
            round_probabilities(options.probability).tolist(),
            strict=True,
        )
    ]
    return _split(answers, options.indptr)


def eta_columns(etas: Floats) -> dict[str, list[float | None]]:
    """Give the `ETA_COLUMNS` from rows of low, median and high seconds. NaN becomes None."""
    low, median, high = np.where(np.isnan(etas), np.array(None), etas.round(1)).T.tolist()
    return dict(zip(ETA_COLUMNS, (median, low, high), strict=True))


class PlaceAnswers:
    """Describes the places where trips may end, with coordinates and street names."""

    def __init__(self, predictors: Predictors) -> None:
        network = predictors.model.network
        self._network = network
        self._goals = predictors.destinations.goals
        self._goal_lonlat = network.shapes.unproject(self._goals.points)
        self._goal_names = network.street_names(network.state_segment[self._goals.state])
        self._name_cache = LRUCache[str](NAME_CACHE_SIZE)

    def describe(self, block: ForecastBlock) -> tuple[list[list[Answer]], list[float]]:
        """Give each trip's `places` and its `off_map`. A known destination is the only place."""
        inference = block.inference
        if isinstance(inference, KnownInference):
            return self._known_places(inference), [0.0] * len(block.trips)
        indptr, centre, likeliest, probability = inference.places
        # A place is named after its likeliest goal's street, or else the nearest named one in it.
        names = [self._goal_names[goal] for goal in likeliest.tolist()]
        unnamed = [row for row, name in enumerate(names) if not name]
        keys = list(zip(centre[unnamed].tolist(), likeliest[unnamed].tolist(), strict=True))
        nearest = self._name_cache.get_many(
            keys, lambda missing: [self._nearest_name(*keys[index]) for index in missing]
        )
        for row, name in zip(unnamed, nearest, strict=True):
            names[row] = name
        places = _place_answers(self._goal_lonlat[centre], probability, names)
        return _split(places, indptr), round_probabilities(inference.off_map_probabilities).tolist()

    def _known_places(self, inference: KnownInference) -> list[list[Answer]]:
        """Describe the nearest point on an open road, or else where the route to it would end."""
        network = self._network
        near, near_indptr = snap_points(network, inference.destinations)
        known = inference.known
        is_near = np.diff(near_indptr) > 0
        has_place = is_near | (np.diff(known.indptr) > 0)
        rows = np.where(is_near, near_indptr[:-1], len(near.state) + known.indptr[:-1])[has_place]
        segment = network.state_segment[np.append(near.state, known.state)[rows]]
        points = network.shapes.point_at(segment, np.append(near.offset, known.offset)[rows])
        lonlat = network.shapes.unproject(points)
        places = _place_answers(lonlat, np.ones(len(rows)), network.street_names(segment))
        return _split(places, indptr_from_sizes(has_place))

    def _nearest_name(self, centre: int, likeliest: int) -> str:
        names = self._goal_names
        discs = self._goals.discs
        inside = np.asarray(discs.members)[discs.indptr[centre] : discs.indptr[centre + 1]]
        distance_m = distances(self._goals.points[inside], self._goals.points[likeliest])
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
        "probability": round_probabilities(probability).tolist(),
        "in_s": seconds.round(1).tolist(),
    }
    lonlat = network.shapes.unproject(forecast.expected_positions(np.array(HORIZONS_S))).tolist()
    positions = [
        {"in_s": horizon_s, "lat": lat, "lon": lon}
        for horizon_s, (lon, lat) in zip(HORIZONS_S, lonlat, strict=True)
    ]
    return {"positions": positions, "ahead": columns_to_rows(ahead)}


def coordinate_lists(lines: Lines) -> list[list[list[float]]]:
    """List the longitude and latitude of each point of each line."""
    return _split(lines.points.tolist(), lines.indptr)


def hazard_answers(
    model: FittedModel, incidents: Incidents, hazards: Hazards, hours: Ints, spell: SpellLines
) -> list[list[Answer]]:
    """Give the column `hazards` of trips that began in these hours.

    A hazard's road is the incident's first segment.
    """
    network = model.network
    segment = incidents.segment[incidents.indptr[hazards.incident]]
    ways_round: list[Answer | None] = [None] * len(segment)
    rows = hazards.ways_round.row
    if len(rows):
        answers = _way_round_answers(model, hazards, hours[hazards.trip[rows]], spell)
        for row, answer in zip(rows.tolist(), answers, strict=True):
            ways_round[row] = answer
    columns = {
        "kind": map(str, incidents.kind[hazards.incident].tolist()),
        "way": network.way_ids[segment].tolist(),
        "name": [name or None for name in network.street_names(segment)],
        "probability": round_probabilities(hazards.probability).tolist(),
        "in_s": hazards.seconds.round(1).tolist(),
        "way_round": ways_round,
    }
    return _split(columns_to_rows(columns), hazards.trip.searchsorted(np.arange(len(hours) + 1)))


def _way_round_answers(
    model: FittedModel, hazards: Hazards, hours: Ints, spell: SpellLines
) -> list[Answer]:
    network = model.network
    travel_times = model.travel_times if model.travel_times.size else network.free_flow_s[None]
    period = np.append(model.periods.period_of_hour, ANY_PERIOD)[hours] % len(travel_times)
    columns = route_columns(network, hazards.ways_round, travel_times, period)
    through = hazards.ways_through
    _, through_s = sum_pieces(
        through.indptr,
        through.segment,
        through.end - through.start,
        network.shapes.length,
        travel_times,
        period,
    )
    lines = columns["geometry"]
    if lines.may_cross_antimeridian:
        cut = lines.to_shapely()
        lines = Lines(
            shapely.get_coordinates(cut), indptr_from_sizes(shapely.get_num_coordinates(cut))
        )
    return columns_to_rows(
        {
            **{name: columns[name].tolist() for name in ("length_m", "duration_s")},
            **{name: columns[name] for name in ("roads", "ways", "repairs")},
            "extra_s": (columns["duration_s"] - through_s.round(1)).round(1).tolist(),
            "coordinates": spell(lines),
        }
    )


def _place_answers(lonlat: Floats, probability: Floats, names: list[str]) -> list[Answer]:
    return [
        {
            "lat": lat,
            "lon": lon,
            "radius_m": PLACE_RADIUS_M,
            "probability": share,
            "name": name or None,
        }
        for lon, lat, share, name in zip(
            *lonlat.T.tolist(), round_probabilities(probability).tolist(), names, strict=True
        )
    ]


def _split(items: list[Item], indptr: Ints) -> list[list[Item]]:
    return [items[start:stop] for start, stop in itertools.pairwise(indptr.tolist())]
