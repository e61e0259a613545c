from ._agreement import agreement_scores
from ._probabilities import estimate_log_normalisers
from .answers import RouteAnswers, answer_queries, describe_routes
from .candidates import CandidateRoutes, RouteSample, sample_routes
from .connectors import Connectors, connect_places
from .endpoint_features import EndFeatures
from .endpoints import EndpointChooser, EndpointPairs
from .fastest import FastestRouter
from .flows import assign_demand, flow_frame, segment_table
from .locator import BAD_TIME_ERROR, QueryLocator
from .matrix import Skimmer
from .matrix_frames import skim_places
from .predictor import RoutePredictor
from .queries import DESTINATION, ORIGIN, RouteQueries
from .route_features import RouteFeatures
from .via_points import ViaRouter

__all__ = [
    "BAD_TIME_ERROR",
    "DESTINATION",
    "ORIGIN",
    "CandidateRoutes",
    "Connectors",
    "EndFeatures",
    "EndpointChooser",
    "EndpointPairs",
    "FastestRouter",
    "QueryLocator",
    "RouteAnswers",
    "RouteFeatures",
    "RoutePredictor",
    "RouteQueries",
    "RouteSample",
    "Skimmer",
    "ViaRouter",
    "agreement_scores",
    "answer_queries",
    "assign_demand",
    "connect_places",
    "describe_routes",
    "estimate_log_normalisers",
    "flow_frame",
    "sample_routes",
    "segment_table",
    "skim_places",
]
