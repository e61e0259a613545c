"""Build the binary decision diagram (BDD) of a specification, with the library `dd`."""

import importlib
import time
from typing import Any, NamedTuple

import numpy as np

from procab._util import ArgumentError, Ints, MissingLibraryError
from procab.core.logic import DFA, INITIAL
from procab.mdp.random_bits import RandomBits

MAX_NODES = 2 * 10**6
# The limit on the transitions of the product of the MDP and the DFA, summed over all steps.
MAX_BRANCHES = 5 * 10**7
# The constants, as `dd` refers to them. A negative reference is the complement of a node.
TRUE = 1
FALSE = -1


class NodeTable(NamedTuple):
    """A BDD as arrays, in which each node and its complement have a row of their own.

    Attributes:
        level: The index of the bit that each row tests. The constants come after all bits.
        children: The rows to which the values 0 and 1 of that bit lead.
        true: The row of the constant true.
        roots: The row at which each start state begins.
        build_s: The seconds that `dd` took to build the nodes.
    """

    level: Ints
    children: Ints
    true: int
    roots: Ints
    build_s: float


def build_bdd(bits: RandomBits, dfa: DFA, starts: Ints, horizon: int) -> NodeTable:
    """Build the BDD that says whether the DFA accepts, given the bits of all steps in order."""
    level_count = horizon * bits.bits_per_step
    manager = _create_manager(level_count)
    began = time.perf_counter()
    roots = _build_roots(manager, bits, dfa, starts, horizon)
    nodes = np.array(sorted(manager.descendants(roots.tolist())))
    build_s = time.perf_counter() - began

    # Each row is a level and two references. The rows are sorted by their own reference, so the
    # complements come first.
    leaf = level_count, TRUE, TRUE
    rows = np.array([leaf if node == TRUE else manager.succ(node) for node in nodes])
    rows = np.concatenate([rows[::-1] * [1, -1, -1], rows])
    references = np.concatenate([-nodes[::-1], nodes])
    return NodeTable(
        level=rows[:, 0],
        children=np.searchsorted(references, rows[:, 1:]),
        true=int(np.searchsorted(references, TRUE)),
        roots=np.searchsorted(references, roots),
        build_s=build_s,
    )


def _create_manager(level_count: int) -> Any:
    try:
        library = importlib.import_module("dd.bdd")
    except ImportError as error:
        raise MissingLibraryError(
            'Decision diagrams need the library dd. Install procab as ".[diagrams]".'
        ) from error
    return library.BDD({f"bit{level}": level for level in range(level_count)})


def _build_roots(manager: Any, bits: RandomBits, dfa: DFA, starts: Ints, horizon: int) -> Ints:
    """Add all nodes to the manager, and return the reference of the root for each start.

    All histories that lead to the same product state, which is `state * len(dfa) + dfa_state`,
    share their future. So the diagram is built over product states from the last step back, and
    never as a tree.
    """
    # The next state, by state and by the bits of one step read as a number.
    next_state = bits.next_state.reshape(bits.mdp.states, -1)

    def enter(states: Ints, dfa_states: Ints | int) -> Ints:
        product_states: Ints = states * len(dfa) + dfa.transitions[dfa_states, dfa.symbols[states]]
        return product_states

    def successors(product_states: Ints) -> Ints:
        states, dfa_states = np.divmod(product_states, len(dfa))
        return enter(next_state[states], dfa_states[:, None])

    # The product states that can be reached after each number of steps.
    reached = [enter(starts, INITIAL)]
    branches = 0
    for _ in range(horizon):
        branches += len(reached[-1]) * next_state.shape[1]
        if branches > MAX_BRANCHES:
            raise _too_large_error(f"{MAX_BRANCHES:,} branches to follow")
        reached.append(np.unique(successors(reached[-1])))

    last_states, last_dfa_states = np.divmod(reached[-1], len(dfa))
    nodes = np.where(dfa.accepting[last_dfa_states, dfa.symbols[last_states]], TRUE, FALSE)
    for step in reversed(range(horizon)):
        nodes = nodes[np.searchsorted(reached[step + 1], successors(reached[step]))].ravel()
        # Neighbouring entries differ in the last bit that is left, so each level halves the array.
        for level in reversed(range(step * bits.bits_per_step, (step + 1) * bits.bits_per_step)):
            nodes = _add_nodes(manager, level, nodes[::2], nodes[1::2])
    return nodes


def _add_nodes(manager: Any, level: int, low: Ints, high: Ints) -> Ints:
    """Find or add the node for each pair of children. Equal children need no node."""
    differ = low != high
    keys = (low[differ] << 32) + high[differ]
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    if len(manager) + len(first) > MAX_NODES:
        raise _too_large_error(f"{MAX_NODES:,} nodes")
    children = zip(low[differ][first].tolist(), high[differ][first].tolist(), strict=True)
    nodes = low.copy()
    nodes[differ] = np.array([manager.find_or_add(level, *pair) for pair in children])[inverse]
    return nodes


def _too_large_error(limit: str) -> ArgumentError:
    return ArgumentError(f"The diagram has over {limit}. Use a shorter horizon or fewer coins.")
