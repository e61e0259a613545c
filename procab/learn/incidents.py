"""Estimate the cost of each kind of incident, from sampled choice sets."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from procab._util import Floats, group_ids
from procab.context import DEFAULT_INCIDENT_COST, IncidentKind, Incidents
from procab.learn.choice_sets import ChoiceSets
from procab.network import Network

INCIDENT_KINDS = list(IncidentKind)
# A kind's cost is shrunk towards the default cost, by a prior with a standard deviation of 3.
INCIDENT_PENALTY = 1 / 9
TOLERANCE = 1e-6
INCIDENTS_PER_BATCH = 500


class IncidentExposure:
    """Counts the incidents that routes meet, given the departure time of each observed path.

    Attributes:
        mean_by_state: The incidents of each kind (columns) that are active on each state (rows),
            averaged over the departure times.
    """

    def __init__(self, incidents: Incidents, network: Network, departure_time: Floats) -> None:
        self._incidents = incidents
        self._departure_time = departure_time
        self._kind = np.array([INCIDENT_KINDS.index(kind) for kind in incidents.kind], np.int64)

        # An incident covers several segments, and a segment may have several states.
        state, state_indptr = network.states_of(incidents.segment)
        segment_row = group_ids(state_indptr)
        incident = group_ids(incidents.indptr)[segment_row]
        share = incidents.share[segment_row]
        shape = network.turns.size, len(incidents)
        self._share_by_state = sparse.csc_array((share, (state, incident)), shape)

        first, last = np.searchsorted(np.sort(departure_time), [incidents.start, incidents.end])
        active_share = np.where(incidents.is_permanent, 1, (last - first) / len(departure_time))
        self.mean_by_state = np.zeros((network.turns.size, len(INCIDENT_KINDS)))
        np.add.at(self.mean_by_state, (state, self._kind[incident]), share * active_share[incident])

    def count(self, choices: ChoiceSets) -> Floats:
        """Count the active incidents of each kind on each route, less those on the driven route."""
        counts = np.zeros((choices.row_count, len(INCIDENT_KINDS)))
        for first in range(0, len(self._incidents), INCIDENTS_PER_BATCH):
            shares = self._share_by_state[:, first : first + INCIDENTS_PER_BATCH]
            passes = (choices.state_counts @ shares).tocoo()
            incident = first + passes.col
            active = self._incidents.are_active(
                incident, self._departure_time[choices.path[passes.row]]
            )
            cells = passes.row[active], self._kind[incident[active]]
            np.add.at(counts, cells, passes.data[active])
        return counts


class IncidentFit(NamedTuple):
    """The estimates that explain the choices before any context factor is tried.

    The pooled costs were fitted without knowing of the incidents, so they need two corrections.

    Attributes:
        incident_costs: The cost of each kind that some trip could have met.
        state_correction: Takes out of each state's pooled cost what it absorbed of the incidents.
        weight_correction: Restores the features' weights, which unexplained detours had flattened.
        nuisance_weights: What the features still explain for all trips alike. They are no part of
            the model, but would otherwise be credited to the first factor that is tried.
    """

    incident_costs: dict[str, float]
    state_correction: Floats
    weight_correction: Floats
    nuisance_weights: Floats

    def row_costs(self, choices: ChoiceSets, exposure: IncidentExposure) -> Floats:
        """Compute the cost that these estimates add to each row of the choice sets."""
        cost_by_kind = np.array([self.incident_costs.get(kind, 0.0) for kind in INCIDENT_KINDS])
        cost: Floats = np.einsum("ij,j", exposure.count(choices), cost_by_kind)
        cost += np.einsum("ij,j", choices.features, self.weight_correction + self.nuisance_weights)
        cost += choices.state_counts @ self.state_correction
        return cost


def fit_incident_costs(choices: ChoiceSets, exposure: IncidentExposure) -> IncidentFit:
    """Estimate the nuisance weights, and then the incidents' costs with their corrections."""
    design = sparse.csr_array(choices.features)
    feature_penalty = choices.feature_squares
    no_cost = np.zeros(choices.row_count)
    nuisance_weights = choices.fit(design, feature_penalty, no_cost, tolerance=TOLERANCE)
    counts = exposure.count(choices)
    if not counts.any():
        state_count = len(exposure.mean_by_state)
        no_correction = np.zeros_like(nuisance_weights)
        return IncidentFit({}, np.zeros(state_count), no_correction, nuisance_weights)

    kind_count = len(INCIDENT_KINDS)
    fixed_cost = design @ nuisance_weights + DEFAULT_INCIDENT_COST * counts.sum(axis=1)
    mean_counts = choices.state_counts @ exposure.mean_by_state
    design = sparse.csr_array(np.hstack([counts, mean_counts, choices.features]))
    penalty = np.append(np.full(2 * kind_count, INCIDENT_PENALTY), feature_penalty)
    estimates = choices.fit(design, penalty, fixed_cost, tolerance=TOLERANCE)
    cost_changes, mean_count_weights, weight_correction = np.split(
        estimates, [kind_count, 2 * kind_count]
    )

    is_met = np.abs(counts).sum(axis=0) > 1e-9
    incident_costs = {
        kind.value: max(DEFAULT_INCIDENT_COST + change, 0.0)
        for kind, change, met in zip(INCIDENT_KINDS, cost_changes.tolist(), is_met, strict=True)
        if met
    }
    state_correction = np.einsum("ij,j", exposure.mean_by_state, mean_count_weights)
    return IncidentFit(incident_costs, state_correction, weight_correction, nuisance_weights)
