"""Sum a route's probability over all the first and last segments that its query may have.

Ends that differ by a few metres give much the same route. So a walk counts as the route if it
drives the route's core: all but the first and the last `END_M`.
"""

import numpy as np

from procab._util import Floats, Ints
from procab.core.paths import Walks
from procab.predict.routing._probabilities import core_ends, likely_pairs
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
    pair, probability, indptr = likely_pairs(routes, MIN_PAIR_PROBABILITY)
    log_odds = log_passing(routes.walks, routes.endpoints, pair, indptr, *core_ends(routes, END_M))
    own_log_odds = log_odds[indptr[:-1]].repeat(indptr[1:] - indptr[:-1])
    ratio = np.exp(np.minimum(log_odds - own_log_odds, 0))
    share = np.minimum(np.add.reduceat(probability * ratio, indptr[:-1]), 1)
    return np.where(routes.length > 2 * END_M, share, 1.0)


def log_passing(
    walks: Walks, endpoints: EndpointPairs, pair: Ints, indptr: Ints, first: Ints, last: Ints
) -> Floats:
    """Compute `log(Z[start, first] Z[last, stop] / Z[start, stop])` for each of some pairs.

    `indptr` groups the pairs by path, and each path leads from `first` to `last`. Less the path's
    cost, the result is the log-probability that a walk between the pair's ends drives it.
    """
    sizes = indptr[1:] - indptr[:-1]
    start = endpoints.start.state[pair]
    stop = endpoints.stop.state[pair]
    origins = np.array([start, last.repeat(sizes), start]).ravel("F")
    goals = np.array([first.repeat(sizes), stop, stop]).ravel("F")
    log_sums = walks.log_pairs(origins, goals, 3 * indptr)
    return log_sums[0::3] + log_sums[1::3] - log_sums[2::3]
