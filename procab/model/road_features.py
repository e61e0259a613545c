"""The features of a turn and of the segment that it enters (Ziebart 2010, section 12.5.1)."""

from collections.abc import Iterator
from enum import StrEnum

import numpy as np

from procab._util import Bools, Floats
from procab.core.maxent import Feature
from procab.io import level_name
from procab.model.constants import CostConstants
from procab.network import (
    PROFILES,
    ROAD_CLASSES,
    STREET_CLASSES,
    LinkData,
    Network,
    RepairKind,
    TurnData,
    TurnKind,
    is_decision_point,
    turn_kinds,
)


class FeatureKind(StrEnum):
    """The groups of road features. The values are the names by which users choose them."""

    CLASS = "class"
    SPEED = "speed"
    LANES = "lanes"
    TURNS = "turns"
    SIGNALS = "signals"
    ROUNDABOUTS = "roundabouts"
    STREET = "street"
    LENGTH = "length"
    FREE_FLOW_TIME = "time"
    OBSERVED_TIME = "observed-time"
    LINK_CONSTANT = "link-constant"
    LINK_SIZE = "link-size"
    LINK_COLUMN = "links"
    TURN_COLUMN = "turn-columns"
    ATTRIBUTE = "attributes"
    REPAIRS = "repairs"


class Unit(StrEnum):
    """The units of road features."""

    KM = "km"
    MINUTE = "minute"
    COUNT = "count"
    ATTRIBUTE_KM = "the attribute's unit times km"
    LINK_COLUMN = "the column's unit"
    VISITS = "expected visits"


DEFAULT_FEATURES = ("class", "speed", "lanes", "turns", "signals")
# Each band's name and lowest limit. The thesis's bands begin at 25, 35 and 55 mph.
SPEED_BANDS_KMH = {"under 40": 0, "40 to 55": 40, "56 to 87": 56, "88 and over": 88}
LANE_COUNTS = {"1 lane": 1, "2 lanes": 2, "3 or more lanes": 3}
# A ferry counts as the side street that would take as long as boarding and crossing.
FERRY_EQUIVALENT_KMH = 30
BOARDING_S = 180

CLASS_FEATURES = {
    name: Feature(f"class:{name}", FeatureKind.CLASS, Unit.KM, f"km of {name}")
    for name in ROAD_CLASSES
}
SPEED_FEATURES = {
    name: Feature(f"speed:{lowest}", FeatureKind.SPEED, Unit.KM, f"km at {name} km/h")
    for name, lowest in SPEED_BANDS_KMH.items()
}
LANE_FEATURES = {
    name: Feature(f"lanes:{count}", FeatureKind.LANES, Unit.KM, f"km with {name}")
    for name, count in LANE_COUNTS.items()
}
# The keys are what model files store. Users know the turns by their labels.
TURN_FEATURES = {
    turn: Feature(f"turn:{key}", FeatureKind.TURNS, Unit.COUNT, turn.label)
    for turn, key in {
        TurnKind.STRAIGHT_ON: "straight",
        TurnKind.LEFT: "soft_left",
        TurnKind.SHARP_LEFT: "hard_left",
        TurnKind.RIGHT: "soft_right",
        TurnKind.SHARP_RIGHT: "hard_right",
        TurnKind.U_TURN: "u_turn",
    }.items()
}
SIGNALS = Feature("signals", FeatureKind.SIGNALS, Unit.COUNT, "traffic signals")
ROUNDABOUT = Feature("roundabout", FeatureKind.ROUNDABOUTS, Unit.COUNT, "roundabout")
STREET_CHANGE = Feature("street_change", FeatureKind.STREET, Unit.COUNT, "change of street")
LENGTH = Feature("length", FeatureKind.LENGTH, Unit.KM, "km")
FREE_FLOW_TIME = Feature(
    "free_flow_time", FeatureKind.FREE_FLOW_TIME, Unit.MINUTE, "minutes at the limit"
)
OBSERVED_TIME = Feature(
    "observed_time", FeatureKind.OBSERVED_TIME, Unit.MINUTE, "minutes as driven"
)
LINK_CONSTANT = Feature("link_constant", FeatureKind.LINK_CONSTANT, Unit.COUNT, "link constant")
# Its values depend on the trip's ends, so a `FeatureMatrix` holds zeros for it.
LINK_SIZE = Feature("link_size", FeatureKind.LINK_SIZE, Unit.VISITS, "link size")
REPAIR_FEATURES = {
    kind: Feature(f"repair:{key}", FeatureKind.REPAIRS, Unit.COUNT, kind.value)
    for kind, key in {
        RepairKind.WAY_OPENED: "way",
        RepairKind.DIRECTION_OPENED: "direction",
        RepairKind.TURN_ALLOWED: "turn",
        RepairKind.ROAD_ADDED: "road",
    }.items()
}
BUILT_IN_FEATURES = (
    *REPAIR_FEATURES.values(),
    *CLASS_FEATURES.values(),
    *SPEED_FEATURES.values(),
    *LANE_FEATURES.values(),
    *TURN_FEATURES.values(),
    SIGNALS,
    ROUNDABOUT,
    STREET_CHANGE,
    LENGTH,
    FREE_FLOW_TIME,
    OBSERVED_TIME,
    LINK_CONSTANT,
    LINK_SIZE,
)
COLUMN_KINDS = FeatureKind.ATTRIBUTE, FeatureKind.LINK_COLUMN, FeatureKind.TURN_COLUMN


