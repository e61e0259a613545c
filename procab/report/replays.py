"""Held-out trips for the page's viewer, with the destination posterior as each trip unfolds."""

from collections.abc import Sequence
from typing import Any

import geopandas as gpd
import numpy as np
import shapely

from procab._util import Floats, Ints, Ledger, rows_by_value
from procab.context import TripContext
from procab.io.writers import printable
from procab.matching import Matcher, Matches
from procab.model import SQUARE_M
from procab.predict.forecast import Forecast, Forecaster, TripLocator, TripsUnderWay
from procab.report.coordinates import flat_integers, flat_lines, square_centres
from procab.traces import Trips

# A replay has a frame for each of some partial trips. These limits keep the page small.
MAX_FRAMES = 40
MAX_FIXES_DRAWN = 600
MAX_SQUARES_PER_FRAME = 80
MAX_PLACES_PER_FRAME = 3
ROUTE_TOLERANCE_M = 4.0
UNNAMED_PLACE = "Unnamed road"
# The words for places of one name, in their order along the x axis or the y axis.
COMPASS_WORDS = (("west", "middle", "east"), ("south", "middle", "north"))


def build_replays(
    forecaster: Forecaster,
    matcher: Matcher,
    parts: Sequence[Trips | Matches],
    predictions: gpd.GeoDataFrame,
    count: int,
    ledger: Ledger,
) -> list[dict[str, Any]]:
    """Build replays of `count` trips, evenly spaced among those that have a predicted route.

    `parts` holds the held-out trips, and `predictions` is the table of their evaluation.
    """
    network = matcher.network
    with_route = predictions[predictions.geometry.notna()]
    chosen = with_route.iloc[_evenly_spaced(len(with_route), count)]
    chosen = chosen.drop_duplicates("id").set_index("id")
    # As in the evaluation, the route driven is matched without the model.
    reference_matcher = Matcher(network)
    replays: list[dict[str, Any]] = []
    for part in parts:
        trip_ids = (part.trips if isinstance(part, Matches) else part).table["id"]
        for row in np.flatnonzero(trip_ids.isin(chosen.index)):
            trip_id = trip_ids.iloc[row]
            single = part.take(np.array([row]))
            matched = single if isinstance(single, Matches) else reference_matcher.match(single)
            trip = matched.trips
            fix_xy = network.shapes.project(trip.column("lat"), trip.column("lon"))
            drawn_fixes = _evenly_spaced(len(fix_xy), MAX_FIXES_DRAWN)
            replays.append(
                {
                    "name": printable(trip_id),
                    "km": round(matched.length()[0] / 1000, 1),
                    "share": round(chosen["routes_procab_distance_matched"][trip_id], 2),
                    "fixes": flat_integers(fix_xy[drawn_fixes]),
                    "matched": flat_lines(network, matched.geometry(network)[0]),
                    "predicted": flat_lines(network, chosen.geometry[trip_id]),
                    "frames": _build_frames(forecaster, matcher, trip, fix_xy, drawn_fixes),
                }
            )
            ledger.progress("Replaying trips", len(replays), len(chosen))
    return replays


def _build_frames(
    forecaster: Forecaster, matcher: Matcher, trip: Trips, fix_xy: Floats, drawn_fixes: Ints
) -> list[dict[str, Any]]:
    """Cut one trip at evenly spaced fixes, and forecast its destination from each partial trip."""
    last_fixes = _evenly_spaced(len(fix_xy), MAX_FRAMES)
    shares_seen = ((last_fixes + 1) / len(fix_xy)).round(2).tolist()
    frames = [
        {"at": flat_integers(fix_xy[fix]), "seen": int((drawn_fixes <= fix).sum()), "share": share}
        for fix, share in zip(last_fixes, shares_seen, strict=True)
    ]
    # Each partial trip is matched on its own, so it knows nothing of what follows.
    prefixes = trip.take(np.zeros_like(last_fixes)).prefixes(last_fixes + 1)
    trip_context = TripContext.from_trips(prefixes)
    positions, _ = TripLocator(matcher.match(prefixes), forecaster.model, trip_context).positions()
    under_way = TripsUnderWay(forecaster, prefixes, trip_context)
    for block in under_way.blocks(positions, ignore_destination=True):
        answers = zip(
            block.trips, block.forecasts(), *forecaster.places.describe(block), strict=True
        )
        for row, forecast, places, off_map in answers:
            frames[row] |= _describe_posterior(forecast)
            frames[row]["places"] = _describe_places(forecast, [place["name"] for place in places])
            frames[row]["offMap"] = round(off_map, 2)
    return frames


