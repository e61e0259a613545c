"""Predict which incidents an unwarned driver will meet, and find the ways round them."""

from typing import NamedTuple

import numpy as np

from procab._util import (
    Bools,
    Floats,
    Ints,
    LRUCache,
    group_ids,
    indptr_from_starts,
    rows_by_value,
    run_starts,
    take_groups,
)
from procab.context import Incidents
from procab.core.paths import TargetSums, Walks
from procab.model import DEFAULT_CACHE_SIZE
from procab.network import Network
from procab.predict.forecast.forecast import Forecast
from procab.predict.forecast.posterior import MAX_OVERSHOOT_M
from procab.predict.route import Route

MIN_HAZARD_PROBABILITY = 0.01
# Incidents that begin further in the future than this are ignored.
MAX_LOOKAHEAD_S = 6 * 3600.0
TABLE_CACHE_SIZE = 1024


class Hazard(NamedTuple):
    """An incident that a trip may meet.

    Attributes:
        incident: An index into the incidents.
        probability: The probability of meeting it.
        seconds: The expected time until then.
        way_round: The most probable route that avoids it, to the likeliest goal of the trips that
            would meet it; None if there is no such route.
        way_through: The most probable route to that goal if nothing were in the way; None
            without a way round.
    """

    incident: int
    probability: float
    seconds: float
    way_round: Route | None
    way_through: Route | None


class _Meeting(NamedTuple):
    """How a trip may meet an incident, on those of its states that lie ahead.

    Attributes:
        trip: An index into the block of trips.
        likeliest: The state on which the trip is likeliest to meet it first.
    """

    trip: int
    incident: int
    probability: float
    seconds: float
    states: Ints
    likeliest: int


class _Entries(NamedTuple):
    """The states of incidents that lie ahead of some trips, in order of trip and incident.

    Attributes:
        log_sum: `log Z[present state, state]`.
        log_value: The state's soft value for that trip.
        seconds: The expected time until the trip reaches the incident there.
    """

    trip: Ints
    incident: Ints
    state: Ints
    log_sum: Floats
    log_value: Floats
    seconds: Floats


class HazardPredictor:
    """Finds the hazards of a block of trips, from sums over walks to the incidents' states."""

    def __init__(self, incidents: Incidents, network: Network) -> None:
        self.incidents = incidents
        # A column for each state of each incident's segments.
        self._state, segment_indptr = network.states_of(incidents.segment)
        self._offset = incidents.offset[group_ids(segment_indptr)]
        self._incident = group_ids(segment_indptr[incidents.indptr])
        self._target_cache = LRUCache[TargetSums](2 * DEFAULT_CACHE_SIZE)
        self._table_cache = LRUCache[Floats](TABLE_CACHE_SIZE)

    def predict(
        self, unwarned: list[Forecast], warned_walks: Walks, now: Floats
    ) -> list[list[Hazard]]:
        """List each trip's hazards, likeliest first.

        Args:
            unwarned: A block of forecasts under the costs without any incidents.
            warned_walks: The walks under the costs of the incidents in force.
            now: The Unix time of each trip's last fix.
        """
        incidents = self.incidents
        now = now[:, None]
        is_timely = (incidents.start < now + MAX_LOOKAHEAD_S) & (incidents.end > now)
        is_due = incidents.is_permanent | is_timely
        is_due[[forecast.position.off_map for forecast in unwarned]] = False
        hazards: list[list[Hazard]] = [[] for _ in unwarned]
        if not is_due.any():
            return hazards
        entries = self._likely_entries(unwarned, is_due)
        meetings = self._meetings(entries, unwarned[0].walks, now[:, 0])
        meetings.sort(key=lambda meeting: (meeting.trip, -meeting.probability, meeting.incident))
        routes = _ways_round_and_through(meetings, unwarned, warned_walks) if meetings else []
        for (trip, incident, probability, seconds, _, _), ways in zip(
            meetings, routes, strict=True
        ):
            hazards[trip].append(Hazard(incident, probability, seconds, *ways))
        return hazards

    def _likely_entries(self, unwarned: list[Forecast], is_due: Bools) -> _Entries:
        """Find the states ahead, of the incidents that are due and have enough expected visits."""
        first = unwarned[0]
        inference = first.inference
        offsets = np.array([position.offset for position in inference.positions])
        is_behind = self._offset < offsets[:, None] - MAX_OVERSHOOT_M
        is_passed = (self._state == inference.states[:, None]) & is_behind
        log_sums = self._log_sums(first.walks, inference.states)
        trip, column = np.nonzero(is_due[:, self._incident] & (log_sums > -np.inf) & ~is_passed)
        state = self._state[column]
        if first.destination is None:
            log_value = inference.log_values(trip, state)
        else:
            log_value = first.log_values[state]

        # Expected visits are a cheap upper bound on the probability of meeting an incident.
        pair = trip * len(self.incidents) + self._incident[column]
        visits = np.bincount(pair, np.exp(log_sums[trip, column] + log_value))
        kept = np.flatnonzero(visits[pair] >= MIN_HAZARD_PROBABILITY)
        trip = trip[kept]
        column = column[kept]

        arrivals = first.predictors.arrivals
        timed_log_sums = self._log_sums(arrivals.timed_walks(first.walks), inference.states)
        seconds = arrivals.from_sums(
            inference.positions, log_sums, timed_log_sums, self._state, np.nan_to_num(self._offset)
        )
        return _Entries(
            trip,
            self._incident[column],
            state[kept],
            log_sums[trip, column],
            log_value[kept],
            seconds[trip, column],
        )

    def _meetings(self, entries: _Entries, walks: Walks, now: Floats) -> list[_Meeting]:
        """Find the incidents that each trip is likely enough to meet while they are in force."""
        indptr = indptr_from_starts(run_starts(entries.trip, entries.incident))
        meetings: list[_Meeting] = []
        # Incidents with the same number of states ahead are solved together.
        for size, groups in rows_by_value(np.diff(indptr).tolist()).items():
            rows = take_groups(indptr, groups)[0].reshape(-1, size)
            states = entries.state[rows]
            log_first = _log_first_entries(entries.log_sum[rows], self._log_tables(walks, states))
            # The probability of meeting the incident first on each of its states.
            first_entry = np.exp(log_first + entries.log_value[rows])
            probability = first_entry.sum(axis=1)
            seconds = (first_entry * entries.seconds[rows]).sum(axis=1) / (probability + 1e-300)
            trip = entries.trip[rows[:, 0]]
            incident = entries.incident[rows[:, 0]]
            is_met = probability >= MIN_HAZARD_PROBABILITY
            is_met &= self.incidents.are_active(incident, now[trip] + seconds)
            likeliest = states[np.arange(len(states)), first_entry.argmax(axis=1)]
            columns = trip, incident, np.minimum(probability, 1), seconds
            values = (column[is_met].tolist() for column in columns)
            meetings += map(_Meeting, *values, states[is_met], likeliest[is_met].tolist())
        return meetings

    def _log_sums(self, walks: Walks, origins: Ints) -> Floats:
        targets = self._target_cache.get(walks.serial, lambda: TargetSums(walks, self._state))
        return targets.log_rows(origins)

    def _log_tables(self, walks: Walks, states: Ints) -> Floats:
        """Give `log Z[row][:, row]` for each row of states."""
        tables = self._table_cache.get_many(
            [(walks.serial, row.tobytes()) for row in states],
            lambda missing: [walks.log_table(row, row) for row in states[missing]],
        )
        return np.array(tables)


