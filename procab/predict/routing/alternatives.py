"""Alternative routes by the via-node method: the cheapest route through each state in turn."""

import numpy as np

from procab._util import Floats, Ints, group_ids, take_groups
from procab.predict.routing._alternatives import ViaSearch, select_different
from procab.predict.routing.candidates import CandidateRoutes

# Two routes count as different if they have no more than this share of the shorter in common.
MAX_OVERLAP = 0.75
MAX_VIA_STATES = 4000
# A state is not tried if the route through it costs this much more: exp(-40) is negligible.
MAX_DETOUR_COST = 40.0
# The search finds this many more different routes than are wanted, as reranking may prefer them.
SPARE_ROUTES = 1
# Between links or nodes, a pair of segments that scores this much less gives no alternative.
ALTERNATIVE_MARGIN = 20.0


def add_via_routes(
    best: CandidateRoutes, indices: Ints, junction: Ints, count: int
) -> CandidateRoutes:
    """List some of the best routes, each followed by the candidates for `count` alternatives.

    These have no loops and differ from the best route. They have its endpoints, except that any
    segments of a link or a node will do. `junction` numbers the start of each state.
    """
    endpoints = best.endpoints
    pair, indptr = take_groups(endpoints.indptr, best.query[indices])
    route = indices[group_ids(indptr)]
    is_rival = endpoints.score[pair] > endpoints.score[best.pair[route]] - ALTERNATIVE_MARGIN
    is_rival &= endpoints.queries.has_fixed_ends[best.query[route]]
    is_rival |= pair == best.pair[route]
    pair = pair[is_rival]
    route = route[is_rival]

    length = best.network.state_length
    start = endpoints.start.take(pair)
    stop = endpoints.stop.take(pair)
    ends = np.column_stack([start.state, stop.state])
    end_m = np.column_stack([length[start.state] - start.offset, stop.offset])
    entries, state_indptr = take_groups(best.state_indptr, route)
    search = ViaSearch(best.walks, length, junction, MAX_OVERLAP, MAX_DETOUR_COST, MAX_VIA_STATES)
    via_turns, via_indptr, found = search.find(
        ends, end_m, state_indptr, best.states[entries], best.length[route], count + SPARE_ROUTES
    )

    turns = np.append(best.turns, via_turns)
    indptr = np.append(best.indptr, len(best.turns) + via_indptr[1:])
    pair = np.append(best.pair, np.repeat(pair, found))
    listed = np.append(indices, np.arange(len(best.pair), len(pair)))
    listed = listed[np.argsort(np.append(indices, np.repeat(route, found)), kind="stable")]
    entries, indptr = take_groups(indptr, listed)
    selection = pair[listed], turns[entries], indptr
    return CandidateRoutes.along(best.network, best.walks, endpoints, *selection)


def select_alternatives(routes: CandidateRoutes, probability: Floats, count: int) -> Ints:
    """Greedily pick up to `count` alternatives to the first of each query's routes.

    They come likeliest first, and differ from the first route and from each other.
    """
    indptr = routes.query_indptr
    likeliest_first = np.lexsort((-probability, group_ids(indptr)))
    shared_m = routes.shared_metres()
    return select_different(indptr, likeliest_first, shared_m, probability, MAX_OVERLAP, count)
