from procab._util import Floats, Ints
from procab.predict.routing.candidates import RouteSample

def shared_metres(
    query_indptr: Ints, state_indptr: Ints, states: Ints, metres: Floats, state_count: int
) -> Floats: ...
def agreement_scores(shared: Floats, length: Floats, other_length: Floats) -> Floats: ...
def maximise_agreement(
    sample: RouteSample, shared: Floats, score: Floats, power: float, max_overlap: float
) -> Ints: ...
