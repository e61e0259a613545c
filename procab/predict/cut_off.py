"""Find the roads that the map cuts off from its towns, by strongly connected components.

The edge of a map leaves one-way stubs, and fragments that join the other roads only beyond it.
"""

from typing import NamedTuple

import numpy as np

from procab._util import Bools, Ints
from procab.model import FittedModel
from procab.network import MIN_TOWN_STATES


class CutOffStates(NamedTuple):
    """Masks over the states.

    Attributes:
        no_way_out: No walk leads from the state to a town.
        no_way_in: No walk leads from a town to the state.
    """

    no_way_out: Bools
    no_way_in: Bools


def find_cut_off_states(model: FittedModel) -> CutOffStates:
    """Mark the states that do not lead to a town, and those that no town leads to."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components, dijkstra

    turns = model.network.turns
    graph = csr_array((np.ones(turns.arc_count), (turns.source, turns.target)), (turns.size,) * 2)
    _, component = connected_components(graph, connection="strong")
    town_states = np.flatnonzero(_are_towns(model, component)[component])
    return CutOffStates(
        no_way_out=np.isinf(dijkstra(graph.T, indices=town_states, min_only=True)),
        no_way_in=np.isinf(dijkstra(graph, indices=town_states, min_only=True)),
    )


def _are_towns(model: FittedModel, component: Ints) -> Bools:
    """Mark the components that are large, and that no trip shows to be part of a larger one."""
    size = np.bincount(component)
    is_town: Bools = size >= min(MIN_TOWN_STATES, size.max() / 2)
    # A shared model does not tell which origin and destination belong together.
    if not model.is_shared:
        ends = component[[model.trip_ends.first_state, model.trip_ends.last_state]]
        is_smaller = size[ends] < size[ends[::-1]]
        is_town[ends[is_smaller]] = False
    return is_town
