"""A belief over thousands of segments as one point and a few places."""

from typing import NamedTuple

import numpy as np

from procab.arrays import Floats, Ints
from procab.globe import distances

RADIUS = 250.0
MOST_PLACES, CENTRES = 5, 48
# The states that hold nearly all of a belief.
LIKELIEST = 2000
MEDIAN_STEPS = 25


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
    pull = chance
    for _ in range(MEDIAN_STEPS):
        east, north = (np.einsum("i,i", pull, axis) / pull.sum() for axis in (x, y))
        pull = chance / np.sqrt((x - east) ** 2 + (y - north) ** 2 + 25)
    return np.array([east, north])


def places(points: Floats, chance: Floats) -> list[Place]:
    """The likeliest discs. No state counts for two of them."""
    states = likeliest(chance)
    # Centres are taken at even steps of probability, so that a broad area gets one too.
    total = np.cumsum(chance[states])
    steps = np.searchsorted(total, np.linspace(0, total[-1], CENTRES, endpoint=False))
    centres = states[np.union1d(steps, np.arange(min(CENTRES // 3, len(states))))]
    inside = distances(points[centres, None], points[states]) <= RADIUS
    remaining, found = chance[states], list[Place]()
    while len(found) < MOST_PLACES:
        mass = np.einsum("ij,j", inside, remaining)
        if mass[best := mass.argmax()] < (1e-4 if found else 0):
            break
        found.append(Place(centres[best], states[inside[best] & (remaining > 0)], mass[best]))
        remaining = np.where(inside[best], 0, remaining)
    return found