def _log_first_entries(log_sums: Floats, log_tables: Floats) -> Floats:
    """Compute the log sum over the walks that reach each state of a row before any other of them.

    Every walk to one of them is such a first entry followed by any walk. That is a linear system,
    which is scaled by the sums over all walks so that nothing underflows.
    """
    scaled_sums = np.exp(log_tables + log_sums[:, :, None] - log_sums[:, None])
    first_share = np.linalg.solve(scaled_sums.mT, np.ones(log_sums.shape[1]))
    log_first: Floats = log_sums + np.log(np.maximum(first_share, 1e-300))
    return log_first


def _ways_round_and_through(
    meetings: list[_Meeting], unwarned: list[Forecast], warned_walks: Walks
) -> list[tuple[Route | None, Route | None]]:
    """Find each meeting's `Hazard.way_round` and `Hazard.way_through`."""
    forecasts = [unwarned[meeting.trip] for meeting in meetings]
    goals = _likeliest_goals(meetings, forecasts)
    origins = np.array([forecast.position.state for forecast in forecasts])
    ends = np.array(
        [each.posterior.state[goal] for each, goal in zip(forecasts, goals, strict=True)]
    )
    avoided = [meeting.states for meeting in meetings]
    ways_round = warned_walks.cheapest.walks_avoiding(origins, ends, avoided)
    through_turns, through_indptr = unwarned[0].walks.cheapest.walks(origins, ends)
    routes: list[tuple[Route | None, Route | None]] = []
    for index, (forecast, goal) in enumerate(zip(forecasts, goals, strict=True)):
        way_round = ways_round[index]
        way_through = through_turns[through_indptr[index] : through_indptr[index + 1]]
        is_circuit = forecast.destination is not None and goal in forecast.posterior.circuits
        has_arrived = not (is_circuit or len(way_through))
        if forecast.position.state in avoided[index].tolist() or not (
            has_arrived or len(way_round)
        ):
            routes.append((None, None))
        elif has_arrived:
            routes.append((forecast.route_along(way_through, goal),) * 2)
        else:
            direct = (
                forecast.route_to(goal) if is_circuit else forecast.route_along(way_through, goal)
            )
            routes.append((forecast.route_along(way_round, goal), direct))
    return routes


def _likeliest_goals(meetings: list[_Meeting], forecasts: list[Forecast]) -> list[int]:
    """Find each meeting's likeliest goal, given that its trip passes its likeliest state."""
    first = forecasts[0]
    via = np.array([meeting.likeliest for meeting in meetings])
    if first.destination is None:
        scores = np.array(first.predictors.destinations.log_sums(via, first.walks))
    else:
        scores = first.walks.log_table(via, first.posterior.state)
    for forecast, rows in rows_by_value(forecasts).items():
        posterior = forecast.posterior
        with np.errstate(divide="ignore", invalid="ignore"):
            log_weight = np.log(posterior.probability) - posterior.log_sum
        log_weight[posterior.log_sum == -np.inf] = -np.inf
        scores[rows[0] : rows[-1] + 1] += log_weight
    return list(scores.argmax(axis=1).tolist())
