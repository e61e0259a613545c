"""Find the streets that drivers seek and avoid: those with more or less traffic than expected.

The offsets themselves cannot rank streets: adding `f(t) - f(s)` to the cost of every turn from `s`
to `t` changes no route's probability. Traffic does not depend on such a potential `f`.
"""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtr

from procab._util import Floats
from procab.analysis.explain.score_test import RouteTotals
from procab.core.maxent import ObservedPaths
from procab.core.paths import DivergenceError, Hierarchy, Walks
from procab.model import DisclosureRule, FittedModel

# Of more turns than this, a sample of the trips is tested.
MAX_TURNS = 600_000
# A street is tested if so many trips drove on it, or were expected to.
MIN_TRIPS = 10
# The probability that chance alone makes any street stand out (Bonferroni's correction).
FAMILY_ERROR_RATE = 0.05
# With many trips, any slight fault of the model is significant. So traffic must also be this much
# higher or lower than expected.
MIN_RATIO = 1.1
# Without the offsets, walks may go round in circles. Costs are then scaled up until the walks have
# at most this multiple of the turns that were driven.
COST_FACTORS = (1, 1.1, 1.25, 1.5, 2)
MAX_TURN_RATIO = 2
COLUMNS = {"name": str, "km": float, "otherwise_km": float, "z": float, "stands_out": bool}


class StreetTests:
    """Compares the distance that the training trips drove on each street with that expected.

    Each result is a table of the streets that could be tested, with their `name`; the `km` that a
    thousand trips drove there; the `otherwise_km` that was expected; the `z`-score of the
    difference; and whether the street `stands_out`, from chance and from the effects of others.
    """

    def __init__(self, model: FittedModel) -> None:
        self._model = model

    @cached_property
    def of_all_trips(self) -> pd.DataFrame:
        """The test against drivers who know the features of roads, but no street's own offset."""
        model = self._model
        if model.logit_statistics.cluster_count or not len(model.training.paths):
            return _none_tested()
        columns = model.feature_columns() | model.attribute_columns()
        zeros = np.zeros(len(model.cost))
        features = np.column_stack([columns.get(feature, zeros) for feature in model.features])
        cost = np.einsum("ij,j", features, model.weights_without_offsets)
        paths = model.training.paths
        walks = _direct_walks(model.walks.hierarchy, cost, paths)
        return self._test(walks, paths, features) if walks else _none_tested()

    def of_level(self, factor: str, value: str) -> pd.DataFrame:
        """Test the trips of one period, or one value of a column, against all the trips."""
        model = self._model
        paths = model.training.paths
        trips = DisclosureRule(model).trips_of_level(factor, value)
        rows = np.flatnonzero(np.isin(paths.trip, trips))
        if not len(rows):
            return _none_tested()
        no_features = np.zeros((len(model.cost), 0))
        return self._test(model.walks, paths.take(rows), no_features, self._pooled_ratio)

    @cached_property
    def _pooled_ratio(self) -> Floats:
        """Each street's ratio of the distance driven to that which the pooled costs predict.

        It is not 1 where incidents or shrunken offsets move traffic, and is no effect of a level.
        """
        model = self._model
        paths = model.training.paths
        ends = paths.origin, paths.destination
        _, expected = model.walks.expected_counts(*ends, np.ones(len(paths)))
        expected_km = expected @ self._km_by_street
        km = np.bincount(paths.arcs, minlength=len(expected)) @ self._km_by_street
        ratio: Floats = np.divide(km, expected_km, out=np.ones(len(km)), where=expected_km > 0)
        return ratio

    def _test(
        self, walks: Walks, paths: ObservedPaths, features: Floats, usual_ratio: Floats | float = 1
    ) -> pd.DataFrame:
        """Test each street, allowing for these features having been fitted to the same paths.

        A street is expected to have `usual_ratio` times the traffic that the walks give it.
        """
        trips, trip = np.unique(self._model.training.first_leg(paths.trip), return_inverse=True)
        step = len(paths.arcs) // MAX_TURNS + 1
        paths = replace(paths, trip=trip).take(np.flatnonzero(trip % step == 0))
        columns = sparse.hstack([self._km_by_street, sparse.csr_array(features)], format="csr")
        totals = RouteTotals.sample(walks, paths, columns)
        totals = replace(totals, expected=usual_ratio * totals.expected)

        names = np.array(self._model.network.roads.names)
        fitted = np.arange(len(names), columns.shape[1])
        excess, std_error = totals.adjusted(fitted)
        can_be_tested = (totals.trips >= MIN_TRIPS) & np.isfinite(std_error)
        tested = np.flatnonzero(can_be_tested[: len(names)] & (names != ""))
        km = totals.observed[tested]
        otherwise_km = (km - excess[tested]).clip(0)
        z = excess[tested] / std_error[tested]

        is_significant = 2 * ndtr(-np.abs(z)) * len(tested) < FAMILY_ERROR_RATE
        is_large = np.maximum(km, otherwise_km) >= MIN_RATIO * np.minimum(km, otherwise_km)
        stands_out = np.isin(tested, totals.unexplained(tested[is_significant & is_large], fitted))
        scale = 1000 / len(trips[::step])
        values = names[tested], scale * km, scale * otherwise_km, z, stands_out
        return pd.DataFrame(dict(zip(COLUMNS, values, strict=True)))

    @cached_property
    def _km_by_street(self) -> sparse.csr_array:
        """A row for each turn, with the length of the segment that it enters under its street."""
        network = self._model.network
        entered = network.turn_segments[1]
        cells = np.arange(len(entered)), network.roads.name_index[entered >> 1]
        km = np.nan_to_num(network.known_m(network.shapes.length[entered])) / 1000
        return sparse.csr_array((km, cells), (len(entered), len(network.roads.names)))


def list_streets(tested: pd.DataFrame) -> dict[str, list[Any]]:
    """List the streets that stand out, by the distance that they gain or lose."""
    table = tested[tested["stands_out"]].drop(columns="stands_out")
    change = (table["km"] - table["otherwise_km"]).abs()
    table = table.iloc[np.argsort(-change.to_numpy(), kind="stable")].round(1)
    is_listed = {"sought": table["z"] > 0, "avoided": table["z"] < 0}
    return {heading: table[rows].to_dict("records") for heading, rows in is_listed.items()}


def _direct_walks(hierarchy: Hierarchy, cost: Floats, paths: ObservedPaths) -> Walks | None:
    """Build walks under the least multiple of these costs that keeps them from circling."""
    for factor in COST_FACTORS:
        with suppress(DivergenceError):
            walks = Walks(hierarchy, factor * cost)
            _, counts = walks.expected_counts(paths.origin, paths.destination, np.ones(len(paths)))
            if counts.sum() <= MAX_TURN_RATIO * len(paths.arcs):
                return walks
    return None


def _none_tested() -> pd.DataFrame:
    return pd.DataFrame(columns=list(COLUMNS)).astype(COLUMNS)
