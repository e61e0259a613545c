"""Bring the entries of an older model file up to the present format.

No other module knows of older formats. Each step is frozen: it spells out the names and numbers
of its time, and must not import them from code that may change. A table whose name ends in `_2`
describes format 2, which procab 0.2.0 wrote.
"""

import re
from collections.abc import Callable

import numpy as np

from procab.model.stored import Entries, as_type, convert_keys


def migrate(entries: Entries, version: int) -> Entries:
    """Apply every step after this format version."""
    if version < 1:
        raise ValueError(f"there is no format {version}")
    for step in STEPS[version - 1 :]:
        entries = step(entries)
    return entries


def _format_1_to_2(entries: Entries) -> Entries:
    """Add what format 1 lacked, all empty: context, travel times, reranking and the paths."""
    no_ints = np.zeros(0, np.int64)
    empty_indptr = np.zeros(1, np.int64)
    no_floats = np.zeros(0)
    no_table = np.zeros((0, 0))
    day, hour = np.divmod(np.arange(168), 24)
    times_of_day = ("morning rush", "daytime", "evening rush", "evening", "night")
    time_of_day = (np.digitize(hour, [7, 10, 16, 19, 23]) - 1) % 5
    added: Entries = {
        "network/profile": "car",
        "network/links/link": no_ints,
        "network/links/numbers": no_table,
        "periods/names": [
            f"{days} {time}" for days in ("weekday", "weekend") for time in times_of_day
        ],
        "periods/of_hour": time_of_day + 5 * (day >= 5),
        "travel_times": no_table,
        "lateness/quantiles": np.array([-0.4, 0.0, 0.4]),
        "lateness/levels": np.array([0.1, 0.5, 0.9]),
        "estimates/covariance": no_table,
        "estimates/inflation": no_floats,
        "estimates/clusters": 0,
        "estimates/clustered_by": "",
        "training/routes/bounds": empty_indptr,
        "training/routes/gap": no_floats,
        "training/vehicles_given": np.zeros(0, bool),
        "training/validation_trips": 0,
        "training/offset_penalty": 3.0,
        "training/fixes": 0,
        "training/misfits/gap_ends": np.zeros((0, 4)),
    }
    for matrix in ("effects/features", "effects/weights", "effects/offsets"):
        added |= {
            f"{matrix}/bounds": empty_indptr,
            f"{matrix}/column": no_ints,
            f"{matrix}/value": no_floats,
        }
    for key in (
        *("ends/trip", "ends/hour", "training/vehicle"),
        *(f"training/routes/{name}" for name in ("turns", "trip", "origin", "destination")),
        *(f"training/misfits/{name}" for name in ("closed_segment", "closed_trip", "gap_trip")),
    ):
        added[key] = no_ints
    for key in (
        *("network/links/ids", "network/links/nodes", "network/links/columns"),
        *("effects/factors", "effects/values", "training/vehicles", "training/losses"),
    ):
        added[key] = []
    for key in (
        *("typical_weights", "ranking", "corrections", "estimates/remarks"),
        *("effects/columns", "effects/incident_costs"),
        *("training/gains", "training/dropped_trips", "training/dropped_fixes"),
    ):
        added[key] = {}
    return entries | added


def _format_2_to_3(entries: Entries) -> Entries:
    """Replace English phrases by stable keys, and record the constants of procab 0.2.0."""
    entries = {_rename_key_of_format_2(key): value for key, value in entries.items()}

    def read_numbers(key: str) -> dict[str, float]:
        by_label: dict[str, float] = as_type(dict[str, float], entries[key], key)
        return by_label

    weights = read_numbers("weights")
    # A model from format 1 has no typical weights, and is explained by its own.
    weights_without_offsets = read_numbers("typical_weights") or weights
    if list(weights_without_offsets) != list(weights):
        raise ValueError("its weights and its typical weights name different features")
    remarks = as_type(dict[str, str], entries["logit/remarks"], "remarks")
    factors = as_type(list[str], entries["effects/factors"], "factors")
    # Format 2 kept the ids of links and nodes as their table wrote them, even as 5.0.
    for key in ("network/links/ids", "network/links/nodes"):
        ids = as_type(list[str], entries[key], key)
        entries[key] = [re.sub(r"^(-?[0-9]+)\.0+$", r"\1", text) for text in ids]
    return entries | {
        "costs/features": convert_keys(list(weights), _road_feature_key),
        "costs/weights": np.array(list(weights.values()), np.float64),
        "costs/weights_without_offsets": np.array(
            list(weights_without_offsets.values()), np.float64
        ),
        "logit/remarks": convert_keys(remarks, _road_feature_key),
        "routes/weights": convert_keys(read_numbers("ranking"), ROUTE_KEYS_2.__getitem__),
        "destinations/weights": convert_keys(read_numbers("corrections"), _destination_feature_key),
        "effects/factors": convert_keys(factors, _factor_key),
        "training/gains": convert_keys(read_numbers("training/gains"), _factor_key),
        "effects/incident_costs": convert_keys(
            read_numbers("effects/incident_costs"), lambda kind: kind.replace(" ", "_")
        ),
        "network/timed_closures/schedules": [],
        "network/timed_closures/states": np.zeros((0, 2), np.int64),
        "network/timed_closures/turns": np.zeros((0, 2), np.int64),
        "durations/coefficients": np.zeros((0, 3)),
        "durations/hourly_factor": np.ones(168),
        "durations/start_up_s": 60.0,
        "network/links/defaulted": [],
        "is_shared": False,
        "ends/withheld": 0,
        "training/context_values": np.zeros((0, 0), np.int64),
        "costs/attribute_values": np.zeros((0, 0)),
        "training/mostly_timed": True,
        **CONSTANTS_2,
    }


