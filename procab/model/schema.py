"""The schema of the model file: the key, the type and the range of everything in it.

The keywords are the fields of the dataclasses, and may be renamed with them. The strings are the
keys in the file. To add, remove or change a key, raise `FORMAT_VERSION`, add a step to
`migrations.py`, and put a file of the new format in `tests/models/`.

Whatever derives from trips is in a `SplitRecord`, where each field is `Public` or `Private`. A
field is public only if it tells nothing of a vehicle, a trip, a place or a street that was driven,
as with the map, a constant, or a statistic of all trips. `sharing.py` gives each private field its
substitute in the shared file.

The ranges lie far beyond what a fit gives. They keep out numbers that would overflow, or keep a
command busy for days. The dataclasses themselves check that shapes and indices fit together.
"""

from procab.context import PERIOD, VEHICLE, IncidentKind, Periods
from procab.core.maxent import ObservedPaths
from procab.core.paths import Graph
from procab.io import MAX_UNIX_TIME_S
from procab.matching import GpsCalibration
from procab.model.arrival_calibration import ArrivalCalibration
from procab.model.constants import (
    MAX_ROUTE_DRAWS,
    CostConstants,
    DestinationConstants,
    RouteConstants,
)
from procab.model.durations import DurationModel
from procab.model.effects import ContextEffects
from procab.model.endpoint_choice import ENDPOINT_KEYS, EndpointChoice
from procab.model.fitted import FittedModel, TrainingSummary, TripEnds
from procab.model.logit_statistics import LogitStatistics
from procab.model.map_errors import MapErrors
from procab.model.passes import PassTotals, TimedPasses
from procab.model.prediction_features import DESTINATION_FEATURES, ROUTE_FEATURES
from procab.model.repair_table import KIND_OF_KEY, AddedRoadTable, DrawnAndRepairs, RepairTable
from procab.model.road_features import feature_with_key
from procab.model.sparse_rows import SparseRows
from procab.model.stored import (
    BOOL,
    BYTE,
    FLOAT,
    INT,
    Array,
    Categorical,
    Complete,
    Converted,
    Keyed,
    Private,
    Public,
    Record,
    SplitRecord,
    Value,
)
from procab.network import ROAD_CLASSES, LinkData, Network, Roads, TimedClosures, TurnData

FORMAT_VERSION = 4

# The ranges, as the lowest and the highest value.
FINITE = (-1e12, 1e12)
NON_NEGATIVE = (0, 1e12)
POSITIVE = (1e-12, 1e12)
SHARE = (0, 1)
POSITIVE_SHARE = (1e-6, 1)
PSEUDOCOUNT = (1e-3, 1e6)
DISTANCE_SCALE_M = (1, 1e5)
# The spatial index grows with the length of the roads. Those of France measure a million km.
MAX_NETWORK_LENGTH_M = 2e9

TEXTS = tuple[str, ...]
NUMBERS_BY_KEY = dict[str, float]
TEXTS_BY_KEY = dict[str, list[str]]

# Factors and kinds of incident are stored by these keys, so that their labels may change.
FACTOR_KEYS = {PERIOD: "period", VEHICLE: "vehicle"}
COLUMN_PREFIX = "column:"
INCIDENT_KEYS = {
    IncidentKind.ACCIDENT: "accident",
    IncidentKind.CONGESTION: "congestion",
    IncidentKind.CONSTRUCTION: "construction",
    IncidentKind.LANE_CLOSURE: "lane_closure",
    IncidentKind.ROAD_CLOSURE: "road_closure",
}


def _by_feature(value: Value) -> Keyed:
    """Store road features, or a dict by them, under their keys."""
    return Keyed(value, lambda feature: feature.key, feature_with_key)


def _by_factor(value: Value) -> Keyed:
    """Store factors, or a dict by them, under their keys. A user's column gets a prefix."""
    factors = {key: factor for factor, key in FACTOR_KEYS.items()}

    def to_key(factor: str) -> str:
        return FACTOR_KEYS.get(factor, COLUMN_PREFIX + factor)

    def from_key(key: str) -> str:
        return key.removeprefix(COLUMN_PREFIX) if key.startswith(COLUMN_PREFIX) else factors[key]

    return Keyed(value, to_key, from_key)