def attribute_feature(name: str) -> Feature:
    """Describe a column of the user's table of road attributes, which counts per kilometre."""
    return Feature(f"attribute:{name}", FeatureKind.ATTRIBUTE, Unit.ATTRIBUTE_KM, f"km x {name}")


def link_feature(name: str) -> Feature:
    """Describe a column of a link table, or one level of it, which counts once per link."""
    return Feature(f"link:{name}", FeatureKind.LINK_COLUMN, Unit.LINK_COLUMN, f"link {name}")


def turn_feature(name: str) -> Feature:
    """Describe a column of a turn table, or one level of it, which counts once per turn."""
    is_taken = name.startswith(("link ", "km x ")) or name in (f.label for f in BUILT_IN_FEATURES)
    label = f"turn {name}" if is_taken else name
    return Feature(f"turn_column:{name}", FeatureKind.TURN_COLUMN, Unit.LINK_COLUMN, label)


def column_name(feature: Feature) -> str:
    """Return the name of the user's column behind a feature, with any level: `surface=gravel`."""
    return feature.key.partition(":")[2]


def category_name(feature: Feature) -> str:
    """Return the column of text that a feature is one level of; empty for any other feature."""
    column, has_level, _ = column_name(feature).partition("=")
    return column if has_level and feature.kind in COLUMN_KINDS else ""


def feature_with_key(key: str) -> Feature:
    """Look a road feature up by its key. Raises ValueError for an unknown key."""
    name = key.partition(":")[2]
    for feature in (
        *BUILT_IN_FEATURES,
        attribute_feature(name),
        link_feature(name),
        turn_feature(name),
    ):
        if feature.key == key:
            return feature
    raise ValueError(f"there is no feature {key!r}")


def map_feature_columns(
    network: Network, travel_time_s: Floats | None = None, constants: CostConstants | None = None
) -> dict[Feature, Floats]:
    """Compute every feature that the map alone gives, for every turn.

    A turn carries the whole length of the segment that it enters.
    """
    if travel_time_s is None:
        travel_time_s = network.free_flow_s
    to_segment = network.turn_segments[1]
    km = network.shapes.length[to_segment] / 1000
    road_km = np.where(network.is_ferry[to_segment], _ferry_equivalent_km(network), km)
    return {
        **{feature: road_km * applies for feature, applies in _road_indicators(network).items()},
        **_junction_columns(network, constants or CostConstants()),
        **_repair_columns(network),
        LENGTH: km,
        FREE_FLOW_TIME: network.free_flow_s[to_segment] / 60,
        OBSERVED_TIME: travel_time_s[to_segment] / 60,
        **_table_columns(network),
    }


