"""Sums and minima over the walks of a directed graph.

With `A[s, t] = exp(-cost(s, t))`, the matrix `Z = (I - A)^-1` sums `exp(-cost)` over all walks
between two states. `log Z[:, d]` is the value function of a recursive logit with destination `d`.

- `Graph` holds the states and arcs.
- `Hierarchy` is the symbolic factorisation of `I - A`: a nested-dissection order, its elimination
  tree, and the fill-in, whose entries are called shortcuts. It does not depend on the costs.
- `Walks` gives `log Z`, expected arc counts and random walks for one set of costs. It uses a sparse
  LU factorisation (`elimination`), and value iteration (`backup`) where that would underflow.
- `TargetSums` gives rows of `log Z` at a fixed set of states, faster.
- `CheapestPaths` gives least-cost walks, as a contraction hierarchy on the same shortcuts.
- `Detours` gives least-cost walks that avoid some states.
- `Skims` gives both minima and sums between many sets of states, with one sweep for each origin.
"""

from procab.core.paths.cheapest import CheapestPaths
from procab.core.paths.detours import Detours
from procab.core.paths.elimination import MIN_RELIABLE_SUM, Elimination, converges
from procab.core.paths.graph import DivergenceError, Graph
from procab.core.paths.hierarchy import Hierarchy, nested_dissection_rank
from procab.core.paths.skims import Skims, SkimTable, Terminals
from procab.core.paths.targets import TargetSums
from procab.core.paths.walks import DrawnWalks, Walks, safe_log

__all__ = [
    "MIN_RELIABLE_SUM",
    "CheapestPaths",
    "Detours",
    "DivergenceError",
    "DrawnWalks",
    "Elimination",
    "Graph",
    "Hierarchy",
    "SkimTable",
    "Skims",
    "TargetSums",
    "Terminals",
    "Walks",
    "converges",
    "nested_dissection_rank",
    "safe_log",
]
