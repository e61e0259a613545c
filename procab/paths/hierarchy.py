"""The order in which states are eliminated, and the shortcuts that this order needs."""

import numpy as np

from procab.arrays import Ints, bounds_of
from procab.paths._tree import Tree
from procab.paths.graph import Graph

UP, DOWN = 0, 1


def dissection_rank(graph: Graph) -> Ints:
    """Each state's place in a nested-dissection order, which keeps shortcuts few."""
    import pymetis

    if graph.size < 2:
        return np.arange(graph.size)
    adjacency = pymetis.CSRAdjacency(*_neighbours(graph.size, graph.source, graph.target))
    return np.asarray(pymetis.nested_dissection(adjacency)[1], np.int64)


class Hierarchy:
    """All that depends on the graph and the order alone, and so serves any costs.

    A shortcut joins a state to one of higher rank and has two directions, UP and DOWN. Values on
    shortcuts are arrays of shape `(2, shortcut_count)`.

    Attributes:
        is_loop: Which arcs begin and end in one state; they lie on no shortcut.
        slots: For the other arcs, their place in a flattened array of shortcut values.
    """

    def __init__(self, graph: Graph, rank: Ints) -> None:
        if not np.array_equal(np.sort(rank), np.arange(graph.size)):
            raise ValueError("the ranks are not an order of the states")
        self.graph, self.rank = graph, rank
        source, target = rank[graph.source], rank[graph.target]
        self.tree = Tree(*_neighbours(graph.size, source, target))
        self.shortcut_count = self.tree.shortcut_count
        self.is_loop = source == target
        source, target = source[~self.is_loop], target[~self.is_loop]
        shortcuts = self.tree.find(np.minimum(source, target), np.maximum(source, target))
        self.slots = np.where(source < target, UP, DOWN) * self.shortcut_count + shortcuts

    def ranks_of(self, states: Ints | int) -> Ints:
        return self.rank[self.graph.checked_states(states)]


def _neighbours(size: int, source: Ints, target: Ints) -> tuple[Ints, Ints]:
    """Bounds and sorted neighbours of the undirected graph, without loops."""
    keys = np.concatenate([source * size + target, target * size + source])
    keys.sort()
    state, neighbour = np.divmod(keys, max(size, 1))
    keep = (state != neighbour) & (np.diff(keys, prepend=-1) > 0)
    return bounds_of(np.bincount(state[keep], minlength=size)), neighbour[keep]
