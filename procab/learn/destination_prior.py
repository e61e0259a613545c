"""Fit the prior over goals: a conditional kernel density, by leave-one-out likelihood.

A training trip's weight is linear in the kernel weights of its origin, of its time and of its
vehicle. So the trips are summed once for each combination of kernels, and the search is quick.
"""

from dataclasses import replace

import numpy as np

from procab._util import Floats, distances
from procab.core.optim import minimise
from procab.model import NEW_PLACE, ORIGIN_KERNELS, TIME_KERNELS, VEHICLE_KERNELS, FittedModel
from procab.predict.forecast import TripSimilarity, grid_cells, new_place_share

MAX_LEFT_OUT_TRIPS = 1000
# The weights have log-normal priors, which matter for few trips. They expect regular habits.
PRIOR_MEDIANS = {
    **dict(zip(ORIGIN_KERNELS, (0.02, 1.0, 1.0), strict=True)),
    **dict(zip(TIME_KERNELS, (0.1, 0.3, 1.0, 1.0, 0.5), strict=True)),
    **dict(zip(VEHICLE_KERNELS, (0.3, 1.0), strict=True)),
    NEW_PLACE: 0.2,
}
PRIOR_LOG_SD = 2.0
MAX_Z_SCORE = 6.0


def learn_destination_prior(model: FittedModel) -> FittedModel:
    """Give the model the kernel weights by which the other trips best predict each one's end."""
    ends = model.trip_ends
    network = model.network
    constants = model.destination_constants
    if not len(ends.trip):
        return model
    end_points = network.shapes.point_at(network.state_segment[ends.last_state], ends.last_offset)
    everywhere, at_end = _kernel_sums(model, end_points)
    # A new place is any one of the map's.
    segments = network.state_segment
    midpoints = network.shapes.point_at(segments, network.shapes.length[segments] / 2)
    place_count = len(np.unique(grid_cells(midpoints, 2 * constants.new_place_m)))
    new_share = new_place_share(model, end_points[~ends.left_map])
    weights = _fit_kernel_weights(everywhere, at_end, new_share, 1 / place_count)
    prior_weights = dict(zip(PRIOR_MEDIANS, weights.tolist(), strict=True))
    return replace(model, destination_constants=replace(constants, prior_weights=prior_weights))


def _kernel_sums(model: FittedModel, end_points: Floats) -> tuple[Floats, Floats]:
    """Sum each product of an origin, a time and a vehicle kernel over the other trips.

    Returns:
        The sums over all others, and over those that ended at the same place. The axes of each are
        the trip that is left out, and the three kinds of kernel.
    """
    similarity = TripSimilarity(model)
    time_kernels = similarity.time_kernels
    hour_count = time_kernels.shape[-1]
    hour = similarity.hour % hour_count
    left_out = np.unique(np.linspace(0, len(hour) - 1, MAX_LEFT_OUT_TRIPS).astype(int))
    sums = []
    for trip in left_out:
        is_other = np.arange(len(hour)) != trip
        same_end = distances(end_points, end_points[trip]) < model.destination_constants.new_place_m
        same_vehicle = similarity.vehicle == similarity.vehicle[trip]
        cell = (2 * same_end + same_vehicle) * hour_count + hour
        by_origin = similarity.origin_kernels(similarity.origin_distances(similarity.origins[trip]))
        by_cell = [np.bincount(cell, is_other * each, 4 * hour_count) for each in (1, *by_origin)]
        by_hour = np.reshape(by_cell, (len(ORIGIN_KERNELS), 2, 2, hour_count))
        sums.append(np.einsum("oevh,th->eotv", by_hour, time_kernels[:, hour[trip]]))
    # The kernel for any vehicle counts the own trips too.
    table = np.array(sums)
    table[..., 0] += table[..., 1]
    return table.sum(axis=1), table[:, 1]


def _fit_kernel_weights(
    everywhere: Floats, at_end: Floats, new_share: float, base_probability: float
) -> Floats:
    """Find the posterior mode of the weights, in the order of `PRIOR_MEDIANS`."""
    prior_mean = np.log(list(PRIOR_MEDIANS.values()))
    splits = np.cumsum(everywhere.shape[1:])

    def loss(log_weights: Floats) -> tuple[float, Floats]:
        z_score = (log_weights - prior_mean) / PRIOR_LOG_SD
        if np.abs(z_score).max() > MAX_Z_SCORE:
            return np.inf, z_score
        origin, time, vehicle, (new_place,) = np.split(np.exp(log_weights), splits)
        product = np.einsum("o,t,v->otv", origin, time, vehicle)
        # Each trip's probability is `mass / total`, as in `DestinationPrior`.
        mass_terms = (1 - new_share) * at_end + new_share * base_probability * everywhere
        mass = np.einsum("notv,otv->n", mass_terms, product) + new_place * base_probability
        total = np.einsum("notv,otv->n", everywhere, product) + new_place
        slope = np.einsum("notv,n", everywhere, 1 / total) - np.einsum(
            "notv,n", mass_terms, 1 / mass
        )
        by_product = slope * product
        by_new_place = new_place * (1 / total - base_probability / mass).sum()
        by_kernel = (by_product.sum(axis=others) for others in ((1, 2), (0, 2), (0, 1)))
        gradient = np.hstack([*by_kernel, by_new_place])
        value = np.log(total / mass).sum() + (z_score**2).sum() / 2
        return value, gradient + z_score / PRIOR_LOG_SD

    scale = np.full(len(prior_mean), 10 / len(at_end))
    weights: Floats = np.exp(minimise(loss, prior_mean, scale, tolerance=1e-7, patience=4).point)
    return weights