def _by_incident_kind(value: Value) -> Keyed:
    """Store a dict by kind of incident under the kinds' keys."""
    kinds = {key: kind.value for kind, key in INCIDENT_KEYS.items()}
    return Keyed(value, INCIDENT_KEYS.__getitem__, kinds.__getitem__)


def _sparse_rows(prefix: str) -> Record:
    return Record(
        prefix,
        SparseRows,
        indptr=Array("indptr", INT),
        indices=Array("indices", INT),
        data=Array("data", FLOAT, FINITE),
    )


DRAWN_NETWORK = Record(
    "network/",
    Network,
    roads=Record(
        "roads/",
        Roads,
        way=Array("way", INT),
        road_class=Categorical("road_class", ROAD_CLASSES),
        name_index=Array("name", INT),
        names=Value("names", TEXTS),
        accessible=Array("accessible", BOOL),
        roundabout=Array("roundabout", BOOL),
        start_node=Array("start_node", INT),
        direction_allowed=Array("direction_allowed", BOOL),
        speed_limit_kmh=Array("speed_limit_kmh", FLOAT, POSITIVE),
        lanes=Array("lanes", INT, NON_NEGATIVE),
        signals=Array("signals", INT, NON_NEGATIVE),
        shape_points=Array("shape", INT),
        shape_nodes=Array("shape_nodes", INT),
        shape_indptr=Array("shape_indptr", INT),
    ),
    state_segment=Array("state_segment", INT),
    turns=Record(
        "turns/",
        Graph,
        size=Value("size", int),
        source=Array("source", INT),
        target=Array("target", INT),
    ),
    profile=Value("profile", str),
    links=Record(
        "links/",
        LinkData,
        link_ids=Value("ids", TEXTS),
        segment_link=Array("link", INT),
        node_ids=Value("nodes", TEXTS),
        columns=Value("columns", TEXTS),
        values=Array("numbers", FLOAT),
        levels=Value("levels", TEXTS_BY_KEY),
        defaulted=Value("defaulted", TEXTS),
        length_m=Array("length_m", FLOAT, (1e-3, MAX_NETWORK_LENGTH_M)),
        turns=Record(
            "turns/",
            TurnData,
            links=Array("links", INT),
            columns=Value("columns", TEXTS),
            values=Array("numbers", FLOAT),
            levels=Value("levels", TEXTS_BY_KEY),
        ),
    ),
    timed_closures=Record(
        "timed_closures/",
        TimedClosures,
        schedules=Value("schedules", TEXTS),
        states=Array("states", INT),
        turns=Array("turns", INT),
    ),
)

REPAIRS = Record(
    "repairs/",
    RepairTable,
    number=Array("number", INT),
    kind=Categorical("kind", tuple(KIND_OF_KEY)),
    segments=Array("segments", INT),
    segment_indptr=Array("segment_indptr", INT),
    trips=Array("trips", INT),
    trip_indptr=Array("trip_indptr", INT),
    roads=Record(
        "roads/",
        AddedRoadTable,
        shape_points=Array("shape", INT),
        shape_indptr=Array("shape_indptr", INT),
        junction_road=Array("junction_road", INT),
        junction_fraction=Array("junction_fraction", FLOAT),
        is_two_way=Array("is_two_way", BOOL),
        road_class=Categorical("road_class", ROAD_CLASSES),
        speed_kmh=Array("speed_kmh", FLOAT, POSITIVE),
    ),
)

# The two files may hold different repairs. So all that is listed by segment, state or turn is
# private, and so are the features, which depend on the kinds of road that are open.
NETWORK = Converted(
    SplitRecord("", DrawnAndRepairs, drawn=Public(DRAWN_NETWORK), repairs=Private(REPAIRS)),
    DrawnAndRepairs.from_network,
    DrawnAndRepairs.to_network,
)

TRIP_ENDS = SplitRecord(
    "ends/",
    TripEnds,
    first_state=Private(Array("first_state", INT)),
    first_offset=Private(Array("first_offset_m", FLOAT, (0, MAX_NETWORK_LENGTH_M))),
    last_state=Private(Array("last_state", INT)),
    last_offset=Private(Array("last_offset_m", FLOAT, (0, MAX_NETWORK_LENGTH_M))),
    left_map=Private(Array("left_map", BOOL)),
    return_probability=Public(Value("return_probability", float, SHARE)),
    trip=Private(Array("trip", INT)),
    hour=Private(Array("hour", INT)),
    fixes=Private(Array("fixes", FLOAT, FINITE)),
    withheld=Private(Value("withheld", int, NON_NEGATIVE)),
    arrival_time=Private(Array("arrival_time", FLOAT, (0, MAX_UNIX_TIME_S))),
    arrival_period=Private(Array("arrival_period", INT)),
)

