"""A belief over thousands of segments as one point and a few places."""

from typing import NamedTuple

import numpy as np

from procab.arrays import Floats, Ints

RADIUS = 250.0
MOST_PLACES, CENTRES = 5, 48
# The states that hold nearly all of a belief.
LIKELIEST = 2000
MOST_STEPS, SETTLED_METRES = 50, 2.0


class Place(NamedTuple):
    """A disc of `RADIUS` round a state's point, with its states, likeliest first."""

    centre: int
    states: Ints
    probability: float


def likeliest(chance: Floats) -> Ints:
    """The states worth looking at, likeliest first."""
    states = np.argpartition(chance, -min(LIKELIEST, len(chance)))[-LIKELIEST:]
    return states[np.argsort(-chance[states], kind="stable")]


def geometric_median(points: Floats, chance: Floats) -> Floats:
    """The point with the least expected distance, by Weiszfeld's iteration."""
    x, y = np.ascontiguousarray(points.T)
    pull, estimate = chance, np.full(2, np.inf)
    for _ in range(MOST_STEPS):
        last, estimate = (
            estimate,
            np.array([np.einsum("i,i", pull, axis) for axis in (x, y)]) / pull.sum(),
        )
        if np.abs(estimate - last).max() < SETTLED_METRES:
            break
        pull = chance / np.sqrt((x - estimate[0]) ** 2 + (y - estimate[1]) ** 2 + SETTLED_METRES**2)
    return estimate


def places(points: Floats, chance: Floats) -> list[Place]:
    """The likeliest discs. No state counts for two of them."""
    from scipy.spatial.distance import cdist

    states = likeliest(chance)
    # Centres are taken at even steps of probability, so that a broad area gets one too.
    total = np.cumsum(chance[states])
    steps = np.searchsorted(total, np.linspace(0, total[-1], CENTRES, endpoint=False))
    centres = states[np.union1d(steps, np.arange(min(CENTRES // 3, len(states))))]
    inside = cdist(points[centres], points[states], "sqeuclidean") <= RADIUS**2
    remaining, found = chance[states], list[Place]()
    while len(found) < MOST_PLACES:
        mass = np.einsum("ij,j", inside, remaining)
        if mass[best := mass.argmax()] < (1e-4 if found else 0):
            break
        found.append(Place(centres[best], states[inside[best] & (remaining > 0)], mass[best]))
        remaining = np.where(inside[best], 0, remaining)
    return found
