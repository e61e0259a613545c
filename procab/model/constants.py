"""The constants that a model's weights were fitted under.

A model stores them, and predictions read them from the model. So a new default changes only the
models that are fitted afterwards.
"""

from dataclasses import dataclass, field

from procab.network import MAX_SOFT_TURN_DEGREES, MAX_STRAIGHT_DEGREES

# The most routes that a model may draw for one query. The seeds of the draws depend on it.
MAX_ROUTE_DRAWS = 100


@dataclass(frozen=True)
class CostConstants:
    """The angles that divide turns into straight, ordinary and sharp ones."""

    max_straight_degrees: float = MAX_STRAIGHT_DEGREES
    max_soft_degrees: float = MAX_SOFT_TURN_DEGREES


@dataclass(frozen=True)
class RouteConstants:
    """The constants of the choice of end segments, and of the features that rerank routes.

    Attributes:
        snap_scale_m: An end segment's weight falls by a factor of e over this distance from the
            query's point.
        cost_weight: The weight of the least cost between two end segments in their score.
        end_count_weight: The weight of the log number of trips that began or ended on a segment.
        end_pseudocount: The pseudocount that is added to that number of trips.
        cost_per_m: The typical cost of driving, for the parts of the two end segments.
        flat_rate_m: So many metres of such a part have that cost. Any more have the segment's own,
            which for a short segment would be mostly that of its junction.
        nearby_end_scale_m: An earlier trip's end counts less by a factor of e over this distance
            along the segment.
        nearby_end_pseudocount: The pseudocount that is added to the count of such nearby ends.
        similarity_share: A trip's similarity falls by a factor of e when its ends lie this share
            of the query's straight distance, plus `min_distance_m`, from the query's.
        min_distance_m: The metres added to distances and lengths, to keep them away from zero.
        max_similar_trips: Only this many of the most similar trips count.
        similar_pseudocount: The pseudocount that is added to those trips' total similarity.
        history_turns: A turn's probability depends on up to this many turns before it.
        history_pseudocount: The estimate after a shorter history counts as this many trips.
        rare_turn_count_share: This share of the largest count is added to the count of trips with
            a route's number of turns.
        draws: The fewest routes that are drawn for a query, to be reranked. This is divided by the
            probability of the query's likeliest route, up to `MAX_ROUTE_DRAWS`.
        agreement_power: The routes' probabilities are raised to this power when their expected
            agreement is computed. Above 1, it favours agreement with the likelier routes.
    """

    snap_scale_m: float = 6.0
    cost_weight: float = 0.7
    end_count_weight: float = 0.5
    end_pseudocount: float = 0.3
    cost_per_m: float = 0.004
    flat_rate_m: float = 200.0
    nearby_end_scale_m: float = 15.0
    nearby_end_pseudocount: float = 0.1
    similarity_share: float = 0.1
    min_distance_m: float = 50.0
    max_similar_trips: int = 50
    similar_pseudocount: float = 0.3
    history_turns: int = 7
    history_pseudocount: float = 4.0
    rare_turn_count_share: float = 0.01
    draws: int = 6
    agreement_power: float = 1.0


# The keys of the kernels by which the prior over goals weighs a training trip, each from the widest
# to the narrowest; and of the weight that it leaves for a new place.
ORIGIN_KERNELS = ("any_origin", "nearby_origin", "same_origin")
TIME_KERNELS = ("any_time", "same_kind_of_day", "similar_hour", "same_hour", "same_day_and_hour")
VEHICLE_KERNELS = ("any_vehicle", "same_vehicle")
NEW_PLACE = "new_place"


def _default_prior_weights() -> dict[str, float]:
    """Give the weights of a prior that goes by the origin alone."""
    unused = dict.fromkeys((*ORIGIN_KERNELS, *TIME_KERNELS, *VEHICLE_KERNELS), 0.0)
    by_origin = {"any_origin": 0.02, "nearby_origin": 1.0, NEW_PLACE: 0.02}
    return unused | by_origin | {"any_time": 1.0, "any_vehicle": 1.0}


def _default_pseudocounts() -> dict[str, float]:
    return {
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
    }


@dataclass(frozen=True)
class DestinationConstants:
    """The constants of the goals, of their prior, and of the features that correct it.

    Attributes:
        max_goal_states: On a map with more states, those where no trip has ended share a goal.
        goal_cell_m: The width of the grid cells within which such states share a goal.
        origin_scale_m: The prior's kernel for a nearby origin falls by a factor of e over this
            distance between a training trip's origin and that of the trip under way.
        prior_weights: The weights of the prior's kernels and of a new place, by key. Unlike the
            other constants they are learned, before the weights that depend on them.
        spread_share: The share of each observed end that is spread over the nearest states.
        spread_states: The number of states that it is spread over.
        new_place_m: An end with no other this near was a new place. The share of such ends is
            the probability of the next new place.
        min_new_place_probability: The floor of the probability of a new place.
        small_cell_m: The width of the small grid cells in which trip ends are counted.
        large_cell_m: The width of the large grid cells.
        same_origin_m: The distance scale for trips that began at the same spot.
        nearby_origin_m: The distance scale for trips that began nearby.
        close_goal_m: The distance scale for a goal that is close to the vehicle.
        hour_concentration: The von Mises concentration with which hours of the day are alike.
        same_hour_concentration: The same, for hours that are nearly equal.
        other_day_weight: How alike a weekday and a weekend day are.
        detour_probability: The share of trips that end at a goal which their route makes unlikely.
        min_log_likelihood: The floor of a goal's relative log-likelihood.
        default_speed_mps: The speed of a vehicle whose log has no times.
        speed_window_s: A vehicle's speed is measured over at least this long.
        max_state_length_m: A state's share of the trips to new places grows with its length, up
            to this one.
        max_origin_scales: A trip that began more than this many times `nearby_origin_m` away is
            left out of the features.
        ends_per_pseudocount: The distribution of all trips' ends is smoothed with one more end for
            this many real ones.
        from_origin_shift_km: Added to a goal's distance from the origin before the logarithm.
        to_go_shift_km: Added to its distance from the vehicle likewise.
        typical_gone_m: The distance gone at which that measure of pace has no effect.
        typical_elapsed_s: The same for the time gone.
        typical_limit_kmh: The same for the speed limit.
        pseudocounts: For each feature that compares some trips' ends with those of all trips, by
            key: the number of ordinary trips that are added to smooth the ratio.
    """

    max_goal_states: int = 4000
    goal_cell_m: float = 250.0
    origin_scale_m: float = 700.0
    prior_weights: dict[str, float] = field(default_factory=_default_prior_weights)
    spread_share: float = 0.4
    spread_states: int = 12
    new_place_m: float = 200.0
    min_new_place_probability: float = 0.01
    small_cell_m: float = 170.0
    large_cell_m: float = 900.0
    same_origin_m: float = 100.0
    nearby_origin_m: float = 300.0
    close_goal_m: float = 300.0
    hour_concentration: float = 3.0
    same_hour_concentration: float = 30.0
    other_day_weight: float = 0.3
    detour_probability: float = 0.01
    min_log_likelihood: float = -25.0
    default_speed_mps: float = 5.0
    speed_window_s: float = 25.0
    max_state_length_m: float = 500.0
    max_origin_scales: float = 12.0
    ends_per_pseudocount: float = 20.0
    from_origin_shift_km: float = 0.2
    to_go_shift_km: float = 0.1
    typical_gone_m: float = 1000.0
    typical_elapsed_s: float = 180.0
    typical_limit_kmh: float = 50.0
    pseudocounts: dict[str, float] = field(default_factory=_default_pseudocounts)
