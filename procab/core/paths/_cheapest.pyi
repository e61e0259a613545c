from procab._util import Floats, Ints
from procab.core.paths._tree import Tree

def customise(tree: Tree, arc_cost: Floats, cost: Floats, children: Ints) -> bool: ...
