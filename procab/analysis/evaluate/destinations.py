"""The tasks on partial trips: predict where a trip will end, and when.

`destinations` cuts every trip at fixed percentages of its fixes. `moments` and `arrivals` cut the
trips at evenly spaced fixes, so a long trip counts for more than a short one.
"""

from typing import Any, NamedTuple

import numpy as np

from procab._util import Bools, Floats, Ints, concat_ranges, distances
from procab.analysis.evaluate.partial_trips import PartialTrips, trips_with_destination
from procab.analysis.evaluate.task import TaskInput, TaskResult
from procab.analysis.evaluate.variants import PROCAB
from procab.predict.forecast import PLACE_RADIUS_M, GoalInference, KnownInference

PERCENTAGES_SEEN = (10, 20, 40, 60, 80, 90)
MIN_FIXES_SEEN = 2
MAX_PARTIAL_TRIPS = 8000
MIN_FIXES_BETWEEN_CUTS = 4
CALIBRATION_BINS = 10
ARRIVAL_METHODS = (PROCAB, "procab_destination_known")


class _Forecasts(NamedTuple):
    """The model's forecasts, with a row for each partial trip.

    Attributes:
        points: The predicted destinations, by method name.
        top_probability: The predicted probability of the likeliest place.
        top_hit: 1 if the trip ended in that place, else 0.
        etas: The seconds until arrival as (low, median, high), or NaN. The first axis is over
            `ARRIVAL_METHODS`, and the second over the rows.
    """

    points: dict[str, Floats]
    top_probability: Floats
    top_hit: Floats
    etas: Floats


def evaluate_destinations(task: TaskInput) -> TaskResult:
    """Measure each method's destination error in km, at each percentage of the trip seen."""
    task.ledger.progress("Scoring destinations", 0, None)
    trip_count = len(task.matches)
    covered = trips_with_destination(task)
    fix_counts = np.outer(task.matches.trips.sizes[covered], PERCENTAGES_SEEN) // 100
    fix_counts = np.maximum(fix_counts, MIN_FIXES_SEEN)
    partials = PartialTrips(task, np.repeat(covered, len(PERCENTAGES_SEEN)), fix_counts.ravel())
    figures = [str(percentage) for percentage in PERCENTAGES_SEEN]
    totals = {}
    for name, errors_km in _errors_km(partials, partials.predict_with_model()).items():
        by_trip = np.zeros((len(figures), trip_count))
        by_trip[:, covered] = errors_km.reshape(fix_counts.shape).T
        totals[name] = dict(zip(figures, by_trip, strict=True))
    return TaskResult(
        np.bincount(covered, minlength=trip_count).astype(np.float64),
        totals,
        extra_summary={"unit": "km"},
        column_names={figure: f"km_at_{figure}" for figure in figures},
    )


def evaluate_forecasts(task: TaskInput) -> dict[str, TaskResult]:
    """Run the tasks `moments` and `arrivals`, which share their partial trips and forecasts."""
    task.ledger.progress("Scoring moments of driving", 0, None)
    partials = _cut_evenly(task)
    forecasts = _forecast(task, partials)
    return {
        "moments": _evaluate_places(task, partials, forecasts),
        "arrivals": _evaluate_arrivals(task, partials, forecasts),
    }