def _table_columns(network: Network) -> dict[Feature, Floats]:
    """Compute the features of a link table and a turn table, with a dummy for each category."""
    links = network.links
    if not links.link_ids:
        return {}
    link_values = links.values[network.turn_segments[1]]
    once: Floats = network.enters_link.astype(np.float64)

    def with_dummies(table: LinkData | TurnData, values: Floats) -> Iterator[tuple[str, Floats]]:
        for name, column in zip(table.columns, values.T, strict=True):
            if name not in table.levels:
                yield name, column
            for code, level in enumerate(table.levels.get(name, ()), 1):
                yield level_name(name, level), once * (column == code)

    of_turns = with_dummies(links.turns, network.turn_values)
    return {
        LINK_CONSTANT: once,
        **{link_feature(name): column for name, column in with_dummies(links, link_values)},
        **{turn_feature(name): column for name, column in of_turns},
    }


def _ferry_equivalent_km(network: Network) -> Floats:
    """Convert the time of each turn, were it onto a ferry, to kilometres of side street.

    Few trips take a ferry, so this lets its cost follow its duration and the learned cost of roads.
    """
    from_segment, to_segment = network.turn_segments
    seconds = network.free_flow_s[to_segment] + BOARDING_S * ~network.is_ferry[from_segment]
    km: Floats = min(FERRY_EQUIVALENT_KMH, PROFILES[network.profile].top_kmh) * seconds / 3600
    return km


def _road_indicators(network: Network) -> dict[Feature, Bools]:
    """Mark the turns that enter a segment of each class, speed band and number of lanes."""
    roads = network.roads
    to_segment = network.turn_segments[1]
    road_class = roads.road_class[to_segment >> 1]
    limit_kmh = roads.speed_limit_kmh.ravel()[to_segment]
    limit_kmh = np.where(network.is_ferry[to_segment], FERRY_EQUIVALENT_KMH, limit_kmh)
    band = np.digitize(limit_kmh, list(SPEED_BANDS_KMH.values())) - 1
    lanes = roads.lanes.ravel()[to_segment].clip(1, 3)
    # Paths, steps and ferries have features only for the profiles that may use them.
    open_classes = set(np.unique(roads.road_class[network.state_segment >> 1]).tolist())
    return {
        **{
            CLASS_FEATURES[name]: road_class == index
            for index, name in enumerate(ROAD_CLASSES)
            if name in STREET_CLASSES or index in open_classes
        },
        **{feature: band == index for index, feature in enumerate(SPEED_FEATURES.values())},
        **{LANE_FEATURES[name]: lanes == count for name, count in LANE_COUNTS.items()},
    }


def _junction_columns(network: Network, constants: CostConstants) -> dict[Feature, Floats]:
    """Compute the features that are counted once, where one segment leads to the next."""
    roads = network.roads
    from_segment, to_segment = network.turn_segments
    kind = turn_kinds(network, constants.max_straight_degrees, constants.max_soft_degrees)
    # Where the road merely bends, the driver has not turned.
    is_turn = is_decision_point(network)[network.turns.source] | (kind == TurnKind.U_TURN)
    to_name = roads.name_index[to_segment >> 1]
    is_named = np.array(roads.names)[to_name] != ""
    same_street = is_named & (roads.name_index[from_segment >> 1] == to_name)
    known_kinds = TURN_FEATURES if network.has_coordinates else [TurnKind.U_TURN]
    columns = {
        **{TURN_FEATURES[turn]: is_turn & (kind == turn) for turn in known_kinds},
        SIGNALS: roads.signals.ravel()[to_segment],
        ROUNDABOUT: roads.roundabout[to_segment >> 1] & ~roads.roundabout[from_segment >> 1],
        STREET_CHANGE: is_turn & ~same_street,
    }
    return {feature: column.astype(np.float64) for feature, column in columns.items()}


def _repair_columns(network: Network) -> dict[Feature, Floats]:
    """Count the turns by which a route begins to use a repair of each kind that the map has."""
    provenance = network.provenance
    columns = {}
    for kind in dict.fromkeys(repair.kind for repair in network.repairs):
        # The last value stands for no repair.
        is_of_kind = np.array([*(repair.kind == kind for repair in network.repairs), False])
        left, entered = (is_of_kind[provenance.segment_repair[s]] for s in network.turn_segments)
        begins = (entered & ~left) | is_of_kind[provenance.turn_repair]
        columns[REPAIR_FEATURES[kind]] = begins.astype(np.float64)
    return columns
