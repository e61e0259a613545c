"""Predict which incidents an unwarned driver will meet, and find the ways round them."""

from typing import NamedTuple

import numpy as np

from procab._util import (
    Bools,
    Floats,
    Ints,
    LRUCache,
    concat_ranges,
    group_ids,
    indptr_from_sizes,
    indptr_from_starts,
    rows_by_value,
    run_starts,
    take_groups,
)
from procab.context import Incidents
from procab.core.paths import Detours, TargetSums, Walks
from procab.model import DEFAULT_CACHE_SIZE
from procab.network import Network
from procab.predict.forecast.forecast import routes_along
from procab.predict.forecast.inference import GoalInference
from procab.predict.forecast.posterior import MAX_OVERSHOOT_M
from procab.predict.route import Routes

MIN_HAZARD_PROBABILITY = 0.01
# Incidents that begin further in the future than this are ignored.
MAX_LOOKAHEAD_S = 6 * 3600.0
TABLE_CACHE_SIZE = 1024


class Hazards(NamedTuple):
    """The incidents that some trips may meet, by trip and then likeliest first.

    Attributes:
        trip: An index into the block of trips.
        incident: An index into the incidents.
        probability: The probability of meeting it.
        seconds: The expected time until then.
        ways_round: The most probable route that avoids it, to the likeliest goal of the trips that
            would meet it. Its `row` is the hazard's; a hazard without such a route has none.
        ways_through: The most probable route to each of those goals if nothing were in the way.
    """

    trip: Ints
    incident: Ints
    probability: Floats
    seconds: Floats
    ways_round: Routes
    ways_through: Routes


_NO_ROUTES = Routes.concatenate([])
_NO_INTS = np.zeros(0, np.int64)
NO_HAZARDS = Hazards(_NO_INTS, _NO_INTS, np.zeros(0), np.zeros(0), _NO_ROUTES, _NO_ROUTES)