def _cut_evenly(task: TaskInput) -> PartialTrips:
    """Cut the trips at every n-th fix, counting on from one trip into the next."""
    covered = trips_with_destination(task)
    possible_cuts = np.maximum(task.matches.trips.sizes[covered] - MIN_FIXES_SEEN, 0)
    step = max(possible_cuts.sum() // MAX_PARTIAL_TRIPS + 1, MIN_FIXES_BETWEEN_CUTS)
    trip_ids = np.repeat(covered, possible_cuts)[::step]
    fix_counts = concat_ranges(np.full(len(covered), MIN_FIXES_SEEN), possible_cuts)[::step]
    return PartialTrips(task, trip_ids, fix_counts)


def _forecast(task: TaskInput, partials: PartialTrips) -> _Forecasts:
    predictors = task.predictors
    goal_points = predictors.destinations.goals.points
    top_probability = np.zeros(len(partials))
    top_hit = np.zeros(len(partials))
    etas = np.full((len(ARRIVAL_METHODS), len(partials), 3), np.nan)

    def record(rows: Ints, inference: GoalInference) -> None:
        places = inference.places
        top = places.indptr[:-1]
        ends = partials.true_destinations[rows]
        top_probability[rows] = places.probability[top]
        top_hit[rows] = distances(goal_points[places.centre[top]], ends) <= PLACE_RADIUS_M
        etas[:, rows] = (
            inference.etas,
            KnownInference(predictors, inference.positions, inference.walks, ends).etas,
        )

    return _Forecasts(partials.predict_with_model(record), top_probability, top_hit, etas)


def _evaluate_places(task: TaskInput, partials: PartialTrips, forecasts: _Forecasts) -> TaskResult:
    """Measure each method's error in km, and how often the model's likeliest place is right."""
    totals: dict[str, dict[str, Floats | None]] = {
        name: {"km": _sum_by_trip(task, partials, km), "first_place": None, "claimed": None}
        for name, km in _errors_km(partials, forecasts.points).items()
    }
    totals[PROCAB]["first_place"] = _sum_by_trip(task, partials, forecasts.top_hit)
    totals[PROCAB]["claimed"] = _sum_by_trip(task, partials, forecasts.top_probability)
    counts = _sum_by_trip(task, partials, np.ones(len(partials)))
    calibration = _calibration(forecasts.top_probability, forecasts.top_hit)
    return TaskResult(
        counts,
        totals,
        extra_summary={"moments": len(partials), **calibration},
        extra_columns={"moments": counts},
    )


def _calibration(probability: Floats, hit: Floats) -> dict[str, Any]:
    """Compute the expected calibration error, and the bins of the reliability diagram."""
    bin_ids = (CALIBRATION_BINS * probability).astype(np.int64)
    overconfidence = np.bincount(bin_ids, probability - hit)
    return {
        "calibration_error": float(np.abs(overconfidence).sum() / max(len(hit), 1)),
        "calibration": [
            {
                "moments": int(in_bin.sum()),
                "claimed": float(probability[in_bin].mean()),
                "first_place": float(hit[in_bin].mean()),
            }
            for in_bin in np.unique(bin_ids)[:, None] == bin_ids
        ],
    }


def _evaluate_arrivals(
    task: TaskInput, partials: PartialTrips, forecasts: _Forecasts
) -> TaskResult:
    """Measure the error of the arrival time, and the coverage and width of its interval."""
    trips = task.matches.trips
    remaining_s = trips.last("time")[partials.trip_ids] - trips.column("time")[partials.last_fix]
    is_timed = np.isfinite(forecasts.etas).all(axis=(0, 2)) & np.isfinite(remaining_s)

    def sum_timed(values: Floats | Bools) -> Floats:
        return _sum_by_trip(task, partials, np.where(is_timed, values, 0))

    totals = {}
    for name, etas in zip(ARRIVAL_METHODS, forecasts.etas, strict=True):
        low, median, high = etas.T
        totals[name] = {
            "error_s": sum_timed(np.abs(median - remaining_s)),
            "covered": sum_timed((low <= remaining_s) & (remaining_s <= high)),
            "width_s": sum_timed(high - low),
        }
    counts = _sum_by_trip(task, partials, is_timed)
    return TaskResult(counts, totals, extra_summary={"moments": int(is_timed.sum())})


def _errors_km(partials: PartialTrips, of_model: dict[str, Floats]) -> dict[str, Floats]:
    """Measure how far the model's points and the baselines' lie from the true ones, by method."""
    predictions = of_model | partials.predict_with_baselines()
    return {
        name: distances(points, partials.true_destinations) / 1000
        for name, points in predictions.items()
    }


def _sum_by_trip(task: TaskInput, partials: PartialTrips, values: Floats | Bools) -> Floats:
    return np.bincount(partials.trip_ids, values, len(task.matches)).astype(np.float64)