PASSES = Record(
    "passes/",
    TimedPasses,
    segment=Array("segment", INT),
    seconds=Array("seconds", FLOAT, POSITIVE),
    indptr=Array("indptr", INT),
    trip=Array("trip", INT),
    hour=Array("hour", INT),
)

PASS_TOTALS = Record(
    "pass_totals/",
    PassTotals,
    segment=Array("segment", INT),
    period=Array("period", INT),
    hour=Array("hour", INT),
    passes=Array("passes", INT, (1, 1e12)),
    seconds=Array("seconds", FLOAT, POSITIVE),
)

TRAINING = SplitRecord(
    "training/",
    TrainingSummary,
    trips=Public(Value("trips", int, NON_NEGATIVE)),
    counted_trips=Public(Value("counted_trips", int, NON_NEGATIVE)),
    later_legs=Public(Value("later_legs", int, NON_NEGATIVE)),
    first_legs=Private(Array("first_legs", INT)),
    converged=Public(Value("converged", bool)),
    mostly_timed=Public(Value("mostly_timed", bool)),
    evaluations=Public(Value("evaluations", int)),
    log_likelihood=Public(Value("log_likelihood", float)),
    turn_counts=Private(Array("turn_counts", INT, NON_NEGATIVE)),
    segment_counts=Private(Array("segment_counts", INT, NON_NEGATIVE)),
    repair_counts=Private(Array("repair_counts", INT, NON_NEGATIVE)),
    weekend_vehicles=Private(Value("weekend_vehicles", int, NON_NEGATIVE)),
    fix_hashes=Private(Array("fix_hashes", INT)),
    paths=Private(
        Record(
            "paths/",
            ObservedPaths,
            arcs=Array("turns", INT),
            indptr=Array("indptr", INT),
            trip=Array("trip", INT),
            origin=Array("origin", INT),
            destination=Array("destination", INT),
            gap_length=Array("gap_m", FLOAT),
        )
    ),
    vehicles=Private(Value("vehicles", TEXTS)),
    vehicle=Private(Array("vehicle", INT)),
    vehicles_given=Private(Array("vehicles_given", BOOL)),
    context_values=Private(Array("context_values", INT)),
    validation_trips=Public(Value("validation_trips", int, NON_NEGATIVE)),
    offset_penalty=Public(Value("offset_penalty", float)),
    gains=Private(_by_factor(Value("gains", NUMBERS_BY_KEY))),
    fixes=Public(Value("fixes", int, NON_NEGATIVE)),
    dropped_trips=Public(Value("dropped_trips", dict[str, int], NON_NEGATIVE)),
    dropped_fixes=Public(Value("dropped_fixes", dict[str, int], NON_NEGATIVE)),
    inputs=Public(Value("inputs", dict[str, int], NON_NEGATIVE)),
    day_span=Private(Array("day_span", INT, (0, 1e6))),
    losses=Public(Value("losses", tuple[float, ...], FINITE)),
    map_errors=Private(
        Record(
            "map_errors/",
            MapErrors,
            closed_segment=Array("closed_segment", INT),
            closed_trip=Array("closed_trip", INT),
            gap_ends=Array("gap_ends", FLOAT, (-MAX_NETWORK_LENGTH_M, MAX_NETWORK_LENGTH_M)),
            gap_trip=Array("gap_trip", INT),
        )
    ),
)

EFFECTS = SplitRecord(
    "effects/",
    ContextEffects,
    columns=Private(Value("columns", dict[str, list[str]])),
    factors=Private(_by_factor(Value("factors", TEXTS))),
    values=Private(Value("values", TEXTS)),
    features=Private(_sparse_rows("features/")),
    weights=Private(_sparse_rows("weights/")),
    offsets=Private(_sparse_rows("offsets/")),
    incident_costs=Public(_by_incident_kind(Value("incident_costs", NUMBERS_BY_KEY, NON_NEGATIVE))),
)

