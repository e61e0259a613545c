from procab.arrays import Floats, Ints
from procab.paths._tree import Tree

def eliminate(tree: Tree, weight: Floats, pivot: Floats) -> bool: ...
def uneliminate(
    tree: Tree, weight: Floats, pivot: Floats, weight_bar: Floats, pivot_bar: Floats
) -> None: ...
def table(
    tree: Tree, weight: Floats, pivot: Floats, origins: Ints, destinations: Ints
) -> Floats: ...
def spread(
    tree: Tree, climbing: Floats, descending: Floats, pivot: Floats, source: int
) -> Floats: ...
def differentiate_pairs(
    tree: Tree,
    weight: Floats,
    pivot: Floats,
    origins: Ints,
    destinations: Ints,
    trips: Floats,
    smallest_sum: float,
    weight_bar: Floats,
    pivot_bar: Floats,
) -> Floats: ...
