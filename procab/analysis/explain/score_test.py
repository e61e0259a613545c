"""Score tests of whether observed routes have more of something than a model expects.

The test allows for the model's own features having been fitted to the same routes, as Neyman's
C(alpha) test does. Each route's expectation, and the covariance, come from sampled routes.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from procab._util import Floats, Ints
from procab.core.maxent import ObservedPaths
from procab.core.paths import Walks

# About so many arcs are drawn in all, but for each observed path a number of routes in this range.
TOTAL_ARCS = 3_000_000
DRAWS_PER_PATH = (10, 40)
# A candidate is selected if its z-score is still this high once the stronger ones are fitted.
MIN_REMAINING_Z = 2.5
# Columns are taken to be collinear if a smaller share of their variance tells them apart.
COLLINEARITY_TOLERANCE = 1e-6


@dataclass(frozen=True)
class RouteTotals:
    """The totals of some columns along the observed paths, beside what a model expects of them.

    Attributes:
        observed: Each column's total over all paths.
        expected: Its mean for routes between the same ends.
        trips: The number of trips that have the column, or that are expected to, if that is more.
        model_covariance: The covariance of the totals under the model.
        trip_covariance: The covariance that the trips' residuals show.
    """

    observed: Floats
    expected: Floats
    trips: Floats
    model_covariance: sparse.csr_array
    trip_covariance: sparse.csr_array

    @classmethod
    def sample(cls, walks: Walks, paths: ObservedPaths, columns: sparse.csr_array) -> Self:
        """Draw routes between the ends of each path. `columns` has a row for each arc."""
        draws = int(np.clip(TOTAL_ARCS // len(paths.arcs), *DRAWS_PER_PATH))
        ends = paths.origin.repeat(draws), paths.destination.repeat(draws)
        drawn = _group_matrix(*walks.draw(*ends, seed=0), columns.shape[0]) @ columns
        observed = _group_matrix(paths.arcs, paths.indptr, columns.shape[0]) @ columns

        walk = np.arange(len(paths) * draws)
        mean = _group_matrix(walk, draws * np.arange(len(paths) + 1), len(walk)) @ drawn / draws
        # The means are sampled too, which adds a share of `1 / draws` to the variance.
        squares = drawn.T @ drawn - draws * (mean.T @ mean)
        model_covariance = squares / (draws - 1) * (1 + 1 / draws)

        of_trip = sparse.csr_array((np.ones(len(paths)), (paths.trip, np.arange(len(paths)))))
        residuals = of_trip @ (observed - mean)
        trips = np.maximum((of_trip @ observed != 0).sum(axis=0), (drawn != 0).sum(axis=0) / draws)
        return cls(
            observed.sum(axis=0),
            mean.sum(axis=0),
            trips,
            sparse.csr_array(model_covariance),
            sparse.csr_array(residuals.T @ residuals),
        )

    def adjusted(self, fitted: Ints) -> tuple[Floats, Floats]:
        """Compute each column's excess and its standard error, had these columns been fitted.

        The larger of the two variances counts. The model's is too small for a rare column that a
        few trips have by chance, and the trips' is too small for one that happens to have none.
        The standard error is infinite for a column that the fitted ones determine.
        """
        excess = self.observed - self.expected
        with_fitted = self.model_covariance[fitted].toarray()
        slopes = _solve_covariance(with_fitted[:, fitted], with_fitted)

        def remaining_variance(covariance: sparse.csr_array) -> Floats:
            rows = covariance[fitted].toarray()
            explained = (slopes * (2 * rows - rows[:, fitted] @ slopes)).sum(axis=0)
            remaining: Floats = covariance.diagonal() - explained
            return remaining

        variance = np.maximum(*map(remaining_variance, self._covariances))
        total_variance = np.maximum(*(each.diagonal() for each in self._covariances))
        is_free = variance > COLLINEARITY_TOLERANCE * (total_variance + self.expected.clip(0, 1))
        return excess - excess[fitted] @ slopes, np.sqrt(np.where(is_free, variance, np.inf))

    def unexplained(self, candidates: Ints, fitted: Ints) -> Ints:
        """Select the candidates whose excess the stronger ones do not explain (forward selection).

        The most significant is treated as fitted before the next is sought. So a column is not
        selected merely because it takes up what another one loses.
        """
        totals = self._take(np.append(candidates, fitted))
        is_fitted = np.arange(len(totals.observed)) >= len(candidates)
        sign = np.sign(totals.adjusted(np.flatnonzero(is_fitted))[0])
        while not is_fitted.all():
            excess, std_error = totals.adjusted(np.flatnonzero(is_fitted))
            z = np.where(is_fitted, 0, sign * excess / std_error)
            if z.max() < MIN_REMAINING_Z:
                break
            is_fitted[z.argmax()] = True
        return candidates[is_fitted[: len(candidates)]]

    def _take(self, columns: Ints) -> Self:
        return type(self)(
            self.observed[columns],
            self.expected[columns],
            self.trips[columns],
            *(covariance[columns][:, columns] for covariance in self._covariances),
        )

    @property
    def _covariances(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        return self.model_covariance, self.trip_covariance


def _group_matrix(members: Ints, indptr: Ints, member_count: int) -> sparse.csr_array:
    """Build the matrix that adds up the rows of each group's members."""
    shape = len(indptr) - 1, member_count
    return sparse.csr_array((np.ones(len(members)), members, indptr), shape)


def _solve_covariance(covariance: Floats, right_sides: Floats) -> Floats:
    """Solve by the pseudo-inverse of the correlations, since features are often collinear."""
    scale = np.sqrt(covariance.diagonal().clip(COLLINEARITY_TOLERANCE))[:, None]
    inverse = np.linalg.pinv(covariance / scale / scale.T, COLLINEARITY_TOLERANCE, hermitian=True)
    solution: Floats = inverse @ (right_sides / scale) / scale
    return solution
