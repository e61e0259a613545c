"""Least-cost walks that avoid some states, for many origins with few destinations."""

import itertools
from collections.abc import Sequence
from threading import Lock

import numpy as np

from procab._util import Floats, Ints
from procab.core.paths import _avoiding
from procab.core.paths.walks import Walks

# Each arc costs a random amount up to this more, so that no two walks tie. The cheapest walk is
# then the same whichever walks were found before it.
MAX_TIE_BREAK = 1e-8
# The walks that were found are forgotten once they have this many distinct steps.
MAX_KNOWN_STEPS = 200_000


class Detours:
    """Finds walks by A*, and remembers them: a later search ends where it joins one of them.

    That is the path tree of Tree Adaptive A* (Hernández et al. 2011). Threads may share one.
    """

    def __init__(self, walks: Walks) -> None:
        self._graph = graph = walks.graph
        cost: Floats = walks.cost + MAX_TIE_BREAK * np.random.default_rng(0).random(graph.arc_count)
        reverse, reverse_arcs = graph.reverse
        self._search = _avoiding.Search(
            _avoiding.Potentials(walks.hierarchy.tree, walks.cheapest.shortcut_cost),
            _avoiding.BackwardFlood(reverse.indptr, reverse.target, reverse_arcs, cost),
            walks.hierarchy.rank,
            graph.indptr,
            graph.target,
            cost,
        )
        self._lock = Lock()
        # The walks to one destination that avoid the same states form a tree. Each has a number.
        self._trees: dict[tuple[int, tuple[int, ...]], int] = {}

    def find(
        self, origins: Ints, destinations: Ints, avoided: Sequence[tuple[int, ...]]
    ) -> tuple[Ints, Ints]:
        """Find each pair's cheapest walk that enters none of its own avoided states.

        A walk has at least one arc, so from a state to itself it is a circuit. A pair without such
        a walk gets no arcs.

        Returns:
            The arcs of all walks, and their indptr.
        """
        origins, destinations = self._graph.checked_states([origins, destinations])
        states = self._graph.checked_states(np.fromiter(itertools.chain(*avoided), np.int64))
        keys = list(zip(destinations.tolist(), avoided, strict=True))
        with self._lock:
            if self._search.step_count > MAX_KNOWN_STEPS:
                self._search.forget()
                self._trees.clear()
            trees = [self._trees.setdefault(key, len(self._trees)) for key in keys]
            return self._search.run(
                # Searches for one destination share its potentials.
                np.argsort(destinations, kind="stable"),
                origins,
                destinations,
                np.array(trees, np.int64),
                states,
                np.cumsum([0, *map(len, avoided)]),
            )