def _describe_posterior(forecast: Forecast) -> dict[str, Any]:
    """Summarise the posterior over destinations for one frame.

    `squares` lists x, y and the probability in thousandths, for each of the likeliest squares.
    """
    predictor = forecast.predictors.destinations
    on_map = predictor.goals.on_map
    goal_squares = predictor.goals.points[on_map] // SQUARE_M
    # Complex numbers are quicker to sort than rows.
    _, first_goal, square_ids = np.unique(
        goal_squares @ [1, 1j], return_index=True, return_inverse=True
    )
    thousandths = 1000 * np.bincount(square_ids, forecast.goal_probabilities[on_map])
    square_count = min(MAX_SQUARES_PER_FRAME, (thousandths >= 1).sum())
    likeliest = np.argsort(-thousandths, kind="stable")[:square_count]
    centres = square_centres(goal_squares[first_goal[likeliest]])
    return {
        "squares": flat_integers(np.column_stack([centres, thousandths[likeliest]])),
        "estimate": flat_integers(predictor.estimates(forecast.goal_probabilities[None])[0]),
    }


def _describe_places(forecast: Forecast, names: list[str | None]) -> list[list[Any]]:
    """Give each of the likeliest places its name, its probability, its square and the way there."""
    places = forecast.places[:MAX_PLACES_PER_FRAME]
    points = forecast.predictors.destinations.goals.points[[place.centre for place in places]]
    labels = distinct_names(
        [printable(name or UNNAMED_PLACE) for name in names[: len(places)]], points
    )
    return [
        [
            label,
            round(place.probability, 2),
            flat_integers(at),
            _route_to(forecast, place.likeliest),
        ]
        for label, place, at in zip(labels, places, square_centres(points // SQUARE_M), strict=True)
    ]


def distinct_names(names: list[str], points: Floats) -> list[str]:
    """Tell apart up to three places on one street by the compass, as "High Street (west)"."""
    distinct = list(names)
    for name, rows in rows_by_value(names).items():
        if len(rows) > 1:
            axis = np.ptp(points[rows], axis=0).argmax()
            words = COMPASS_WORDS[axis] if len(rows) > 2 else COMPASS_WORDS[axis][::2]
            for row, word in zip(rows[points[rows, axis].argsort()], words, strict=True):
                distinct[row] = f"{name} ({word})"
    return distinct


def _route_to(forecast: Forecast, goal: int) -> list[list[int]]:
    """Draw the most probable route from the vehicle to a goal's road; nothing if there is none."""
    route = None if forecast.position.off_map else forecast.route_to(goal)
    if route is None:
        return []
    network = forecast.predictors.model.network
    # The goal itself is where training trips ended, which could be someone's door.
    route.end[-1] = max(network.shapes.length[route.segment[-1]] / 2, route.start[-1])
    indptr = np.array([0, len(route.segment)])
    (line,) = network.shapes.lines(route.segment, route.start, route.end, indptr)
    parts = (np.reshape(part, (-1, 2)) for part in flat_lines(network, line))
    simplified = (shapely.LineString(part).simplify(ROUTE_TOLERANCE_M) for part in parts)
    return [flat_integers(shapely.get_coordinates(part)) for part in simplified]


def _evenly_spaced(size: int, max_count: int) -> Ints:
    """Choose at most `max_count` evenly spaced indices, from 0 to `size - 1`."""
    return np.linspace(0, size - 1, min(size, max_count)).round().astype(np.int64)
