"""Tabulate the coefficients of a plain recursive logit, as journals print them."""

from typing import Any

import numpy as np

from procab.model import FittedModel
from procab.network import is_decision_point


def coefficient_table(model: FittedModel) -> dict[str, Any]:
    """List each weight with its standard error, t-test and 95% interval, and measures of fit.

    The degrees of freedom of Student's t are the number of clusters less one. A weight that the
    trips do not identify has no standard error, nor has any weight of a fit that did not converge.
    """
    from scipy.special import stdtr, stdtrit

    statistics = model.logit_statistics
    training = model.training
    weights = model.weights
    remarks = statistics.unidentified
    has_error = [training.converged and feature not in remarks for feature in model.features]
    std_error = np.where(has_error, np.sqrt(statistics.covariance.diagonal()), np.nan)
    degrees_of_freedom = statistics.cluster_count - 1
    t = weights / np.where(std_error > 0, std_error, np.nan)
    half_width = stdtrit(degrees_of_freedom, 0.975) * std_error
    columns = {
        "estimate": weights,
        "std_error": std_error,
        "t": t,
        "p": 2 * stdtr(degrees_of_freedom, -np.abs(t)),
        "low": weights - half_width,
        "high": weights + half_width,
        "variance_inflation": statistics.variance_inflation,
    }
    log_likelihood = training.log_likelihood * training.trips
    is_decision = is_decision_point(model.network)[model.network.turns.source]
    return {
        "coefficients": [
            {"feature": feature.label}
            | {key: _round_or_none(column[row]) for key, column in columns.items()}
            for row, feature in enumerate(model.features)
        ],
        "log_likelihood": log_likelihood,
        "aic": 2 * (len(weights) - log_likelihood),
        "trips": training.whole_trips,
        # A shared model has no paths, and only rounded counts.
        "stretches": None if model.is_shared else len(training.paths),
        "decisions": None if model.is_shared else int(training.turn_counts[is_decision].sum()),
        "clusters": statistics.cluster_count,
        "clustered_by": statistics.clustered_by,
        "converged": training.converged,
        "collinearity": {feature.label: remark for feature, remark in remarks.items()},
    }


def _round_or_none(value: float) -> float | None:
    """Round to six significant digits. JSON has no NaN or infinity, so those become None."""
    return float(f"{value:.6g}") if np.isfinite(value) else None
