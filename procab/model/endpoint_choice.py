"""The parameters of the logit that chooses a route's first and last segments.

`procab.predict.routing` computes its features.
"""

from dataclasses import dataclass, field

# The features of a position near the origin, or near the destination.
END_FEATURES = (
    "distance",
    "log_distance",
    "on_the_right",
    "undriven",
    "trip_ends",
    "nearby_trips",
    "similar_trips",
    "own_trips",
)
END_NAMES = ("origin", "destination")
# The keys of the weights: the features of both ends, and the least cost between them.
ENDPOINT_KEYS = (*(f"{end}:{feature}" for end in END_NAMES for feature in END_FEATURES), "cost")


@dataclass(frozen=True)
class EndpointChoice:
    """The weights of the logit, and the constants that they were fitted under.

    Attributes:
        weights: The weight of each of `ENDPOINT_KEYS`. Without any, `RouteConstants` scores the
            ends, and a route's probability is conditional on them.
        error_scale_m: The metres added to a distance before its logarithm. Within about this
            distance of a road's centre line, a point's side is uncertain.
        nearby_scale_m: An earlier trip counts less by a factor of e over this distance between its
            fix and the query's point.
        other_end_share: As a similar trip, it also counts less by a factor of e when its other end
            lies this share of the query's straight distance from the query's.
        pseudocount: The pseudocount that is added to each kernel count of trips.
    """

    weights: dict[str, float] = field(default_factory=dict)
    error_scale_m: float = 5.0
    nearby_scale_m: float = 20.0
    other_end_share: float = 0.3
    pseudocount: float = 0.3