def _format_3_to_4(entries: Entries) -> Entries:
    """Add what format 3 lacked: the repairs to the map, of which it has none."""
    no_ints = np.zeros(0, np.int64)
    no_pairs = np.zeros((0, 2), np.int64)
    empty_indptr = np.zeros(1, np.int64)
    return _destinations_3_to_4(entries) | {
        "repairs/number": no_ints,
        "repairs/kind": no_ints,
        "repairs/kind_categories": [],
        "repairs/segments": no_ints,
        "repairs/segment_indptr": empty_indptr,
        "repairs/trips": no_ints,
        "repairs/trip_indptr": empty_indptr,
        "repairs/roads/shape": no_pairs,
        "repairs/roads/shape_indptr": empty_indptr,
        "repairs/roads/junction_road": no_pairs,
        "repairs/roads/junction_fraction": np.zeros((0, 2)),
        "repairs/roads/is_two_way": np.zeros(0, bool),
        "repairs/roads/road_class": no_ints,
        "repairs/roads/road_class_categories": [],
        "repairs/roads/speed_kmh": np.zeros(0),
        "training/repair_counts": no_pairs,
        "network/roads/shape_nodes": no_ints,
        "passes/segment": no_ints,
        "passes/seconds": np.zeros(0),
        "passes/indptr": empty_indptr,
        "passes/trip": no_ints,
        "passes/hour": no_ints,
        "pass_totals/segment": no_ints,
        "pass_totals/period": no_ints,
        "pass_totals/hour": no_ints,
        "pass_totals/passes": no_ints,
        "pass_totals/seconds": np.zeros(0),
        "ends/arrival_time": np.zeros(0),
        "ends/arrival_period": no_ints,
        "ends/fixes": np.zeros((0, 4)),
        "endpoints/weights": {},
        "endpoints/error_scale_m": 5.0,
        "endpoints/nearby_scale_m": 20.0,
        "endpoints/other_end_share": 0.3,
        "endpoints/pseudocount": 0.3,
        "routes/weights": _with_zero_route_weights(entries),
        "routes/probability_scale": 1.0,
        "routes/constants/history_turns": 0,
        "routes/constants/history_pseudocount": 4.0,
        "routes/constants/rare_turn_count_share": 0.01,
        "routes/constants/draws": 100,
        "routes/constants/agreement_power": 1.5,
        "network/links/levels": {},
        "network/links/length_m": np.zeros(0),
        "network/links/turns/links": no_pairs,
        "network/links/turns/columns": [],
        "network/links/turns/numbers": np.zeros((0, 0)),
        "network/links/turns/levels": {},
        "costs/link_size_weights": {},
        "training/later_legs": 0,
        "training/first_legs": no_ints,
        "training/weekend_vehicles": 0,
        "training/inputs": {},
        "training/counted_trips": 0,
        "sample_travel_times_s": np.zeros((0, 0)),
        "history": np.zeros(0, np.uint8),
        "training/day_span": no_ints,
        "logit/fixed": [],
        "logit/information": np.zeros((0, 0)),
    }


