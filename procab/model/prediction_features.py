"""The features that rerank routes and correct the posterior over destinations.

A model keeps their weights by key. The package `predict` computes their values.
"""

from procab.core.maxent import Feature

# `explain` shows these labels.
ROUTE_FEATURES = (
    Feature("endpoint_score", "endpoints", "nat", "merit of the ends"),
    Feature("origin_proximity", "endpoints", "nat", "near the origin"),
    Feature("destination_proximity", "endpoints", "nat", "near the destination"),
    Feature("starts_here", "endpoints", "log count", "trips began here"),
    Feature("ends_here", "endpoints", "log count", "trips ended here"),
    Feature("least_cost", "endpoints", "nat", "cost of the journey"),
    Feature("log_length", "route", "log m", "log of the length"),
    Feature("familiar_km", "route", "km", "km known to the driver"),
    Feature("similar_share", "route", "share", "share driven by similar trips"),
    Feature("history", "route", "nat", "turns likely after those before"),
    Feature("usual_turn_count", "route", "log count", "trips with as many turns"),
)

# The kind of a destination feature says when its values can be computed.
STATIC = "static"
AT_DEPARTURE = "at departure"
ON_STATE = "on a state"
AT_FIX = "at a fix"
BY_PACE = "by pace"

# How far a trip still has to go depends on its pace. So two features of that distance enter alone,
# and multiplied by each of five measures of pace. These are the suffixes of the keys and labels.
_PACE_SUFFIXES = {
    "": "",
    "*speed": ", by speed",
    "*km_gone": ", by km gone",
    "*time_gone": ", by minutes gone",
    "*speed_limit": ", by speed limit",
    "*traffic": ", by traffic",
}
# Fitting relies on this order: by kind, as the kinds are listed above.
DESTINATION_FEATURES = (
    Feature("log_size", STATIC, "log ratio", "size"),
    Feature("is_exit", STATIC, "flag", "is an exit"),
    Feature("ends_goal", STATIC, "log count", "ends at the goal"),
    Feature("ends_small_cell", STATIC, "log count", "ends close by"),
    Feature("ends_large_cell", STATIC, "log count", "ends in the area"),
    Feature("starts_small_cell", STATIC, "log count", "starts close by"),
    Feature("log_prior", AT_DEPARTURE, "nat", "prior"),
    Feature("same_origin", AT_DEPARTURE, "log ratio", "ends from the same spot"),
    Feature("nearby_origin", AT_DEPARTURE, "log ratio", "ends from nearby"),
    Feature("hour_small_cell", AT_DEPARTURE, "log ratio", "ends at this hour"),
    Feature("hour_large_cell", AT_DEPARTURE, "log ratio", "ends in the area at this hour"),
    Feature("vehicle_large_cell", AT_DEPARTURE, "log ratio", "ends of this vehicle"),
    Feature("vehicle_goal", AT_DEPARTURE, "log ratio", "ends of this vehicle here"),
    Feature("vehicle_origin", AT_DEPARTURE, "log ratio", "ends of this vehicle from nearby"),
    Feature("vehicle_origin_hour", AT_DEPARTURE, "log ratio", "those ends at this hour"),
    Feature("km_from_origin", AT_DEPARTURE, "km", "km from the origin"),
    Feature("log_km_from_origin", AT_DEPARTURE, "log km", "log km from the origin"),
    Feature("passed_large_cell", ON_STATE, "log ratio", "ends of trips that came this way"),
    Feature("passed_small_cell", ON_STATE, "log ratio", "ends close by of those trips"),
    Feature("log_likelihood", AT_FIX, "nat", "log-likelihood of the route so far"),
    Feature("detour_log_likelihood", AT_FIX, "nat", "log-likelihood with detours allowed"),
    Feature("damped_log_likelihood", AT_FIX, "log nat", "log-likelihood, damped"),
    Feature("damped_by_km_to_go", AT_FIX, "log nat", "log-likelihood, damped, by log km to go"),
    Feature("km_to_go", AT_FIX, "km", "km to go"),
    Feature("passed_origin", AT_FIX, "log ratio", "ends of trips like this one"),
    *(
        Feature(f"log_km_to_go{key}", BY_PACE, "log km", f"log km to go{label}")
        for key, label in _PACE_SUFFIXES.items()
    ),
    *(
        Feature(f"is_close{key}", BY_PACE, "share", f"close{label}")
        for key, label in _PACE_SUFFIXES.items()
    ),
)
