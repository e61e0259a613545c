from procab._util import Floats, Ints
from procab.core.paths._columns import LazyColumns
from procab.core.paths.graph import Graph

def sample_walks(
    graph: Graph,
    min_sum: float,
    weight: Floats,
    columns: LazyColumns | None,
    origins: Ints,
    goals: Ints,
    group_indptr: Ints,
    seed_indptr: Ints,
    seeds: Ints,
) -> tuple[Ints, Ints, Ints, Floats]: ...
