"""Features of arcs: what each one is, and its value on every arc."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from procab._util import Floats


class Feature(NamedTuple):
    """A quantity that a cost or a score may depend on.

    Attributes:
        key: Identifies the feature in model files. It never changes, and a feature that is
            computed in a new way gets a new key.
        kind: The group of features that it belongs to.
        unit: The unit of its values; its weight is per that unit.
        label: Its name for users. Code never parses it.
    """

    key: str
    kind: str
    unit: str
    label: str


class FeatureMatrix(NamedTuple):
    """The values of some features, with a row for each arc and a column for each feature."""

    features: tuple[Feature, ...]
    values: Floats

    @property
    def labels(self) -> list[str]:
        return [feature.label for feature in self.features]

    def weights(self, by_label: Mapping[str, float]) -> Floats:
        """Put labelled weights in the order of the columns. Features left out get zero."""
        labels = self.labels
        weights = np.zeros(len(labels))
        for label, weight in by_label.items():
            weights[labels.index(label)] = weight
        return weights

    def cost(self, weights: Floats) -> Floats:
        """Compute each arc's weighted sum of features."""
        cost: Floats = np.einsum("ij,j", self.values, weights)
        return cost

    def select(self, features: Sequence[Feature]) -> "FeatureMatrix":
        """Return the columns of these features."""
        if tuple(features) == self.features:
            return self
        columns = [self.features.index(feature) for feature in features]
        return FeatureMatrix(tuple(features), self.values[:, columns])


def mean_nonzero_squares(values: Floats) -> Floats:
    """Compute each column's mean square over its non-zero entries; 1 for a column of zeros.

    A penalty that is multiplied by this does not depend on the unit of the column.
    """
    squares = np.einsum("ij,ij->j", values, values)
    count = ((values > 1e-9) | (values < -1e-9)).sum(axis=0)
    return np.where(count > 0, squares / np.maximum(count, 1), 1.0)
