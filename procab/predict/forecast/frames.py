"""Forecast a batch of matched partial trips, as results with a row for each."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from operator import or_
from typing import Any, cast

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from procab.context import TripContext
from procab.io import Batch, Results, as_frame
from procab.matching import Matches
from procab.model import FittedModel, without_interval
from procab.predict.answers import ROUTE_COLUMNS, Answer, columns_to_rows, route_answers
from procab.predict.errors import UnanswerableError
from procab.predict.forecast.answers import (
    ETA_COLUMNS,
    eta_columns,
    option_answers,
    road_ahead_answer,
)
from procab.predict.forecast.destination import PointEstimate
from procab.predict.forecast.forecast import Forecast, ForecastBlock
from procab.predict.forecast.position import TripLocator
from procab.predict.forecast.turn import why_no_options
from procab.predict.forecast.under_way import Forecaster, KnownDestination, TripsUnderWay
from procab.predict.frames import failed_answer, tabulate_answers
from procab.traces import DropReason, IdleLog

IDLE_ERRORS: dict[str, str] = {
    DropReason.PARKED: "no trip is under way: the vehicle is parked",
    DropReason.VACANT: "no trip is under way: the vehicle is vacant",
}


def destination_results(
    forecaster: Forecaster, matches: Matches, estimate: PointEstimate
) -> Results:
    """Predict where and when each trip ends. The geometry is the point `estimate`."""
    describe = partial(_destination_answers, estimate=estimate)
    columns = ["places", "off_map", *ETA_COLUMNS]
    return _forecast_results(forecaster, matches, describe, columns, ignore_destination=True)


def turn_results(forecaster: Forecaster, matches: Matches, to: KnownDestination | None) -> Results:
    """Predict each trip's next turn. The geometry is the likeliest next segment."""
    return _forecast_results(forecaster, matches, _turn_answers, ["options"], to)


def continuation_results(
    forecaster: Forecaster, matches: Matches, to: KnownDestination | None
) -> Results:
    """Predict the rest of each trip. The geometry is its most probable route."""
    columns = [*ROUTE_COLUMNS, "places", "off_map", *ETA_COLUMNS, "positions", "ahead"]
    return _forecast_results(forecaster, matches, _continuation_answers, columns, to)


def append_idle_vehicles(
    batches: Iterable[Batch],
    idle: Sequence[IdleLog],
    broken_paths: Iterable[pd.DataFrame] = (),
) -> Iterator[gpd.GeoDataFrame]:
    """Yield the batches as frames, then an error for each idle vehicle and each broken path."""
    for batch in batches:
        frame = cast(gpd.GeoDataFrame, as_frame(batch))
        yield frame
    errors = [IDLE_ERRORS.get(why, f"no fix is usable: {why}") for *_, why in idle]
    idle_tables = [pd.DataFrame(idle).assign(error=errors)] if idle else []
    for failed in filter(len, [*idle_tables, *broken_paths]):
        rows = failed.assign(geometry=None).reindex(columns=frame.columns)
        yield gpd.GeoDataFrame(rows.astype(frame.dtypes), crs=frame.crs)


def _destination_answers(
    forecaster: Forecaster, block: ForecastBlock, estimate: PointEstimate
) -> list[Answer]:
    xy = forecaster.predictors.destinations.estimates(block.inference.goal_probabilities, estimate)
    points = np.asarray(shapely.points(forecaster.model.network.shapes.unproject(xy)))
    return columns_to_rows(_ending_columns(forecaster, block) | {"geometry": points})


def _turn_answers(forecaster: Forecaster, block: ForecastBlock) -> list[Answer]:
    network = forecaster.model.network
    options = block.inference.options
    segment = options.segment[options.indptr[:-1][np.diff(options.indptr) > 0]]
    length = network.shapes.length[segment]
    lines = iter(
        network.shapes.lines(segment, np.zeros(len(segment)), length, np.arange(len(segment) + 1))
    )
    return [
        {"options": listed, "geometry": next(lines)}
        if listed
        else {"error": why_no_options(position)}
        for listed, position in zip(
            option_answers(network, options), block.inference.positions, strict=True
        )
    ]


def _continuation_answers(forecaster: Forecaster, block: ForecastBlock) -> list[Answer]:
    answers = []
    for forecast in block.forecasts():
        try:
            answers.append(_route_ahead(forecaster.model, forecast) | road_ahead_answer(forecast))
        except UnanswerableError as reason:
            answers.append({"error": str(reason)})
    return list(map(or_, answers, columns_to_rows(_ending_columns(forecaster, block))))


def _route_ahead(model: FittedModel, forecast: Forecast) -> Answer:
    travel_time_s = model.travel_time_s(model.periods.at_hour(forecast.position.hour))
    # The trip has begun, so its route's time is corrected as an arrival time is.
    is_timed = model.durations.is_fitted
    quantiles = model.arrival_calibration.real_quantiles if is_timed else without_interval
    return route_answers(model.network, [forecast.continuation()], travel_time_s, quantiles)[0]


def _ending_columns(forecaster: Forecaster, block: ForecastBlock) -> dict[str, Any]:
    places, off_map = forecaster.places.describe(block)
    return {"places": places, "off_map": off_map, **eta_columns(block.inference.etas)}


def _forecast_results(
    forecaster: Forecaster,
    matches: Matches,
    describe: Callable[[Forecaster, ForecastBlock], list[Answer]],
    columns: list[str],
    to: KnownDestination | None = None,
    *,
    ignore_destination: bool = False,
) -> Results:
    """Forecast each trip, and tabulate the `columns` that `describe` gives, with any hazards."""
    trips = matches.trips
    trip_context = TripContext.from_trips(trips)
    positions, errors = TripLocator(matches, forecaster.model, trip_context).positions()
    batch = TripsUnderWay(forecaster, trips, trip_context, to)
    answers: dict[int, Answer] = {}
    for block in batch.blocks(positions, ignore_destination=ignore_destination):
        for trip, answer in zip(block.trips, describe(forecaster, block), strict=True):
            answers[trip] = answer
            if answer.setdefault("error", None):
                errors[trip] = answer["error"]
        for row, reason in block.inference.errors.items():
            if not block.inference.positions[row].off_map:
                errors[block.trips[row]] = reason
        if forecaster.hazards:
            for trip, hazards in zip(block.trips, batch.hazards_answers(block), strict=True):
                answers[trip]["hazards"] = hazards
    if forecaster.hazards:
        columns = [*columns, "hazards"]
    answers |= {trip: failed_answer(columns, reason) for trip, reason in errors.items()}
    by_trip = [[answers[trip]] for trip in range(len(trips))]
    return tabulate_answers(trips, by_trip, columns)
