"""Sum a route's probability over all the first and last segments that its query may have.

Ends that differ by a few metres give much the same route. So a walk counts as the route if it
drives the route's core: all but the first and the last `END_M`.
"""

import numpy as np

from procab._util import Floats, Ints, group_ids, group_sums, indptr_from_sizes, take_groups
from procab.core.maxent import group_softmax
from procab.core.paths import Walks
from procab.predict.routing.candidates import CandidateRoutes
from procab.predict.routing.endpoints import EndpointPairs

END_M = 50
# Less likely endpoint pairs are not worth their sums over walks.
MIN_PAIR_PROBABILITY = 0.005


def end_shares(routes: CandidateRoutes) -> Floats:
    """Compute the factor by which the choice of ends lowers each route's probability.

    Each endpoint pair adds its own probability, times how likely its walks are to drive the route's
    core compared with those of the route's own pair, but no more than once.
    """
    endpoints = routes.endpoints
    pair_probability, _ = group_softmax(endpoints.score, endpoints.indptr)
    pair, indptr = take_groups(endpoints.indptr, routes.query)
    route = group_ids(indptr)
    is_kept = (pair_probability[pair] >= MIN_PAIR_PROBABILITY) | (pair == routes.pair[route])
    pair = pair[is_kept]
    route = route[is_kept]
    indptr = indptr_from_sizes(np.bincount(route))

    first, last = _core_ends(routes)
    log_odds = log_passing(routes.walks, endpoints, pair, first[route], last[route])
    own_log_odds = log_odds[pair == routes.pair[route]]
    ratio = np.exp(np.minimum(log_odds - own_log_odds[route], 0))
    share = np.minimum(group_sums(pair_probability[pair] * ratio, indptr), 1)
    return np.where(routes.length > 2 * END_M, share, 1.0)


def log_passing(
    walks: Walks, endpoints: EndpointPairs, pair: Ints, first: Ints, last: Ints
) -> Floats:
    """Compute `log(Z[start, first] Z[last, stop] / Z[start, stop])` for each of some pairs.

    Less the cost of a path from `first` to `last`, that is the log-probability that a walk between
    the pair's ends drives the path.
    """
    start, stop = endpoints.start.state[pair], endpoints.stop.state[pair]
    log_sums = _log_sums(walks, start, first) + _log_sums(walks, last, stop)
    return log_sums - _log_sums(walks, start, stop)


def _log_sums(walks: Walks, origins: Ints, goals: Ints) -> Floats:
    """Compute `log Z` for each pair of states, but only once for equal pairs."""
    state_count = walks.graph.size
    codes, inverse = np.unique(origins * state_count + goals, return_inverse=True)
    return walks.log_pairs(*np.divmod(codes, state_count))[inverse]


def _core_ends(routes: CandidateRoutes) -> tuple[Ints, Ints]:
    """Find the states that each route is on after `END_M`, and as far before its end."""
    # Whole metres add up exactly, so that the other routes of the batch make no difference.
    along_m = indptr_from_sizes(np.ceil(routes.metres).astype(np.int64))
    starts, stops = routes.state_indptr[:-1], routes.state_indptr[1:]
    first = np.searchsorted(along_m, along_m[starts] + END_M, "right") - 1
    last = np.searchsorted(along_m, along_m[stops] - END_M) - 1
    first = np.minimum(first, stops - 1)
    return routes.states[first], routes.states[np.maximum(last, first)]
