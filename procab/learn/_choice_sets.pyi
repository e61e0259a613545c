from procab._util import Floats, Ints

def logit_sums(
    indptr: Ints,
    indices: Ints,
    data: Floats,
    utility_offset: Floats,
    weights: Floats,
    squared: bool,
    set_indptr: Ints,
) -> tuple[float, Floats]: ...
def project_columns(
    indptr: Ints, indices: Ints, data: Floats, row_weights: Floats, column_count: int
) -> Floats: ...
def scale_columns(
    indptr: Ints, indices: Ints, data: Floats, factor: Floats, new_index: Ints
) -> tuple[Ints, Ints, Floats]: ...
def count_differences(
    arcs: Ints, indptr: Ints, routes: Ints, references: Ints, label: Ints, label_count: int
) -> tuple[Floats, Ints, Ints]: ...
