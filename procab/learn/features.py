"""What a driver weighs at each turn (Ziebart 2010, section 12.5.1)."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from procab.arrays import Floats
from procab.network import ROAD_CLASSES, Network, TurnKind, offers_choice, turn_kinds

# The thesis's categories begin at 25, 35 and 55 mph.
SPEED_BANDS = {"under 40": 0, "40 to 55": 40, "56 to 87": 56, "88 and over": 88}
LANES = {"1 lane": 1, "2 lanes": 2, "3 or more lanes": 3}


class Features(NamedTuple):
    """`values` has a row for each turn and a column for each name."""

    names: tuple[str, ...]
    values: Floats

    def weights(self, by_name: Mapping[str, float]) -> Floats:
        """Weights in the order of the columns; zero for a feature that is not named."""
        weights = np.zeros(len(self.names))
        for name, weight in by_name.items():
            weights[self.names.index(name)] = weight
        return weights


def features(network: Network) -> Features:
    """A turn carries the whole length of the segment that it enters."""
    roads, (_, onto) = network.roads, network.turn_segments
    km = network.shapes.length[onto] / 1000
    band = np.digitize(roads.kmh.ravel()[onto], list(SPEED_BANDS.values())) - 1
    lanes = roads.lanes.ravel()[onto].clip(1, 3)
    road_class = roads.road_class[onto >> 1]
    kind = turn_kinds(network)
    # Where the road merely bends, the driver has not turned.
    counts = offers_choice(network)[network.turns.source] | (kind == TurnKind.U_TURN)
    columns = {
        **{f"km of {name}": km * (road_class == i) for i, name in enumerate(ROAD_CLASSES)},
        **{f"km at {name} km/h": km * (band == i) for i, name in enumerate(SPEED_BANDS)},
        **{f"km with {name}": km * (lanes == number) for name, number in LANES.items()},
        **{turn.words: counts & (kind == turn) for turn in TurnKind},
        "traffic signals": roads.signals.ravel()[onto],
    }
    return Features(tuple(columns), np.column_stack(list(columns.values())))