ROUTE_CONSTANTS = Record(
    "routes/constants/",
    RouteConstants,
    snap_scale_m=Value("snap_scale_m", float, DISTANCE_SCALE_M),
    cost_weight=Value("cost_weight", float, (0, 100)),
    end_count_weight=Value("end_count_weight", float, (0, 100)),
    end_pseudocount=Value("end_pseudocount", float, PSEUDOCOUNT),
    cost_per_m=Value("cost_per_m", float, SHARE),
    flat_rate_m=Value("flat_rate_m", float, (0, MAX_NETWORK_LENGTH_M)),
    nearby_end_scale_m=Value("nearby_end_scale_m", float, DISTANCE_SCALE_M),
    nearby_end_pseudocount=Value("nearby_end_pseudocount", float, PSEUDOCOUNT),
    similarity_share=Value("similarity_share", float, SHARE),
    min_distance_m=Value("min_distance_m", float, DISTANCE_SCALE_M),
    max_similar_trips=Value("max_similar_trips", int, (1, 10_000)),
    similar_pseudocount=Value("similar_pseudocount", float, PSEUDOCOUNT),
    history_turns=Value("history_turns", int, (0, 15)),
    history_pseudocount=Value("history_pseudocount", float, PSEUDOCOUNT),
    rare_turn_count_share=Value("rare_turn_count_share", float, SHARE),
    draws=Value("draws", int, (1, MAX_ROUTE_DRAWS)),
    agreement_power=Value("agreement_power", float, (0, 100)),
)

DESTINATION_CONSTANTS = Record(
    "destinations/constants/",
    DestinationConstants,
    max_goal_states=Value("max_goal_states", int, (0, 100_000)),
    goal_cell_m=Value("goal_cell_m", float, DISTANCE_SCALE_M),
    origin_scale_m=Value("origin_scale_m", float, DISTANCE_SCALE_M),
    prior_weights=Complete(
        Value("prior_weights", NUMBERS_BY_KEY, (0, 1e6)), DestinationConstants().prior_weights
    ),
    spread_share=Value("spread_share", float, SHARE),
    spread_states=Value("spread_states", int, (1, 100)),
    new_place_m=Value("new_place_m", float, DISTANCE_SCALE_M),
    min_new_place_probability=Value("min_new_place_probability", float, POSITIVE_SHARE),
    small_cell_m=Value("small_cell_m", float, DISTANCE_SCALE_M),
    large_cell_m=Value("large_cell_m", float, DISTANCE_SCALE_M),
    same_origin_m=Value("same_origin_m", float, DISTANCE_SCALE_M),
    nearby_origin_m=Value("nearby_origin_m", float, DISTANCE_SCALE_M),
    close_goal_m=Value("close_goal_m", float, DISTANCE_SCALE_M),
    hour_concentration=Value("hour_concentration", float, (0, 100)),
    same_hour_concentration=Value("same_hour_concentration", float, (0, 100)),
    other_day_weight=Value("other_day_weight", float, SHARE),
    detour_probability=Value("detour_probability", float, POSITIVE_SHARE),
    min_log_likelihood=Value("min_log_likelihood", float, (-80, 0)),
    default_speed_mps=Value("default_speed_mps", float, (0.1, 100)),
    speed_window_s=Value("speed_window_s", float, (1, 3600)),
    max_state_length_m=Value("max_state_length_m", float, DISTANCE_SCALE_M),
    max_origin_scales=Value("max_origin_scales", float, (1, 1000)),
    ends_per_pseudocount=Value("ends_per_pseudocount", float, PSEUDOCOUNT),
    from_origin_shift_km=Value("from_origin_shift_km", float, (1e-3, 100)),
    to_go_shift_km=Value("to_go_shift_km", float, (1e-3, 100)),
    typical_gone_m=Value("typical_gone_m", float, DISTANCE_SCALE_M),
    typical_elapsed_s=Value("typical_elapsed_s", float, (1, 86_400)),
    typical_limit_kmh=Value("typical_limit_kmh", float, (1, 1000)),
    pseudocounts=Complete(
        Value("pseudocounts", NUMBERS_BY_KEY, PSEUDOCOUNT), DestinationConstants().pseudocounts
    ),
)

DURATIONS = SplitRecord(
    "durations/",
    DurationModel,
    coefficients=Public(Array("coefficients", FLOAT, NON_NEGATIVE)),
    hourly_factor=Private(Array("hourly_factor", FLOAT, (0.01, 100))),
    start_up_s=Public(Value("start_up_s", float, (0, 3600))),
)

