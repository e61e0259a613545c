"""Build the matrix of the features that a user names, among those that the map supplies."""

from collections.abc import Callable, Container, Iterable, Mapping

import numpy as np

from procab._util import ArgumentError, Floats
from procab.core.maxent import Feature, FeatureMatrix
from procab.io import MAX_LEVELS, normalise_name
from procab.model.road_features import (
    COLUMN_KINDS,
    DEFAULT_FEATURES,
    LINK_SIZE,
    REPAIR_FEATURES,
    FeatureKind,
    attribute_feature,
    category_name,
    column_name,
    map_feature_columns,
)
from procab.network import Network

DISTANCE_KINDS = (
    FeatureKind.CLASS,
    FeatureKind.SPEED,
    FeatureKind.LANES,
    FeatureKind.LENGTH,
    FeatureKind.FREE_FLOW_TIME,
)
# Where the map lacks one of these kinds, a link table's column may take its name.
REPLACEABLE_KINDS = FeatureKind.CLASS, FeatureKind.LENGTH, FeatureKind.FREE_FLOW_TIME


def road_feature_matrix(
    network: Network,
    names: Iterable[str] = DEFAULT_FEATURES,
    *,
    attributes: Mapping[str, Floats] | None = None,
    travel_time_s: Floats | None = None,
) -> FeatureMatrix:
    """Compute the features that the user names, for every turn.

    Args:
        network: The roads and turns.
        names: Kinds of feature, labels of single features, or columns of a link or turn table.
        attributes: The user's numbers for each segment. They are always included.
        travel_time_s: The observed time along each segment; by default the free-flow time.
    """
    to_segment = network.turn_segments[1]
    km = network.shapes.length[to_segment] / 1000
    attribute_columns = {
        attribute_feature(name): km * values[to_segment]
        for name, values in (attributes or {}).items()
    }
    columns = map_feature_columns(network, travel_time_s) | attribute_columns
    columns[LINK_SIZE] = np.zeros(len(km))
    chosen = dict.fromkeys([*_resolve_names(names, list(columns), network), *attribute_columns])
    if not chosen:
        raise ArgumentError(f"Name at least one feature or group: {_list_kinds(columns)}.")
    # Their order is fixed, as that of the repairs would show in the shared file.
    chosen |= dict.fromkeys(feature for feature in REPAIR_FEATURES.values() if feature in columns)
    values = np.column_stack([columns[feature] for feature in chosen])
    return FeatureMatrix(tuple(chosen), values.astype(np.float64, copy=False))


def missing_kinds(network: Network) -> dict[str, str]:
    """Find the kinds of feature that a map of links lacks, each with the reason.

    An OpenStreetMap extract lacks none, because a tag's absence has a meaning there.
    """
    links = network.links
    roads = network.roads
    if not links.link_ids:
        return {}
    no_speeds = "speed" in links.defaulted, "most links have no speed"
    checks = {
        FeatureKind.CLASS: ("class" in links.defaulted, "most links have no known class"),
        FeatureKind.SPEED: no_speeds,
        FeatureKind.FREE_FLOW_TIME: no_speeds,
        FeatureKind.LANES: ("lanes" in links.defaulted, "most links have no number of lanes"),
        FeatureKind.SIGNALS: (not roads.signals.any(), "no link has traffic signals"),
        FeatureKind.ROUNDABOUTS: (not roads.roundabout.any(), "no link is a roundabout"),
        FeatureKind.STREET: (not any(roads.names), "no link has a name"),
    }
    missing: dict[str, str] = {
        kind: why for kind, (is_missing, why) in checks.items() if is_missing
    }
    if network.has_lengths:
        return missing
    by_length = *DISTANCE_KINDS, FeatureKind.ATTRIBUTE
    return dict.fromkeys(by_length, "the links have no lengths in a known unit") | missing


def _resolve_names(
    names: Iterable[str], available: list[Feature], network: Network
) -> list[Feature]:
    missing = missing_kinds(network)
    by_name = _index_by_name(available, missing)
    chosen = []
    for name in names:
        features = by_name.get(normalise_name(name))
        if features is None:
            supplied = [feature for feature in available if feature.kind not in missing]
            raise _unknown_name_error(name, supplied, network)
        # Two columns or levels may differ only in their punctuation or their units.
        exact = [f for f in features if name.strip() in (f.label, column_name(f))]
        is_of_columns = all(feature.kind in COLUMN_KINDS for feature in features)
        chosen += exact if exact and is_of_columns else features
    return chosen


def _index_by_name(available: list[Feature], missing: Container[str]) -> dict[str, list[Feature]]:
    """List the features that each normalised name stands for.

    A turn table's column wins over a kind, a kind over a label, and a label over a link table's
    column. That column still wins over the link constant, and over some kinds that the map lacks.
    """

    def of_kind(kind: FeatureKind) -> list[Feature]:
        return [feature for feature in available if feature.kind == kind]

    def by_column(kind: FeatureKind) -> dict[str, list[Feature]]:
        return _group(of_kind(kind), column_name) | _group(of_kind(kind), category_name)

    link_columns = by_column(FeatureKind.LINK_COLUMN)
    kinds = _group(available, lambda feature: feature.kind)
    kinds.pop(FeatureKind.ATTRIBUTE, None)
    replaced = [FeatureKind.LINK_CONSTANT, *(kind for kind in REPLACEABLE_KINDS if kind in missing)]
    return {
        # Attributes are always included, so their bare names are accepted and add nothing.
        **{name: [] for name in by_column(FeatureKind.ATTRIBUTE)},
        **link_columns,
        **{f"link{name}": features for name, features in link_columns.items()},
        **_group(available, lambda feature: feature.label),
        **kinds,
        **{
            name: link_columns[name]
            for name in map(normalise_name, replaced)
            if name in link_columns
        },
        **by_column(FeatureKind.TURN_COLUMN),
    }


def _group(
    features: Iterable[Feature], name_of: Callable[[Feature], str]
) -> dict[str, list[Feature]]:
    """List the features under their normalised names, except those whose name is empty."""
    groups: dict[str, list[Feature]] = {}
    for feature in features:
        if name := normalise_name(name_of(feature)):
            groups.setdefault(name, []).append(feature)
    return groups


def _unknown_name_error(name: str, supplied: list[Feature], network: Network) -> ArgumentError:
    links = network.links
    sentences = [
        f"There is no feature {name!r}.",
        f"Name groups ({_list_kinds(supplied)}) or single features",
    ]
    if network.has_coordinates:
        sentences[-1] += ", such as 'km of primary' or 'left'."
    else:
        sentences[-1] += ". Without coordinates, the only kind of turn that is known is 'u-turn'."
    if columns := [*links.columns, *links.turns.columns]:
        sentences.append(
            f"The columns that hold numbers, or up to {MAX_LEVELS} categories, are "
            f"{', '.join(map(repr, columns))}."
        )
    return ArgumentError(" ".join(sentences))


def _list_kinds(features: Iterable[Feature]) -> str:
    kinds = (feature.kind for feature in features if feature.kind != FeatureKind.ATTRIBUTE)
    return ", ".join(dict.fromkeys(kinds))
