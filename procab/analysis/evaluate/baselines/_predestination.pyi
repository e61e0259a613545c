from procab._util import Floats, Ints

def summarise_posteriors(
    driving_s: Floats,
    cells: Ints,
    indptr: Ints,
    priors: Floats,
    prior_rows: Ints,
    log_odds: float,
    centres: Floats,
) -> tuple[Ints, Floats]: ...
