from procab._util import Floats, Ints
from procab.core.paths._tree import Tree

class LazyColumns:
    def __init__(
        self, tree: Tree, rank: Ints, weight: Floats, pivot: Floats | None = None
    ) -> None: ...
    def pairs(
        self, origins: Ints, goals: Ints, indptr: Ints, children: Ints | None = None
    ) -> tuple[Floats, Ints, Ints]: ...
