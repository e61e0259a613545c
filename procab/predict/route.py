"""The most probable route between two points."""

from typing import NamedTuple

import numpy as np

from procab.arrays import Floats, Ints
from procab.globe import wrapped
from procab.model import FittedModel
from procab.predict.snap import MARGIN, Snapped, UnanswerableError, snap

# If the nearest roads do not connect, as in a gated estate, look this much further.
WIDER_MARGIN = 250.0
# How strongly a cheaper journey speaks for one pair of end segments over another.
THRIFT = 0.5
CERTAINTY = 0.0
TYPICAL_COST_PER_METRE = 0.004
# The cost of setting out at right angles to the stated heading.
HEADING_COST = 10.0
SAME_PLACE = 10.0
POP = 1.0
POP0 = 0.3
PRIOR_TRAFFIC = 0.5


class Route(NamedTuple):
    """Pieces of segments, and the route's probability among all between its end segments."""

    segment: Ints
    start: Floats
    end: Floats
    probability: float


class RoutePredictor:
    """Chooses the end segments and the route between them together."""

    def __init__(self, model: FittedModel) -> None:
        self.network, self.walks = model.network, model.walks
        turns = self.network.turns
        self._length = self.network.shapes.length[self.network.state_segment]
        self._traffic = np.log(
            np.bincount(turns.target, model.training.turn_counts, turns.size) + 1
        )
        ends = model.ends
        self._starts = np.log(np.bincount(ends.first_state, minlength=turns.size) + POP0)
        self._stops = np.log(
            np.bincount(ends.last_state[~ends.left_map], minlength=turns.size) + POP0
        )

    def predict(self, origin: Floats, destination: Floats, heading: float = np.nan) -> Route:
        """The route between two points of the map's plane; `heading` is in degrees from north."""
        for margin in (MARGIN, WIDER_MARGIN):
            starts = self._facing(snap(self.network, origin, "origin", margin), heading)
            stops = snap(self.network, destination, "destination", margin)
            if (route := self._best(starts, stops)) is not None:
                return route
        raise UnanswerableError("no permitted route leads from the origin to the destination")

    def _facing(self, starts: Snapped, heading: float) -> Snapped:
        if not np.isfinite(heading):
            return starts
        segment = self.network.state_segment[starts.state]
        bearing = self.network.shapes.bearing(segment, starts.offset - 5, starts.offset + 5)
        off_course = (wrapped(bearing - heading) / 90) ** 2
        return starts._replace(log_weight=starts.log_weight - HEADING_COST * off_course)

    def _best(self, starts: Snapped, stops: Snapped) -> Route | None:
        log_sum = self.walks.log_table(starts.state, stops.state)
        least = self.walks.cheapest.table(starts.state, stops.state)
        # A destination behind the origin on the same segment takes at least one turn to reach.
        behind = (starts.state[:, None] == stops.state) & (
            starts.offset[:, None] > stops.offset + SAME_PLACE
        )
        loops = {(i, j): self._loop(starts.state[i]) for i, j in np.argwhere(behind).tolist()}
        for pair, (loop_sum, turns) in loops.items():
            log_sum[pair], least[pair] = loop_sum, self.walks.cost[turns].sum()
        if not np.isfinite(log_sum).any():
            return None

        # Costs run from the end of the first segment to the end of the last.
        rest_of_first = self._length[starts.state] - starts.offset
        rest_of_last = self._length[stops.state] - stops.offset
        journey = TYPICAL_COST_PER_METRE * (rest_of_first[:, None] - rest_of_last) - log_sum
        merit = (
            (
                starts.log_weight
                + POP * self._starts[starts.state]
                + PRIOR_TRAFFIC * self._traffic[starts.state]
            )[:, None]
            + stops.log_weight
            + POP * self._stops[stops.state]
            + PRIOR_TRAFFIC * self._traffic[stops.state]
            - THRIFT * journey
        )
        merit = merit + CERTAINTY * np.where(
            np.isfinite(log_sum), -np.nan_to_num(least, posinf=0) - log_sum, 0
        )
        first, last = np.unravel_index(merit.argmax(), merit.shape)
        if behind[first, last]:
            turns = loops[first, last][1]
        else:
            turns = self.walks.cheapest.walk(starts.state[first], stops.state[last])

        states = np.append(starts.state[first], self.network.turns.target[turns])
        start, end = np.zeros(len(states)), self._length[states]
        start[0] = starts.offset[first]
        end[-1] = max(stops.offset[last], start[-1])
        probability = min(np.exp(-least[first, last] - log_sum[first, last]), 1.0)
        return Route(self.network.state_segment[states], start, end, probability)

    def _loop(self, state: int) -> tuple[float, Ints]:
        """The log of the sum over walks that leave the state and come back, and the cheapest."""
        leaving = self.network.turns.arcs_from(state)
        onto, cost, back = (
            self.network.turns.target[leaving],
            self.walks.cost[leaving],
            np.array([state]),
        )
        log_sum = np.logaddexp.reduce(self.walks.log_table(onto, back)[:, 0] - cost)
        if log_sum == -np.inf:
            return log_sum, leaving[:0]
        best = (cost + self.walks.cheapest.table(onto, back)[:, 0]).argmin()
        return log_sum, np.append(leaving[best], self.walks.cheapest.walk(onto[best], state))