def _destinations_3_to_4(entries: Entries) -> Entries:
    """Express the prior, which went by the origin alone, in kernels. New features get no weight."""
    entries = dict(entries)
    key = "destinations/constants/min_trip_weight"
    min_trip_weight = as_type(float, entries.pop(key), key)
    prior_weights = {
        "any_origin": min_trip_weight,
        "nearby_origin": 1.0,
        "same_origin": 0.0,
        "any_time": 1.0,
        "same_kind_of_day": 0.0,
        "similar_hour": 0.0,
        "same_hour": 0.0,
        "same_day_and_hour": 0.0,
        "any_vehicle": 1.0,
        "same_vehicle": 0.0,
        "new_place": min_trip_weight,
    }
    key = "destinations/weights"
    weights = as_type(dict[str, float], entries[key], key)
    added = (
        "damped_log_likelihood",
        "damped_by_km_to_go",
        "log_km_to_go*traffic",
        "is_close*traffic",
    )
    return entries | {
        key: weights | dict.fromkeys(added, 0.0) if weights else {},
        "destinations/constants/prior_weights": prior_weights,
        "destinations/constants/same_hour_concentration": 30.0,
    }


# Step `i` turns format `i + 1` into the next.
STEPS: tuple[Callable[[Entries], Entries], ...] = (_format_1_to_2, _format_2_to_3, _format_3_to_4)


def _with_zero_route_weights(entries: Entries) -> dict[str, float]:
    """Give no weight to the route features that format 3 lacked, if the model reranks at all."""
    key = "routes/weights"
    weights: dict[str, float] = as_type(dict[str, float], entries[key], key)
    return weights and weights | {"history": 0.0, "usual_turn_count": 0.0}


def _rename_key_of_format_2(key: str) -> str:
    key = RENAMED_KEYS_2.get(key, key)
    folder, _, name = key.rpartition("/")
    if folder.startswith("effects/"):
        name = {"bounds": "indptr", "column": "indices", "value": "data"}.get(name, name)
    return f"{RENAMED_FOLDERS_2.get(folder, folder)}/{name}" if folder else key


def _road_feature_key(label: str) -> str:
    if label in ROAD_FEATURE_KEYS_2:
        return ROAD_FEATURE_KEYS_2[label]
    for old, new in {"km of ": "class:", "km x ": "attribute:", "link ": "link:"}.items():
        if label.startswith(old):
            return new + label.removeprefix(old)
    raise ValueError(f"there is no feature {label!r}")


def _destination_feature_key(label: str) -> str:
    base_label, _, pace = label.partition(", by ")
    return DESTINATION_KEYS_2[base_label] + PACE_KEYS_2[pace]


def _factor_key(factor: str) -> str:
    return {"period of the week": "period", "vehicle": "vehicle"}.get(factor, f"column:{factor}")


