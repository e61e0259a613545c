"""Routes, their alternatives, traffic assignment, and matrices.

A query passes through these modules in turn:

- `locator` finds its points, links, nodes or zones on the network. A zone has `connectors`.
- `end_positions` scores the positions at which it may begin and end, by `endpoint_features`.
- `endpoints` scores the pairs of those.
- `candidates` samples routes between the likely pairs.
- `route_features` computes the features by which they are reranked.
- `predictor` chooses one route, and `alternatives` finds others that differ from it.
- `habits` overrules that choice where one driver keeps repeating a route.
- `_probabilities` turns reranked scores into probabilities.
- `end_shares` counts the choice of ends into the probability.

`flows` shares the first three steps, and then sums over all routes, in `loading` and `select_link`.
Many trips from one link or node take a shorter way, by `origin_loading`.
`matrix` shares the first two, and then skims the network once for each origin.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
