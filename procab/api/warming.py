"""Build the parts of a model that its first route would otherwise wait for."""

import numpy as np

from procab._util import Ledger, muted_warnings
from procab.api.model_base import ModelBase
from procab.api.routing import answer_routes
from procab.traces import Ends, Queries


def warm_up(model: ModelBase) -> None:
    """Predict a route between the two busiest segments, with the repairs and without them."""
    network = model.fitted.network
    if not network.has_coordinates:
        return
    busiest = np.argsort(model.fitted.training.segment_counts)[-2:]
    lon, lat = network.shapes.unproject(network.shapes.point_at(busiest, np.zeros(len(busiest)))).T
    query = Queries.between(Ends.points(lat[:1], lon[:1]), Ends.points(lat[-1:], lon[-1:]))
    with muted_warnings():
        for legal in (False, True):
            answer_routes(model, query, legal=legal, ledger=Ledger())
