"""Calibrate the forecasts of destination and arrival time on validation trips."""

from dataclasses import replace
from functools import partial

import numpy as np

from procab._util import indptr_from_sizes
from procab.core.paths import Walks
from procab.learn.destination_weights import learn_destination_weights
from procab.learn.partial_trips import PartialTrip, map_partial_trips, sample_partial_trips
from procab.matching import Matches
from procab.model import ARRIVAL_LEVELS, ArrivalCalibration, CostCache
from procab.predict.forecast import ArrivalPredictor, DestinationPredictor, KnownPosteriors

# The partial trips of one trip err alike, so it is whole trips that count.
MIN_TRIPS = 15
# Each of these needs the distribution of the arrival time over all goals.
MAX_ARRIVAL_DISTRIBUTIONS = 1000


def calibrate_forecasts(
    cost_cache: CostCache, validation: Matches
) -> tuple[dict[str, float], ArrivalCalibration]:
    """Compare forecasts for partial trips with how the trips ended. The model must not know them.

    Returns:
        The destination weights, which are empty if they do not help; and the arrival calibration,
        which is the default if there are too few trips.
    """
    partial_trips = list(sample_partial_trips(cost_cache, validation))
    whole_trip = validation.whole_trip
    trip_count = len({whole_trip[partial_trip.trip] for partial_trip in partial_trips})
    if trip_count < MIN_TRIPS:
        return {}, ArrivalCalibration()
    destinations = DestinationPredictor(cost_cache.model, maxsize=1)
    weights = learn_destination_weights(destinations, cost_cache, partial_trips, trip_count)

    # First calibrate the arrival time for a known destination.
    timed = [trip for trip in partial_trips if trip.remaining_s > 0 and not trip.left_map]
    arrivals = ArrivalPredictor(destinations)
    trip_errors = map_partial_trips(partial(_arrival_errors, arrivals), cost_cache, timed)
    del destinations, arrivals  # Free their caches before the next ones are filled.
    if len({whole_trip[trip] for trip, _ in trip_errors}) < MIN_TRIPS:
        return weights, ArrivalCalibration()
    errors = [error for _, error in trip_errors]
    calibration = ArrivalCalibration(np.quantile(errors, ARRIVAL_LEVELS))

    # Then calibrate it for an unknown destination, with all that has been learned so far.
    model = replace(cost_cache.model, destination_weights=weights, arrival_calibration=calibration)
    destinations = DestinationPredictor(model, maxsize=1)
    arrival_levels = partial(_arrival_levels, destinations, ArrivalPredictor(destinations))
    step = len(timed) // MAX_ARRIVAL_DISTRIBUTIONS + 1
    levels = map_partial_trips(arrival_levels, cost_cache, timed[::step])
    return weights, replace(calibration, levels=np.quantile(levels, ARRIVAL_LEVELS))


def _arrival_errors(
    arrivals: ArrivalPredictor, walks: Walks, partial_trips: list[PartialTrip]
) -> list[tuple[int, float]]:
    """Compute the real less the predicted time to the true destination, on the log scale.

    Returns:
        The trip and the error of each partial trip from which a walk leads there.
    """
    positions = [each.position for each in partial_trips]
    end_state = np.array([each.end_state for each in partial_trips])
    end_offset = np.array([each.end_offset for each in partial_trips])
    log_sum = walks.log_pairs(np.array([position.state for position in positions]), end_state)
    rows = np.flatnonzero(log_sum > -np.inf)
    true_destinations = KnownPosteriors(
        indptr=indptr_from_sizes(log_sum > -np.inf),
        state=end_state[rows],
        offset=end_offset[rows],
        probability=np.ones(len(rows)),
        log_sum=log_sum[rows],
        is_behind=np.zeros(len(rows), bool),
    )
    _, predicted_s, _ = arrivals.etas_to_known(positions, walks, true_destinations).T
    real_s = np.array([each.remaining_s for each in partial_trips])
    errors = arrivals.calibration.to_log_scale(real_s) - arrivals.calibration.to_log_scale(
        predicted_s
    )
    return [(partial_trips[row].trip, errors.item(row)) for row in rows]


def _arrival_levels(
    destinations: DestinationPredictor,
    arrivals: ArrivalPredictor,
    walks: Walks,
    partial_trips: list[PartialTrip],
) -> list[float]:
    """Evaluate each predicted CDF of the arrival time at the real one."""
    positions = [partial_trip.position for partial_trip in partial_trips]
    cdfs = arrivals.cdfs(positions, walks, destinations.predict(positions, walks))
    return list(map(arrivals.cdf_at, cdfs, [each.remaining_s for each in partial_trips]))
