from procab.arrays import Floats, Ints
from procab.paths._tree import Tree

def eliminate(tree: Tree, weight: Floats, pivot: Floats) -> bool: ...
def uneliminate(
    tree: Tree, weight: Floats, pivot: Floats, weight_bar: Floats, pivot_bar: Floats
) -> None: ...

class Factor:
    def __init__(self, tree: Tree, weight: Floats) -> None: ...

def table(up: Factor, down: Factor, pivot: Floats, origins: Ints, destinations: Ints) -> Floats: ...
def spread(climbing: Factor, descending: Factor, pivot: Floats, source: int) -> Floats: ...
def differentiate_pairs(
    up: Factor,
    down: Factor,
    pivot: Floats,
    origins: Ints,
    destinations: Ints,
    trips: Floats,
    smallest_sum: float,
    weight_bar: Floats,
    pivot_bar: Floats,
) -> Floats: ...
