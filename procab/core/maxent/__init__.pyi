from .cost_function import LinearCost, target_incidence
from .features import Feature, FeatureMatrix, mean_nonzero_squares
from .fitting import fit_parameters
from .likelihood import PathLikelihood
from .link_size import LinkSizeWalks, link_sizes, rows_by_pair
from .moments import feature_moments
from .observed_paths import ObservedPaths
from .path_counts import PathCounts
from .preconditioner import FlowPreconditioner
from .shunning import raise_shunned_costs
from .softmax import group_logsumexp, group_softmax

__all__ = [
    "Feature",
    "FeatureMatrix",
    "FlowPreconditioner",
    "LinearCost",
    "LinkSizeWalks",
    "ObservedPaths",
    "PathCounts",
    "PathLikelihood",
    "feature_moments",
    "fit_parameters",
    "group_logsumexp",
    "group_softmax",
    "link_sizes",
    "mean_nonzero_squares",
    "raise_shunned_costs",
    "rows_by_pair",
    "target_incidence",
]
