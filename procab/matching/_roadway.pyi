from procab.arrays import Floats, Ints

class Roadway:
    def __init__(
        self,
        length: Floats,
        cost_per_metre: Floats,
        end: Floats,
        turn_round: Floats,
        move_bounds: Ints,
        move_target: Ints,
        move_cost: Floats,
        least_cost_per_metre: float,
    ) -> None: ...
