"""A customizable contraction hierarchy: the elimination with (min, +) instead of (+, *).

`children[shortcut]` holds the two shortcuts that it joins, or else an arc of the graph and -1.
The front is a dense matrix, indexed by depth, of the shortcuts among a state's ancestors.
States are numbered by rank; `_tree.pyx` explains shortcuts and climbs.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libcpp.vector cimport vector

from procab.core.paths._tree cimport DOWN, UP, Tree


cdef struct Cell:
    # An entry of the front: the least cost so far, and the children that give it.
    double cost
    int32_t first, second


cdef Cell EMPTY = Cell(INFINITY, -1, -1)


def customise(Tree tree, const double[::1] arc_cost, double[::1] cost, int32_t[:, ::1] children):
    """Write the least cost and the children of each shortcut. Return False on a negative cycle."""
    cdef vector[Cell] front = vector[Cell](tree.height * tree.height, EMPTY)
    cdef Py_ssize_t state, depth, arc, direction, shortcut, up, down
    cdef Cell* cell
    cdef Cell* row
    with nogil:
        for state in range(tree.size):
            depth = tree.depth[state]
            # Assemble the state's own arcs into the front.
            for arc in range(tree.arc_indptr[state], tree.arc_indptr[state + 1]):
                if arc_cost[tree.arc[arc]] <= front[tree.cell[arc]].cost:
                    front[tree.cell[arc]] = Cell(arc_cost[tree.arc[arc]], tree.arc[arc], -1)
            if front[depth * tree.height + depth].cost < 0:
                with gil:
                    return False
            # Move its row and column out of the front.
            for direction in range(2):
                for shortcut in range(tree.start[direction, state], tree.start[direction, state + 1]):
                    if direction == UP:
                        cell = &front[depth * tree.height + tree.head_depth[shortcut]]
                    else:
                        cell = &front[tree.head_depth[shortcut] * tree.height + depth]
                    children[shortcut, 0] = cell.first
                    children[shortcut, 1] = cell.second
                    cost[shortcut] = cell.cost
                    cell[0] = EMPTY
            # Contract it: join each shortcut that enters it to each that leaves it.
            for down in range(tree.start[DOWN, state], tree.start[DOWN, state + 1]):
                row = &front[tree.head_depth[down] * tree.height]
                for up in range(tree.start[UP, state], tree.start[UP, state + 1]):
                    if cost[down] + cost[up] < row[tree.head_depth[up]].cost:
                        row[tree.head_depth[up]] = Cell(cost[down] + cost[up], down, up)
    return True
