"""Describe what a model has learned: costs in plain units, favoured streets and coefficients."""

from procab.analysis.explain.coefficients import coefficient_frame, covariance_frame
from procab.analysis.explain.intervals import confidence_intervals
from procab.analysis.explain.likelihood_ratio import likelihood_ratio_test
from procab.analysis.explain.ratios import ratio_frame
from procab.analysis.explain.scale import CostScale
from procab.analysis.explain.streets import StreetTests
from procab.analysis.explain.summary import explain

__all__ = [
    "CostScale",
    "StreetTests",
    "coefficient_frame",
    "confidence_intervals",
    "covariance_frame",
    "explain",
    "likelihood_ratio_test",
    "ratio_frame",
]
