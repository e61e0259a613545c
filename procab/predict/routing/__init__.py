"""Routes, their alternatives, traffic assignment, and matrices.

A query passes through these modules in turn:

- `locator` finds its points, links, nodes or zones on the network. A zone has `connectors`.
- `end_positions` scores the positions at which it may begin and end, by `endpoint_features`.
- `endpoints` scores the pairs of those.
- `candidates` samples routes between the likely pairs.
- `route_features` computes the features by which they are reranked.
- `predictor` chooses one route, and `alternatives` finds others that differ from it.
- `habits` overrules that choice where one driver keeps repeating a route.
- `normalisers` turns reranked scores into probabilities.
- `end_shares` counts the choice of ends into the probability.

`flows` shares the first three steps, and then sums over all routes, in `loading` and `select_link`.
Many trips from one link or node take a shorter way, by `origin_loading`.
`matrix` shares the first two, and then skims the network once for each origin.
"""

from procab.predict.routing._agreement import agreement_scores
from procab.predict.routing.answers import RouteAnswers, answer_queries, describe_routes
from procab.predict.routing.candidates import CandidateRoutes
from procab.predict.routing.connectors import connect_places
from procab.predict.routing.endpoint_features import EndFeatures
from procab.predict.routing.endpoints import EndpointChooser, EndpointPairs
from procab.predict.routing.flows import assign_demand, flow_frame, segment_table
from procab.predict.routing.locator import BAD_TIME_ERROR, QueryLocator
from procab.predict.routing.matrix_frames import skim_places
from procab.predict.routing.normalisers import estimate_log_normalisers
from procab.predict.routing.predictor import RoutePredictor
from procab.predict.routing.queries import DESTINATION, ORIGIN, RouteQueries
from procab.predict.routing.route_features import RouteFeatures

__all__ = [
    "BAD_TIME_ERROR",
    "DESTINATION",
    "ORIGIN",
    "CandidateRoutes",
    "EndFeatures",
    "EndpointChooser",
    "EndpointPairs",
    "QueryLocator",
    "RouteAnswers",
    "RouteFeatures",
    "RoutePredictor",
    "RouteQueries",
    "agreement_scores",
    "answer_queries",
    "assign_demand",
    "connect_places",
    "describe_routes",
    "estimate_log_normalisers",
    "flow_frame",
    "segment_table",
    "skim_places",
]
