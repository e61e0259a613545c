"""Score each trip's route: its probability, its percentile, and its detour from the likeliest."""

import geopandas as gpd
import numpy as np

from procab._util import (
    ArrayDict,
    Floats,
    Ints,
    distances,
    group_sums,
    indptr_from_starts,
    run_starts,
)
from procab.analysis.score.detours import DetourMeter
from procab.context import TripContext
from procab.core.maxent import ObservedPaths
from procab.core.paths import Walks
from procab.io import iso_times
from procab.learn import bridgeable_gaps
from procab.matching import Matches, to_observed_paths, why_no_path
from procab.model import ContextCosts
from procab.network import Network
from procab.predict import Answer, UnanswerableError, answer_frame

# The percentile is a Monte Carlo estimate from this many routes.
SAMPLED_ROUTES = 500
COLUMNS = ["log_probability", "percentile", "length_m", "expected_m", "extra_m", "left_at"]


def score_trips(meter: DetourMeter, matches: Matches) -> gpd.GeoDataFrame:
    """Score each matched trip under the costs of its context, with a row for each trip."""
    network = meter.network
    paths = to_observed_paths(matches, network)
    path_indptr = np.searchsorted(paths.trip, np.arange(len(matches) + 1))
    first_piece, last_piece = matches.routable_end_pieces(network)
    geometry = matches.geometry(network)
    state = matches.states(network)
    no_path_reason = why_no_path(matches, network)

    def score_trip(trip: int, context_costs: ContextCosts) -> list[Answer]:
        path_rows = np.arange(path_indptr[trip], path_indptr[trip + 1])
        if not len(path_rows):
            raise UnanswerableError(no_path_reason[trip])
        first, last = first_piece[trip], last_piece[trip]
        walks = context_costs.walks.between(state[first], state[last])
        log_prob, sampled_log_probs = _log_probabilities(walks, paths.take(path_rows))
        pieces = {name: column[first : last + 1] for name, column in matches.pieces.items()}
        return [
            {
                "log_probability": round(log_prob, 4) + 0.0,  # Adding zero turns -0.0 into 0.0.
                "percentile": round(100 * (sampled_log_probs <= log_prob + 1e-9).mean(), 1),
                **_compare_with_likeliest(network, walks, pieces, state[first], state[last]),
                "geometry": geometry[trip],
            }
        ]

    groups = meter.cost_cache.groups(TripContext.from_trips(matches.trips))
    scores = answer_frame(matches.trips, groups, score_trip, COLUMNS)
    for name, column in meter.measure(matches).set_axis(scores.index).items():
        scores.insert(list(scores).index("error"), name, column.where(scores["error"].isna()))
    return scores


def _log_probabilities(walks: Walks, driven: ObservedPaths) -> tuple[float, Floats]:
    """Compute the log probability of one trip's route, and of random routes between the same ends.

    Short gaps are summed out, so that a U-turn in mid-street cannot hide a detour. Nothing is known
    across other gaps, so they cut the trip into legs, and each leg is judged between its own ends.
    """
    follows_bridge = bridgeable_gaps(walks, driven)
    precedes_bridge = np.roll(follows_bridge, -1)
    leg_origins = driven.origin[~follows_bridge]
    leg_destinations = driven.destination[~precedes_bridge]
    log_normaliser = walks.log_pairs(leg_origins, leg_destinations).sum()
    gap_ends = driven.destination[precedes_bridge], driven.origin[follows_bridge]
    log_sum_over_gaps = walks.log_pairs(*gap_ends).sum()
    log_prob = log_sum_over_gaps - walks.cost[driven.arcs].sum() - log_normaliser

    sampled_costs = np.zeros(SAMPLED_ROUTES)
    for origin, destination in zip(leg_origins, leg_destinations, strict=True):
        turns, indptr = walks.draw(np.full(SAMPLED_ROUTES, origin), destination, seed=destination)
        sampled_costs += group_sums(walks.cost[turns], indptr)
    return min(log_prob, 0.0), -sampled_costs - log_normaliser


def _compare_with_likeliest(
    network: Network, walks: Walks, pieces: ArrayDict, first_state: int, last_state: int
) -> Answer:
    """Compare one trip's pieces with the likeliest route between their first and last states."""
    segment = pieces["segment"]
    start, end = pieces["start"], pieces["end"]
    shapes = network.shapes
    gaps_m = distances(
        shapes.point_at(segment[:-1], end[:-1]), shapes.point_at(segment[1:], start[1:])
    )
    length_m = network.known_m((end - start).sum() + gaps_m[pieces["starts_run"][1:]].sum())
    try:
        turns = walks.cheapest.walk(first_state, last_state)
    except LookupError:
        return {
            "length_m": round(length_m, 1),
            "expected_m": np.nan,
            "extra_m": np.nan,
            "left_at": None,
        }
    expected_segments = np.append(segment[0], network.turn_segments[1][turns])
    expected_m = max(shapes.length[expected_segments[:-1]].sum() - start[0] + end[-1], 0)
    expected_m = network.known_m(expected_m)
    return {
        "length_m": round(length_m, 1),
        "expected_m": round(expected_m, 1),
        "extra_m": round(length_m - expected_m, 1) + 0.0,
        "left_at": _describe_longest_deviation(network, pieces, expected_segments),
    }


def _describe_longest_deviation(
    network: Network, pieces: ArrayDict, expected_segments: Ints
) -> Answer | None:
    """Say where the longest run of pieces off the expected route begins; None if there is none."""
    segment = pieces["segment"]
    is_off_route = ~np.isin(segment, expected_segments)
    if not is_off_route.any():
        return None
    run_indptr = indptr_from_starts(run_starts(is_off_route))
    off_route_m = group_sums((pieces["end"] - pieces["start"]) * is_off_route, run_indptr)
    piece = int(run_indptr[off_route_m.argmax()])
    point = network.shapes.point_at(segment[[piece]], pieces["start"][[piece]])
    lon, lat = network.shapes.unproject(point)[0].tolist()
    last_shared = np.argmax(expected_segments == segment[piece - 1])
    expected_next = expected_segments.take(last_shared + 1, mode="clip")
    both = np.array([segment[piece], expected_next])
    road, expected_road = network.street_names(both)
    way, expected_way = network.way_ids[both].tolist()
    return {
        "lat": lat,
        "lon": lon,
        "time": iso_times(pieces["entered"][[piece]].round())[0],
        "road": road or None,
        "expected_road": expected_road or None,
        "way": way,
        "expected_way": expected_way,
        "for_m": round(network.known_m(off_route_m.max()), 1),
    }
