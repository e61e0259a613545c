from .arrival_calibration import ARRIVAL_LEVELS, ArrivalCalibration
from .constants import (
    MAX_ROUTE_DRAWS,
    NEW_PLACE,
    ORIGIN_KERNELS,
    TIME_KERNELS,
    VEHICLE_KERNELS,
    CostConstants,
    RouteConstants,
)
from .cost_cache import DEFAULT_CACHE_SIZE, ContextCosts, ContextKey, CostCache
from .disclosure import MIN_VEHICLES, SQUARE_M, UNNAMED, DisclosureRule
from .durations import DurationModel, without_interval
from .effects import ContextEffects
from .endpoint_choice import END_FEATURES, END_NAMES, ENDPOINT_KEYS, EndpointChoice
from .feature_matrix import missing_kinds, road_feature_matrix
from .feature_names import features_named, find_feature
from .fewer_repairs import with_fewer_repairs
from .file import as_shared, read_model, write_model
from .first_segments import FirstSegmentCosts
from .fitted import ANY_PERIOD, FittedModel, TrainingSummary, TripEnds
from .logit_statistics import REFERENCE_REMARK, LogitStatistics
from .map_errors import MapErrors
from .passes import HOURS_PER_DAY, PassTotals, TimedPasses, round_seconds
from .prediction_features import (
    AT_DEPARTURE,
    AT_FIX,
    BY_PACE,
    DESTINATION_FEATURES,
    ON_STATE,
    ROUTE_FEATURES,
    STATIC,
)
from .private_file import candidate_paths, lock_private, private_path
from .rare_features import find_rare_features
from .road_features import (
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
from .scenario import Scenario
from .shared_counts import allowed_counts, allowed_repair_counts
from .shared_days import allowed_day_span
from .shared_effects import allowed_effects, allowed_gains
from .shared_features import allowed_weights, withheld_features
from .shared_periods import with_allowed_weekend
from .shared_repairs import (
    allowed_repairs,
    repair_trips,
    with_allowed_repairs,
    with_shared_repairs_first,
)
from .shared_travel_times import allowed_travel_times, has_own_travel_time
from .sparse_rows import SparseRows
from .stored import BOOL, BYTE, FLOAT, INT, Array, Columns, Nullable, Record, Value, Words, as_type
from .training_trips import (
    find_training_trips,
    hash_training_trips,
    inner_fix_hashes,
    undated_log_hashes,
)
from .vehicle_ids import canonical_id

__all__ = [
    "ANY_PERIOD",
    "ARRIVAL_LEVELS",
    "AT_DEPARTURE",
    "AT_FIX",
    "BOOL",
    "BYTE",
    "BY_PACE",
    "CLASS_FEATURES",
    "DEFAULT_CACHE_SIZE",
    "DEFAULT_FEATURES",
    "DESTINATION_FEATURES",
    "ENDPOINT_KEYS",
    "END_FEATURES",
    "END_NAMES",
    "FLOAT",
    "HOURS_PER_DAY",
    "INT",
    "LANE_FEATURES",
    "LENGTH",
    "LINK_CONSTANT",
    "LINK_SIZE",
    "MAX_ROUTE_DRAWS",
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
    "Array",
    "ArrivalCalibration",
    "Columns",
    "ContextCosts",
    "ContextEffects",
    "ContextKey",
    "CostCache",
    "CostConstants",
    "DisclosureRule",
    "DurationModel",
    "EndpointChoice",
    "FeatureKind",
    "FirstSegmentCosts",
    "FittedModel",
    "LogitStatistics",
    "MapErrors",
    "Nullable",
    "PassTotals",
    "Record",
    "RouteConstants",
    "Scenario",
    "SparseRows",
    "TimedPasses",
    "TrainingSummary",
    "TripEnds",
    "Unit",
    "Value",
    "Words",
    "allowed_counts",
    "allowed_day_span",
    "allowed_effects",
    "allowed_gains",
    "allowed_repair_counts",
    "allowed_repairs",
    "allowed_travel_times",
    "allowed_weights",
    "as_shared",
    "as_type",
    "candidate_paths",
    "canonical_id",
    "category_name",
    "column_name",
    "features_named",
    "find_feature",
    "find_rare_features",
    "find_training_trips",
    "has_own_travel_time",
    "hash_training_trips",
    "inner_fix_hashes",
    "lock_private",
    "map_feature_columns",
    "missing_kinds",
    "private_path",
    "read_model",
    "repair_trips",
    "road_feature_matrix",
    "round_seconds",
    "undated_log_hashes",
    "with_allowed_repairs",
    "with_allowed_weekend",
    "with_fewer_repairs",
    "with_shared_repairs_first",
    "withheld_features",
    "without_interval",
    "write_model",
]
