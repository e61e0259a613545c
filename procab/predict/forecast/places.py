"""Summarise a posterior over thousands of goals as one point, or as a few places."""

from typing import NamedTuple

import numpy as np

from procab._util import Floats, Ints, indptr_from_sizes
from procab.predict.forecast import _places
from procab.predict.forecast.goals import Goals

MAX_PLACES = 5
MIN_PLACE_PROBABILITY = 1e-4
# For speed, goals with less than this share of the probability are ignored in choosing places, and
# those with less than a tenth of it in computing the median.
NEGLIGIBLE_SHARE = 2e-4
MAX_MEDIAN_STEPS = 50
MEDIAN_TOLERANCE_M = 2.0


class Place(NamedTuple):
    """A disc of radius `PLACE_RADIUS_M` in which a trip may end.

    Attributes:
        centre: The goal at its centre.
        likeliest: The likeliest goal in it.
        probability: The total probability of the goals that count for it.
    """

    centre: int
    likeliest: int
    probability: float


class Places(NamedTuple):
    """The places of some trips, as a ragged array with a column for each field of `Place`."""

    indptr: Ints
    centre: Ints
    likeliest: Ints
    probability: Floats

    def of_trip(self, trip: int) -> list[Place]:
        rows = slice(*self.indptr[trip : trip + 2])
        return list(map(Place, *(column[rows].tolist() for column in self[1:])))


def geometric_median(points: Floats, weight: Floats) -> Floats:
    """Find the point with the least weighted sum of distances to these points."""
    median: Floats = geometric_medians(points, weight[None])[0]
    return median


def geometric_medians(points: Floats, weights: Floats) -> Floats:
    """Find the geometric median for each row of weights. Columns without a point are ignored.

    The rows share their points, or each has its own along a first axis.
    """
    if weights.shape[1] < points.shape[-2]:
        raise ValueError("every point needs a weight")
    return _places.geometric_medians(
        np.broadcast_to(np.asarray(points, np.float64), (len(weights), *points.shape[-2:])),
        np.ascontiguousarray(weights, np.float64),
        NEGLIGIBLE_SHARE,
        MEDIAN_TOLERANCE_M,
        MAX_MEDIAN_STEPS,
    )


def likeliest_places(goals: Goals, goal_probabilities: Floats) -> Places:
    """Find at least one place for each trip, likeliest first. No goal counts for two of them."""
    centres, likeliest, totals = goals.discs.choose(
        goal_probabilities, NEGLIGIBLE_SHARE, MAX_PLACES
    )
    counts = np.maximum((totals >= MIN_PLACE_PROBABILITY).sum(axis=1), 1)
    trip, rank = np.nonzero(np.arange(MAX_PLACES) < counts[:, None])
    disc = np.argsort(-totals, axis=1, kind="stable")[trip, rank]
    return Places(
        indptr_from_sizes(counts), centres[trip, disc], likeliest[trip, disc], totals[trip, disc]
    )
