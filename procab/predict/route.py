"""The most probable route between two points."""

from typing import NamedTuple

import numpy as np

from procab.arrays import Floats, Ints
from procab.globe import wrapped
from procab.model import FittedModel
from procab.predict.snap import MARGIN, Snapped, UnanswerableError, snap

# If the nearest roads do not connect, as in a gated estate, look this much further.
WIDER_MARGIN = 250.0
# Three things choose the end segments: their distance, with a weight of 1; the cost of the journey
# between them; and the logarithm of how many trips began or ended there, plus `ANY_END`.
JOURNEY_WEIGHT, HABIT_WEIGHT, ANY_END = 0.7, 0.5, 0.3
TYPICAL_COST_PER_METRE = 0.004
# The cost of setting out at right angles to the stated heading.
HEADING_COST = 10.0
# A destination this little way behind the origin needs no drive round the block.
SAME_PLACE = 10.0


class Route(NamedTuple):
    """Pieces of segments, and the route's probability among all between its end segments."""

    segment: Ints
    start: Floats
    end: Floats
    probability: float


class RoutePredictor:
    """Chooses the end segments and the route between them together."""

    def __init__(self, model: FittedModel) -> None:
        self.network, self._walks, self._cheapest = model.network, model.walks, model.walks.cheapest
        self._length = self.network.shapes.length[self.network.state_segment]
        ends = model.ends
        self._start_habit, self._stop_habit = (
            HABIT_WEIGHT * np.log(np.bincount(states, minlength=len(self._length)) + ANY_END)
            for states in (ends.first_state, ends.last_state[~ends.left_map])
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
        least = self._cheapest.table(starts.state, stops.state)
        behind = starts.state[:, None] == stops.state
        behind &= starts.offset[:, None] > stops.offset + SAME_PLACE
        for pair in zip(*np.nonzero(behind), strict=True):
            least[pair] = self._circuit_costs(stops.state[pair[1]]).min(initial=np.inf)

        # Costs run from the end of the first segment to the end of the last.
        rest_of_first = self._length[starts.state] - starts.offset
        rest_of_last = self._length[stops.state] - stops.offset
        journey = least + TYPICAL_COST_PER_METRE * (rest_of_first[:, None] - rest_of_last)
        merit = (starts.log_weight + self._start_habit[starts.state])[:, None]
        merit = merit + stops.log_weight + self._stop_habit[stops.state] - JOURNEY_WEIGHT * journey
        first, last = divmod(int(merit.argmax()), len(stops.state))
        if least[first, last] == np.inf:
            return None

        origin, goal = starts.state[first], stops.state[last]
        turns, log_sum = self._circuit(goal) if behind[first, last] else self._walk(origin, goal)
        states = np.append(origin, self.network.turns.target[turns])
        start, end = np.zeros(len(states)), self._length[states]
        start[0] = starts.offset[first]
        end[-1] = max(stops.offset[last], start[-1])
        probability = float(np.exp(min(-least[first, last] - log_sum, 0)))
        return Route(self.network.state_segment[states], start, end, probability)

    def _walk(self, origin: int, goal: int) -> tuple[Ints, float]:
        """The cheapest walk, and the logarithm of the sum over all."""
        log_sum = self._walks.log_table(np.array([origin]), np.array([goal])).item()
        return self._cheapest.walk(origin, goal), log_sum

    def _circuit(self, state: int) -> tuple[Ints, float]:
        """The same for walks that leave a state and come back, to reach a place behind the car."""
        leaving = self.network.turns.arcs_from(state)
        onto, best = self.network.turns.target[leaving], self._circuit_costs(state).argmin()
        log_sums = self._walks.log_table(onto, np.array([state]))[:, 0] - self._walks.cost[leaving]
        turns = np.append(leaving[best], self._cheapest.walk(onto[best], state))
        return turns, np.logaddexp.reduce(log_sums)

    def _circuit_costs(self, state: int) -> Floats:
        """The least cost of a circuit that begins with each turn out of the state."""
        leaving = self.network.turns.arcs_from(state)
        back = self._cheapest.table(self.network.turns.target[leaving], np.array([state]))
        return self._walks.cost[leaving] + back[:, 0]
