"""A fitted model as plain data, and its file."""

from procab.model.arrival_calibration import ARRIVAL_LEVELS, ArrivalCalibration
from procab.model.constants import (
    NEW_PLACE,
    ORIGIN_KERNELS,
    TIME_KERNELS,
    VEHICLE_KERNELS,
    RouteConstants,
)
from procab.model.cost_cache import DEFAULT_CACHE_SIZE, ContextCosts, ContextKey, CostCache
from procab.model.disclosure import MIN_VEHICLES, SQUARE_M, UNNAMED, DisclosureRule
from procab.model.durations import DurationModel, without_interval
from procab.model.effects import ContextEffects
from procab.model.endpoint_choice import END_FEATURES, END_NAMES, ENDPOINT_KEYS, EndpointChoice
from procab.model.feature_matrix import missing_kinds, road_feature_matrix
from procab.model.feature_names import features_named, find_feature
from procab.model.fewer_repairs import with_fewer_repairs
from procab.model.file import as_shared, read_model, write_model
from procab.model.first_segments import FirstSegmentCosts
from procab.model.fitted import ANY_PERIOD, FittedModel, TrainingSummary, TripEnds
from procab.model.logit_statistics import REFERENCE_REMARK, LogitStatistics
from procab.model.map_errors import MapErrors
from procab.model.passes import HOURS_PER_DAY, PassTotals, TimedPasses, round_seconds
from procab.model.prediction_features import (
    AT_DEPARTURE,
    AT_FIX,
    BY_PACE,
    DESTINATION_FEATURES,
    ON_STATE,
    ROUTE_FEATURES,
    STATIC,
)
from procab.model.private_file import candidate_paths, private_path
from procab.model.rare_features import find_rare_features
from procab.model.road_features import (
    CLASS_FEATURES,
    DEFAULT_FEATURES,
    LANE_FEATURES,
    LENGTH,
    LINK_CONSTANT,
    LINK_SIZE,
    SPEED_FEATURES,
    TURN_FEATURES,
    FeatureKind,
    Unit,
    category_name,
    column_name,
    map_feature_columns,
)
from procab.model.scenario import Scenario
from procab.model.shared_counts import allowed_counts, allowed_repair_counts
from procab.model.shared_days import allowed_day_span
from procab.model.shared_effects import allowed_effects, allowed_gains
from procab.model.shared_features import allowed_weights, withheld_features
from procab.model.shared_periods import with_allowed_weekend
from procab.model.shared_repairs import (
    allowed_repairs,
    repair_trips,
    with_allowed_repairs,
    with_shared_repairs_first,
)
from procab.model.shared_travel_times import allowed_travel_times
from procab.model.sparse_rows import SparseRows
from procab.model.training_trips import hash_training_trips
from procab.model.vehicle_ids import canonical_id

__all__ = [
    "ANY_PERIOD",
    "ARRIVAL_LEVELS",
    "AT_DEPARTURE",
    "AT_FIX",
    "BY_PACE",
    "CLASS_FEATURES",
    "DEFAULT_CACHE_SIZE",
    "DEFAULT_FEATURES",
    "DESTINATION_FEATURES",
    "ENDPOINT_KEYS",
    "END_FEATURES",
    "END_NAMES",
    "HOURS_PER_DAY",
    "LANE_FEATURES",
    "LENGTH",
    "LINK_CONSTANT",
    "LINK_SIZE",
    "MIN_VEHICLES",
    "NEW_PLACE",
    "ON_STATE",
    "ORIGIN_KERNELS",
    "REFERENCE_REMARK",
    "ROUTE_FEATURES",
    "SPEED_FEATURES",
    "SQUARE_M",
    "STATIC",
    "TIME_KERNELS",
    "TURN_FEATURES",
    "UNNAMED",
    "VEHICLE_KERNELS",
    "ArrivalCalibration",
    "ContextCosts",
    "ContextEffects",
    "ContextKey",
    "CostCache",
    "DisclosureRule",
    "DurationModel",
    "EndpointChoice",
    "FeatureKind",
    "FirstSegmentCosts",
    "FittedModel",
    "LogitStatistics",
    "MapErrors",
    "PassTotals",
    "RouteConstants",
    "Scenario",
    "SparseRows",
    "TimedPasses",
    "TrainingSummary",
    "TripEnds",
    "Unit",
    "allowed_counts",
    "allowed_day_span",
    "allowed_effects",
    "allowed_gains",
    "allowed_repair_counts",
    "allowed_repairs",
    "allowed_travel_times",
    "allowed_weights",
    "as_shared",
    "candidate_paths",
    "canonical_id",
    "category_name",
    "column_name",
    "features_named",
    "find_feature",
    "find_rare_features",
    "hash_training_trips",
    "map_feature_columns",
    "missing_kinds",
    "private_path",
    "read_model",
    "repair_trips",
    "road_feature_matrix",
    "round_seconds",
    "with_allowed_repairs",
    "with_allowed_weekend",
    "with_fewer_repairs",
    "with_shared_repairs_first",
    "withheld_features",
    "without_interval",
    "write_model",
]
