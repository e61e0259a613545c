"""The symbolic factorisation: the order in which states are eliminated, and its fill-in."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import TypeVar
from weakref import WeakValueDictionary

import numpy as np

from procab._util import (
    FitError,
    Ints,
    default_stop_signals,
    indptr_from_sizes,
    release_memory,
    run_in_parallel,
    run_interruptibly,
    run_serially,
)
from procab.core.paths._tree import Tree, postorder
from procab.core.paths.graph import Graph

Result = TypeVar("Result")

# A nearly planar graph needs about 3 shortcuts for each arc, and a large grid 10. A bad order needs
# the square of the number of arcs, and is refused before it fills the memory.
MAX_SHORTCUTS_PER_ARC = 100
SPARE_SHORTCUTS = 10**6
# With more shortcuts than this, one pass over them takes long enough to delay Ctrl-C.
MAX_UNINTERRUPTED_SHORTCUTS = 10**6
# With fewer shortcuts, or values in climbs, than this, waking a thread costs more than it saves.
MIN_PARALLEL_WORK = 50_000
# The weights of more shortcuts than this take over 32 MiB, and glibc maps fresh pages for them.
MAX_HEAP_SHORTCUTS = 2**22

# The latest hierarchy of each graph, by the graph's id. It keeps that graph, and so its id, alive.
_in_use: "WeakValueDictionary[int, Hierarchy]" = WeakValueDictionary()


def nested_dissection_rank(graph: Graph) -> Ints:
    """Compute each state's rank in a nested-dissection order (METIS), which keeps fill-in low."""
    import pymetis

    if graph.size < 2:
        return np.arange(graph.size)
    adjacency = pymetis.CSRAdjacency(*_undirected_adjacency(graph))
    try:
        with default_stop_signals():
            return np.asarray(pymetis.nested_dissection(adjacency)[1], np.int64)
    except RuntimeError as error:
        # METIS reports its own failures by SIGTERM, and so takes that signal for one.
        raise FitError(
            "Ordering the graph with METIS was stopped by a kill, or ran out of memory."
        ) from error


class Hierarchy:
    """The elimination tree and the shortcuts of a graph in a given order. They serve any costs.

    A shortcut is a non-zero of the LU factors, and equally an arc of the contraction hierarchy.

    Args:
        graph: The graph.
        rank: Each state's position in the order of elimination, as from `nested_dissection_rank`.

    Attributes:
        rank: The given order, rearranged into a postorder of the tree. That adds no shortcut.
        tree: The elimination tree and its shortcuts, with the states numbered by rank.

    Raises:
        ValueError: The ranks are no permutation, or need too many shortcuts.
    """

    def __init__(self, graph: Graph, rank: Ints) -> None:
        if not np.array_equal(np.sort(rank), np.arange(graph.size)):
            raise ValueError("the ranks are not an order of the states")
        rank = rank.astype(np.int64)
        rank = postorder(graph.size, rank[graph.source], rank[graph.target])[rank]
        max_shortcuts = MAX_SHORTCUTS_PER_ARC * graph.arc_count + SPARE_SHORTCUTS
        self.graph = graph
        self.rank = rank
        self.tree = Tree(graph.size, rank[graph.source], rank[graph.target], max_shortcuts)
        self.shortcut_count = self.tree.shortcut_count
        _in_use[id(graph)] = self

    @staticmethod
    def of(graph: Graph, rank: Ints) -> "Hierarchy":
        """Return the hierarchy that is in use for this graph and order, or else build it."""
        known = _in_use.get(id(graph))
        return known if known and np.array_equal(known.rank, rank) else Hierarchy(graph, rank)

    @cached_property
    def partition(self) -> tuple[tuple[int, int], tuple[int, int], tuple[int, int]]:
        """The ranges of ranks of two independent halves of the tree, and of the states above."""
        return self.tree.partition()

    def __reduce__(self) -> tuple[type["Hierarchy"], tuple[Graph, Ints]]:
        """Pickle only the graph and the order. A cluster's worker rebuilds the rest."""
        return Hierarchy, (self.graph, self.rank)

    def run(self, *kernels: Callable[[], Result]) -> list[Result]:
        """Call kernels that pass over much of the tree, in parallel where that pays."""
        if self.shortcut_count > MAX_UNINTERRUPTED_SHORTCUTS:
            return run_in_parallel(*(partial(run_interruptibly, kernel) for kernel in kernels))
        if self.shortcut_count > MIN_PARALLEL_WORK:
            return run_in_parallel(*kernels)
        return run_serially(*kernels)

    def make_room(self) -> None:
        """Give freed memory back before eliminations that are too large to reuse it."""
        if self.shortcut_count > MAX_HEAP_SHORTCUTS:
            release_memory()

    def ranks_of(self, states: Ints | int) -> Ints:
        """Validate some states, and return their ranks."""
        return self.rank[self.graph.checked_states(states)]


def _undirected_adjacency(graph: Graph) -> tuple[Ints, Ints]:
    """Return the CSR indptr and sorted indices of the undirected graph, without loops."""
    size = graph.size
    keys = np.concatenate([graph.source * size + graph.target, graph.target * size + graph.source])
    keys.sort()
    state, neighbour = np.divmod(keys, max(size, 1))
    keep = (state != neighbour) & (np.diff(keys, prepend=-1) > 0)
    return indptr_from_sizes(np.bincount(state[keep], minlength=size)), neighbour[keep]
