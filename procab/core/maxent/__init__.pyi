from .cost_function import LinearCost, target_incidence
from .features import Feature, FeatureMatrix, mean_nonzero_squares
from .fitting import fit_parameters
from .likelihood import PathLikelihood
from .observed_paths import ObservedPaths
from .shunning import raise_shunned_costs
from .softmax import group_logsumexp, group_softmax

__all__ = [
    "Feature",
    "FeatureMatrix",
    "LinearCost",
    "ObservedPaths",
    "PathLikelihood",
    "fit_parameters",
    "group_logsumexp",
    "group_softmax",
    "mean_nonzero_squares",
    "raise_shunned_costs",
    "target_incidence",
]
