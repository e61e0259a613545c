from procab._util import Floats, Ints
from procab.core.paths._tree import Tree

class Potentials:
    def __init__(self, tree: Tree, cost: Floats) -> None: ...
    def from_all(self, destination: int) -> Floats: ...

class BackwardFlood:
    def __init__(self, indptr: Ints, source: Ints, arc: Ints, cost: Floats) -> None: ...

class Search:
    def __init__(
        self,
        potentials: Potentials,
        flood: BackwardFlood,
        rank: Ints,
        indptr: Ints,
        target: Ints,
        cost: Floats,
    ) -> None: ...
    @property
    def step_count(self) -> int: ...
    def forget(self) -> None: ...
    def run(
        self,
        order: Ints,
        origins: Ints,
        destinations: Ints,
        trees: Ints,
        avoided: Ints,
        avoided_indptr: Ints,
    ) -> tuple[Ints, Ints]: ...
