"""Withhold the weights of features that only a few withheld roads have.

The weight of a town's only service road, or only signal, would tell whether it was driven. That
of a kind of repair is always withheld, since it may have been learned from withheld repairs too.
"""

import numpy as np

from procab._util import Bools, Floats
from procab.core.maxent import Feature
from procab.model.disclosure import DisclosureRule
from procab.model.fitted import FittedModel
from procab.model.road_features import FeatureKind

# A feature on fewer ways than this, and on under half of the map's, points to those ways.
MIN_WAYS = 10
# Every road has one feature of each of these groups.
ROAD_KIND_GROUPS = FeatureKind.CLASS, FeatureKind.SPEED, FeatureKind.LANES


def withheld_features(rule: DisclosureRule) -> dict[Feature, Bools]:
    """Find the features whose weights may not be told, and the turns that have each."""
    model = rule.model
    roads = model.network.roads
    entered_way = roads.way[model.network.turn_segments[1] >> 1]
    min_ways = min(MIN_WAYS, len(np.unique(roads.way)) / 2)
    columns = model.feature_columns() | model.attribute_columns()
    has_feature = {feature: column != 0 for feature, column in columns.items()}

    def points_to_ways(turns: Bools) -> bool:
        return not rule.turns[turns].any() and len(np.unique(entered_way[turns])) < min_ways

    return {
        feature: turns
        for feature, turns in has_feature.items()
        if feature.kind == FeatureKind.REPAIRS
        or (feature.kind != FeatureKind.TURNS and points_to_ways(turns))
    }


def allowed_weights(model: FittedModel, withheld: dict[Feature, Bools]) -> Floats:
    """Compute the weights without offsets as they may be told.

    A withheld kind of road gets the highest weight in its group, and any other feature gets none.
    A plain logit keeps the weights that its standard errors belong to.
    """
    if model.logit_statistics.cluster_count:
        return model.weights_without_offsets
    is_withheld = np.array([feature in withheld for feature in model.features])
    weights = np.where(is_withheld, 0, model.weights_without_offsets)
    for group in ROAD_KIND_GROUPS:
        is_in_group = np.array([feature.kind == group for feature in model.features])
        highest = max(model.weights_without_offsets[is_in_group], default=0)
        others = weights[is_in_group & ~is_withheld]
        weights[is_in_group & is_withheld] = max(others, default=highest)
    return weights