MODEL = SplitRecord(
    "",
    FittedModel,
    is_shared=Private(Value("is_shared", bool)),
    network=Private(NETWORK),
    timezone=Public(Value("timezone", str)),
    elimination_rank=Private(Array("elimination_rank", INT)),
    cost=Private(Array("costs/turn_cost", FLOAT, FINITE)),
    features=Private(_by_feature(Value("costs/features", TEXTS))),
    weights=Private(Array("costs/weights", FLOAT, FINITE)),
    weights_without_offsets=Private(Array("costs/weights_without_offsets", FLOAT, FINITE)),
    link_size_weights=Private(
        _by_feature(Value("costs/link_size_weights", NUMBERS_BY_KEY, FINITE))
    ),
    attribute_values=Private(Array("costs/attribute_values", FLOAT, FINITE)),
    cost_constants=Public(
        Record(
            "costs/constants/",
            CostConstants,
            max_straight_degrees=Value("max_straight_degrees", float, (0, 180)),
            max_soft_degrees=Value("max_soft_degrees", float, (0, 180)),
        )
    ),
    logit_statistics=Private(
        Record(
            "logit/",
            LogitStatistics,
            covariance=Array("covariance", FLOAT),
            cluster_count=Value("clusters", int, NON_NEGATIVE),
            clustered_by=Value("clustered_by", str),
            variance_inflation=Array("variance_inflation", FLOAT),
            unidentified=_by_feature(Value("remarks", dict[str, str])),
            fixed=_by_feature(Value("fixed", TEXTS)),
            information=Array("information", FLOAT, (-1e100, 1e100)),
        )
    ),
    periods=Private(
        Record(
            "periods/", Periods, names=Value("names", TEXTS), period_of_hour=Array("of_hour", INT)
        )
    ),
    effects=Private(EFFECTS),
    travel_times=Private(Array("travel_times_s", FLOAT, NON_NEGATIVE)),
    sample_travel_times=Private(Array("sample_travel_times_s", FLOAT, NON_NEGATIVE)),
    history=Private(Array("history", BYTE)),
    passes=Private(PASSES),
    pass_totals=Private(PASS_TOTALS),
    trip_ends=Private(TRIP_ENDS),
    training=Private(TRAINING),
    gps_calibration=Public(
        Record(
            "gps/",
            GpsCalibration,
            error_scale=Value("error_scale_m", float, POSITIVE),
            speed_changes=Array("speed_changes", FLOAT, SHARE),
            speed_bin_width=Value("speed_bin_width", float, (0.01, 100)),
        )
    ),
    endpoint_choice=Public(
        Record(
            "endpoints/",
            EndpointChoice,
            weights=Complete(
                Value("weights", NUMBERS_BY_KEY, (-1000, 1000)), ENDPOINT_KEYS, may_be_empty=True
            ),
            error_scale_m=Value("error_scale_m", float, DISTANCE_SCALE_M),
            nearby_scale_m=Value("nearby_scale_m", float, DISTANCE_SCALE_M),
            other_end_share=Value("other_end_share", float, SHARE),
            pseudocount=Value("pseudocount", float, PSEUDOCOUNT),
        )
    ),
    rerank_weights=Public(
        Complete(
            Value("routes/weights", NUMBERS_BY_KEY, FINITE),
            [feature.key for feature in ROUTE_FEATURES],
            may_be_empty=True,
        )
    ),
    rerank_probability_scale=Public(Value("routes/probability_scale", float, (1e-3, 1))),
    route_constants=Public(ROUTE_CONSTANTS),
    destination_weights=Public(
        Complete(
            Value("destinations/weights", NUMBERS_BY_KEY, FINITE),
            [feature.key for feature in DESTINATION_FEATURES],
            may_be_empty=True,
        )
    ),
    destination_constants=Public(DESTINATION_CONSTANTS),
    durations=Private(DURATIONS),
    arrival_calibration=Public(
        Record(
            "arrivals/",
            ArrivalCalibration,
            quantiles=Array("quantiles", FLOAT, (-20, 20)),
            levels=Array("levels", FLOAT, (0, 1.000001)),
            shift_s=Value("shift_s", float, (1, 3600)),
        )
    ),
)