RENAMED_KEYS_2 = {
    "rank": "elimination_rank",
    "cost": "costs/turn_cost",
    "travel_times": "travel_times_s",
    "network/roads/public": "network/roads/accessible",
    "network/roads/with_traffic": "network/roads/direction_allowed",
    "network/roads/kmh": "network/roads/speed_limit_kmh",
    "network/roads/shape_bounds": "network/roads/shape_indptr",
    "ends/first_offset": "ends/first_offset_m",
    "ends/last_offset": "ends/last_offset_m",
    "ends/return_chance": "ends/return_probability",
    "calibration/error_scale": "gps/error_scale_m",
    "estimates/inflation": "logit/variance_inflation",
    "training/marks": "training/fix_hashes",
    "training/routes/bounds": "training/paths/indptr",
    "training/routes/gap": "training/paths/gap_m",
}
RENAMED_FOLDERS_2 = {
    "calibration": "gps",
    "estimates": "logit",
    "lateness": "arrivals",
    "training/routes": "training/paths",
    "training/misfits": "training/map_errors",
}
ROAD_FEATURE_KEYS_2 = {
    "km at under 40 km/h": "speed:0",
    "km at 40 to 55 km/h": "speed:40",
    "km at 56 to 87 km/h": "speed:56",
    "km at 88 and over km/h": "speed:88",
    "km with 1 lane": "lanes:1",
    "km with 2 lanes": "lanes:2",
    "km with 3 or more lanes": "lanes:3",
    "straight on": "turn:straight",
    "soft left": "turn:soft_left",
    "hard left": "turn:hard_left",
    "soft right": "turn:soft_right",
    "hard right": "turn:hard_right",
    "u-turn": "turn:u_turn",
    "traffic signals": "signals",
    "roundabout": "roundabout",
    "change of street": "street_change",
    "km": "length",
    "minutes at the limit": "free_flow_time",
    "minutes as driven": "observed_time",
}
ROUTE_KEYS_2 = {
    "merit of the ends": "endpoint_score",
    "near the origin": "origin_proximity",
    "near the destination": "destination_proximity",
    "trips began here": "starts_here",
    "trips ended here": "ends_here",
    "cost of the journey": "least_cost",
    "log of the length": "log_length",
    "km known to the driver": "familiar_km",
    "share driven by similar trips": "similar_share",
}
DESTINATION_KEYS_2 = {
    "size": "log_size",
    "is an exit": "is_exit",
    "ends here": "ends_goal",
    "ends close by": "ends_small_cell",
    "ends in the area": "ends_large_cell",
    "starts close by": "starts_small_cell",
    "prior": "log_prior",
    "ends from the same spot": "same_origin",
    "ends from nearby": "nearby_origin",
    "ends at this hour": "hour_small_cell",
    "ends in the area at this hour": "hour_large_cell",
    "ends of this vehicle": "vehicle_large_cell",
    "ends of this vehicle here": "vehicle_goal",
    "ends of this vehicle from nearby": "vehicle_origin",
    "ends of this vehicle from nearby at this hour": "vehicle_origin_hour",
    "km from the origin": "km_from_origin",
    "log km from the origin": "log_km_from_origin",
    "ends of trips that came this way": "passed_large_cell",
    "ends close by of trips that came this way": "passed_small_cell",
    "progress": "log_likelihood",
    "progress, detours allowed": "detour_log_likelihood",
    "km to go": "km_to_go",
    "ends of trips like this one": "passed_origin",
    "log km to go": "log_km_to_go",
    "close": "is_close",
}
PACE_KEYS_2 = {
    "": "",
    "speed": "*speed",
    "km gone": "*km_gone",
    "minutes gone": "*time_gone",
    "speed limit": "*speed_limit",
}
CONSTANTS_2: Entries = {
    "network/roads/road_class_categories": (
        *("motorway", "trunk", "primary", "secondary", "tertiary", "unclassified", "residential"),
        *("living_street", "service", "link", "cycleway", "path", "footway", "steps"),
    ),
    "costs/constants/max_straight_degrees": 30,
    "costs/constants/max_soft_degrees": 110,
    "gps/speed_bin_width": 0.5,
    "arrivals/shift_s": 30,
    "routes/constants/snap_scale_m": 6.0,
    "routes/constants/cost_weight": 0.7,
    "routes/constants/end_count_weight": 0.5,
    "routes/constants/end_pseudocount": 0.3,
    "routes/constants/cost_per_m": 0.004,
    "routes/constants/flat_rate_m": 2e9,
    "routes/constants/nearby_end_scale_m": 15.0,
    "routes/constants/nearby_end_pseudocount": 0.1,
    "routes/constants/similarity_share": 0.1,
    "routes/constants/min_distance_m": 50.0,
    "routes/constants/max_similar_trips": 50,
    "routes/constants/similar_pseudocount": 0.3,
    "destinations/constants/max_goal_states": 4000,
    "destinations/constants/goal_cell_m": 250.0,
    "destinations/constants/origin_scale_m": 700.0,
    "destinations/constants/min_trip_weight": 0.02,
    "destinations/constants/spread_share": 0.4,
    "destinations/constants/spread_states": 12,
    "destinations/constants/new_place_m": 200.0,
    "destinations/constants/min_new_place_probability": 0.01,
    "destinations/constants/small_cell_m": 170.0,
    "destinations/constants/large_cell_m": 900.0,
    "destinations/constants/same_origin_m": 100.0,
    "destinations/constants/nearby_origin_m": 300.0,
    "destinations/constants/close_goal_m": 300.0,
    "destinations/constants/hour_concentration": 3.0,
    "destinations/constants/other_day_weight": 0.3,
    "destinations/constants/detour_probability": 0.01,
    "destinations/constants/min_log_likelihood": -25.0,
    "destinations/constants/default_speed_mps": 5.0,
    "destinations/constants/speed_window_s": 25.0,
    "destinations/constants/max_state_length_m": 500.0,
    "destinations/constants/max_origin_scales": 12.0,
    "destinations/constants/ends_per_pseudocount": 20.0,
    "destinations/constants/from_origin_shift_km": 0.2,
    "destinations/constants/to_go_shift_km": 0.1,
    "destinations/constants/typical_gone_m": 1000.0,
    "destinations/constants/typical_elapsed_s": 180.0,
    "destinations/constants/typical_limit_kmh": 50.0,
    "destinations/constants/pseudocounts": {
        "same_origin": 20.0,
        "nearby_origin": 30.0,
        "hour_small_cell": 200.0,
        "hour_large_cell": 100.0,
        "vehicle_large_cell": 20.0,
        "vehicle_goal": 2.0,
        "vehicle_origin": 1.0,
        "vehicle_origin_hour": 0.3,
        "passed_large_cell": 5.0,
        "passed_small_cell": 30.0,
        "passed_origin": 3.0,
    },
}