class _Meetings(NamedTuple):
    """How trips may meet incidents. The first four columns are as in `Hazards`.

    Attributes:
        group: The group of `_Entries` that holds the incident's states that lie ahead.
        likeliest: The state on which the trip is likeliest to meet it first.
    """

    trip: Ints
    incident: Ints
    probability: Floats
    seconds: Floats
    group: Ints
    likeliest: Ints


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
        self._network = network
        self._detour_cache = LRUCache[Detours](2 * DEFAULT_CACHE_SIZE)
        # A column for each state of each incident's segments.
        self._state, segment_indptr = network.states_of(incidents.segment)
        self._offset = incidents.offset[group_ids(segment_indptr)]
        self._incident = group_ids(segment_indptr[incidents.indptr])
        self._target_cache = LRUCache[TargetSums](2 * DEFAULT_CACHE_SIZE)
        self._table_cache = LRUCache[Floats](TABLE_CACHE_SIZE)

    def predict(self, unwarned: GoalInference, warned_walks: Walks, now: Floats) -> Hazards:
        """Find the hazards of a block of trips.

        Args:
            unwarned: Their forecasts under the costs without any incidents.
            warned_walks: The walks under the costs of the incidents in force.
            now: The Unix time of each trip's last fix.
        """
        incidents = self.incidents
        times = now[:, None]
        is_timely = (incidents.start < times + MAX_LOOKAHEAD_S) & (incidents.end > times)
        is_due = incidents.is_permanent | is_timely
        is_due[[position.off_map for position in unwarned.positions]] = False
        is_due[list(unwarned.errors)] = False
        if not is_due.any():
            return NO_HAZARDS
        entries = self._likely_entries(unwarned, is_due)
        if not len(entries.trip):
            return NO_HAZARDS
        indptr = indptr_from_starts(run_starts(entries.trip, entries.incident))
        meetings = self._meetings(entries, indptr, unwarned.walks, now)
        states = entries.state.tolist()
        spans = zip(
            indptr[meetings.group].tolist(), indptr[meetings.group + 1].tolist(), strict=True
        )
        avoided = [tuple(states[start:stop]) for start, stop in spans]
        return Hazards(*meetings[:4], *self._routes(meetings, avoided, unwarned, warned_walks))

    def _likely_entries(self, unwarned: GoalInference, is_due: Bools) -> _Entries:
        """Find the states ahead, of the incidents that are due and have enough expected visits."""
        offsets = np.array([position.offset for position in unwarned.positions])
        is_behind = self._offset < offsets[:, None] - MAX_OVERSHOOT_M
        is_passed = (self._state == unwarned.states[:, None]) & is_behind
        log_sums = self._log_sums(unwarned.walks, unwarned.states)
        trip, column = np.nonzero(is_due[:, self._incident] & (log_sums > -np.inf) & ~is_passed)
        state = self._state[column]
        log_value = unwarned.log_values(trip, state)

        # Expected visits are a cheap upper bound on the probability of meeting an incident.
        pair = trip * len(self.incidents) + self._incident[column]
        visits = np.bincount(pair, np.exp(log_sums[trip, column] + log_value))
        kept = np.flatnonzero(visits[pair] >= MIN_HAZARD_PROBABILITY)
        trip = trip[kept]
        column = column[kept]

        arrivals = unwarned.predictors.arrivals
        timed_log_sums = self._log_sums(arrivals.timed_walks(unwarned.walks), unwarned.states)
        log_sum = log_sums[trip, column]
        offset = np.nan_to_num(self._offset[column])
        seconds = arrivals.from_sums(
            unwarned.positions, trip, log_sum, timed_log_sums[trip, column], state[kept], offset
        )
        return _Entries(
            trip, self._incident[column], state[kept], log_sum, log_value[kept], seconds
        )

    def _meetings(self, entries: _Entries, indptr: Ints, walks: Walks, now: Floats) -> _Meetings:
        """Find the incidents that each trip is likely enough to meet while they are in force."""
        parts = []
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
            columns = trip, incident, np.minimum(probability, 1), seconds, groups, likeliest
            parts.append([column[is_met] for column in columns])
        meetings = _Meetings._make(map(np.concatenate, zip(*parts, strict=True)))
        order = np.lexsort((meetings.incident, -meetings.probability, meetings.trip))
        return _Meetings._make(column[order] for column in meetings)

    def _routes(
        self,
        meetings: _Meetings,
        avoided: list[tuple[int, ...]],
        unwarned: GoalInference,
        warned_walks: Walks,
    ) -> tuple[Routes, Routes]:
        """Find `Hazards.ways_round` and `Hazards.ways_through`."""
        goals = unwarned.likeliest_goals(meetings.trip, meetings.likeliest)
        origins = unwarned.states[meetings.trip]
        has_arrived = (origins == goals.state) & ~goals.is_circuit

        def find(walks: Walks, rows: Ints, avoided: list[tuple[int, ...]]) -> Routes:
            """Give those of the rows their routes that have one."""
            detours = self._detour_cache.get(walks.serial, lambda: Detours(walks))
            turns, indptr = detours.find(origins[rows], goals.state[rows], avoided)
            sizes = np.diff(indptr) * ~has_arrived[rows]
            found = np.flatnonzero((sizes > 0) | has_arrived[rows])
            turns = turns[concat_ranges(indptr[found], sizes[found])]
            rows = rows[found]
            positions = [unwarned.positions[trip] for trip in meetings.trip[rows].tolist()]
            routes = routes_along(
                self._network, positions, turns, indptr_from_sizes(sizes[found]), goals.offset[rows]
            )
            return routes._replace(row=rows)

        # A vehicle that is on an incident's road has no way round it.
        outside = [row for row, origin in enumerate(origins.tolist()) if origin not in avoided[row]]
        ways_round = find(
            warned_walks, np.array(outside, np.int64), [avoided[row] for row in outside]
        )
        return ways_round, find(unwarned.walks, ways_round.row, [()] * len(ways_round.row))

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
