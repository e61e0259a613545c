"""Learn how incidents and context factors (period, vehicle, the user's columns) change the costs.

All estimates come from sampled choice sets. The incidents are fitted first. Then the factors'
interactions are selected one after another by cross-validation, and fitted together.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from procab._util import Floats, Ints
from procab.context import Incidents, TripContext
from procab.core.maxent import FeatureMatrix, group_logsumexp, mean_nonzero_squares
from procab.core.paths import Walks, converges
from procab.io import local_days
from procab.learn.choice_sets import ChoiceSets, sample_choice_sets
from procab.learn.incidents import IncidentExposure, IncidentFit, fit_incident_costs
from procab.learn.interactions import Design, Interaction, build_design, cross_validate
from procab.learn.validation import assign_folds
from procab.model import ContextEffects, CostCache, FittedModel, SparseRows

MIN_TRIPS_PER_LEVEL = 6
# Alternatives from the pooled model say little once an effect has moved the log-odds this far.
# Those choice sets are sampled again, from the model with the effect.
MAX_LOG_ODDS_SHIFT = 2.5
RESAMPLING_ROUNDS = 2
# This stands for minus infinity, so that a choice set without an alternative has finite log-odds.
EXCLUDED_UTILITY = -30.0
TOLERANCE = 1e-5


def learn_context_effects(
    model: FittedModel,
    features: FeatureMatrix,
    trip_context: TripContext,
    incidents: Incidents,
    factors: Sequence[str],
) -> FittedModel:
    """Add to a pooled model the incidents' costs, and the effects that cross-validation supports.

    Args:
        model: The pooled model, with its training paths.
        features: The values of the model's features.
        trip_context: The context of each training trip.
        incidents: The incidents during the training trips.
        factors: The factors to try, in this order.
    """
    learner = _EffectLearner(model, features, trip_context, incidents, factors)
    return learner.learn() if learner.level_names or len(incidents) else model


class _EffectLearner:
    """Holds what the steps of `learn_context_effects` share.

    Attributes:
        level_names: For each factor that varies, the values that have enough trips to be levels.
    """

    def __init__(
        self,
        pooled: FittedModel,
        features: FeatureMatrix,
        trip_context: TripContext,
        incidents: Incidents,
        factors: Sequence[str],
    ) -> None:
        self._pooled = pooled
        self._features = features
        self._turn_squares = mean_nonzero_squares(features.values)
        self._paths = pooled.training.paths
        self._path_context = trip_context.take(self._paths.trip)
        self._exposure = IncidentExposure(incidents, pooled.network, self._path_context.time)
        self._candidates: list[Interaction] = []
        self.level_names: dict[str, list[str]] = {}
        by_factor = trip_context.levels(pooled.effects.columns, pooled.periods, pooled.timezone)
        for factor in factors:
            labels = pd.Series(by_factor[factor], dtype="str")
            is_usable = (labels != "") & (labels.map(labels.value_counts()) >= MIN_TRIPS_PER_LEVEL)
            trip_level, names = pd.factorize(labels.where(is_usable), sort=True)
            if len(names) and labels.nunique() > 1:
                self.level_names[factor] = names.tolist()
                finite_penalty = np.ones(len(names))  # Cross-validation chooses the real one.
                self._candidates += [
                    Interaction(factor, on_states, trip_level[self._paths.trip], finite_penalty)
                    for on_states in (False, True)
                ]

    def learn(self) -> FittedModel:
        all_paths = np.arange(len(self._paths))
        choices = ChoiceSets.join(self._sample(self._pooled.walks, all_paths))
        incident_fit = fit_incident_costs(choices, self._exposure)
        interactions, gains = self._select_interactions(choices, incident_fit)
        model = replace(
            self._correct_pooled_costs(incident_fit),
            effects=replace(self._pooled.effects, incident_costs=incident_fit.incident_costs),
            training=replace(self._pooled.training, gains=gains),
        )
        if not interactions:
            return model

        model, extra_cost = self._fit_effects(model, interactions, choices, incident_fit)
        is_shifted = _log_odds_shift(choices, extra_cost) > MAX_LOG_ODDS_SHIFT
        shifted_paths = np.sort(choices.path_of_set[is_shifted])
        if len(shifted_paths):
            for _ in range(RESAMPLING_ROUNDS):
                choices = self._resample(choices, shifted_paths, model)
                model = self._fit_effects(model, interactions, choices, incident_fit)[0]
        return model

    def _sample(self, walks: Walks, paths: Ints) -> list[ChoiceSets]:
        batches = sample_choice_sets(
            walks, self._pooled.cost, self._features, self._turn_squares, self._paths, paths
        )
        return list(batches)

    def _resample(self, choices: ChoiceSets, paths: Ints, model: FittedModel) -> ChoiceSets:
        """Replace the choice sets of these paths by samples from the model, in their contexts."""
        cost_cache = CostCache(model, maxsize=0)
        groups = cost_cache.largest_groups(self._path_context.take(paths))
        resampled = paths[np.concatenate(list(groups.values()))]
        parts = [choices.take(np.flatnonzero(~np.isin(choices.path, resampled)))]
        for context_key, rows in groups.items():
            parts += self._sample(cost_cache.costs_for(context_key).walks, paths[rows])
        return ChoiceSets.join(parts)

    def _select_interactions(
        self, choices: ChoiceSets, incident_fit: IncidentFit
    ) -> tuple[list[Interaction], dict[str, float]]:
        """Cross-validate each candidate on what those before it leave unexplained.

        Returns:
            The interactions that have an effect for some level, and the held-out log-likelihood
            per trip that each factor gains.
        """
        fixed_cost = incident_fit.row_costs(choices, self._exposure)
        # The legs of a trip stay in one fold, even if it runs past midnight.
        trip = self._pooled.training.first_leg(self._paths.trip)
        first_path = np.searchsorted(self._paths.trip, trip)
        day = local_days(self._path_context.time[first_path], self._pooled.timezone)
        selected = []
        gains = dict.fromkeys(self.level_names, 0.0)
        for candidate in self._candidates:
            fold = assign_folds(candidate.level, day, trip)
            interaction, gain = cross_validate(candidate, choices, fixed_cost, fold)
            if np.isfinite(interaction.penalty).any():
                selected.append(interaction)
                gains[interaction.factor] += gain / self._pooled.training.trips
                design = build_design(interaction, choices)
                _, extra_cost = _fit_jointly(choices, [interaction], [design], fixed_cost)
                fixed_cost = fixed_cost + extra_cost
        return selected, gains

    def _correct_pooled_costs(self, incident_fit: IncidentFit) -> FittedModel:
        """Take the incidents out of the pooled costs, unless the sum over walks would diverge."""
        pooled = self._pooled
        if not incident_fit.incident_costs:
            return pooled
        state_correction = incident_fit.state_correction[pooled.walks.graph.target]
        correction = self._features.cost(incident_fit.weight_correction) + state_correction
        cost = pooled.cost + correction
        if not converges(pooled.hierarchy, cost):
            return pooled
        if pooled.logit_statistics.cluster_count:
            # A plain logit keeps the weights that its standard errors belong to.
            return replace(pooled, cost=cost)
        return replace(pooled, cost=cost, weights=pooled.weights + incident_fit.weight_correction)

    def _fit_effects(
        self,
        model: FittedModel,
        interactions: list[Interaction],
        choices: ChoiceSets,
        incident_fit: IncidentFit,
    ) -> tuple[FittedModel, Floats]:
        """Fit the interactions; return the model with them, and the cost they add to each row."""
        designs = [build_design(interaction, choices) for interaction in interactions]
        fixed_cost = incident_fit.row_costs(choices, self._exposure)
        weights, extra_cost = _fit_jointly(choices, interactions, designs, fixed_cost)
        effects = self._tabulate(model.effects, interactions, designs, weights)
        return replace(model, effects=effects), extra_cost

    def _tabulate(
        self,
        effects: ContextEffects,
        interactions: list[Interaction],
        designs: list[Design],
        weights: list[Floats],
    ) -> ContextEffects:
        """Store the interactions' weights in `effects`, with a row for each level that has any."""
        levels = dict.fromkeys(
            (interaction.factor, self.level_names[interaction.factor][level])
            for interaction in interactions
            for level in np.flatnonzero(np.isfinite(interaction.penalty))
        )
        row_of_level = {level: row for row, level in enumerate(levels)}
        feature_count = len(self._features.features)
        state_count = self._pooled.network.turns.size
        weight_table: sparse.csr_array = sparse.csr_array((len(levels), feature_count))
        offset_table: sparse.csr_array = sparse.csr_array((len(levels), state_count))
        for interaction, design, estimates in zip(interactions, designs, weights, strict=True):
            names = self.level_names[interaction.factor]
            rows = np.array([row_of_level.get((interaction.factor, name), -1) for name in names])
            entries = estimates.round(4), (rows[design.level], design.variable)
            if interaction.on_states:
                offset_table = offset_table + sparse.csr_array(entries, offset_table.shape)
            else:
                weight_table = weight_table + sparse.csr_array(entries, weight_table.shape)
        return replace(
            effects,
            factors=tuple(factor for factor, _ in levels),
            values=tuple(name for _, name in levels),
            features=SparseRows.from_csr(sparse.csr_array(self._features.values)),
            weights=SparseRows.from_csr(weight_table),
            offsets=SparseRows.from_csr(offset_table),
        )


def _fit_jointly(
    choices: ChoiceSets, interactions: list[Interaction], designs: list[Design], fixed_cost: Floats
) -> tuple[list[Floats], Floats]:
    """Fit several interactions in one logit.

    Returns:
        The weights of each interaction, and the cost that all of them add to each row.
    """
    matrix = sparse.hstack([design.matrix for design in designs], format="csr")
    penalties = [
        interaction.penalty[design.level] * design.penalty_scale
        for interaction, design in zip(interactions, designs, strict=True)
    ]
    weights = choices.fit(matrix, np.concatenate(penalties), fixed_cost, tolerance=TOLERANCE)
    split_points = np.cumsum([len(penalty) for penalty in penalties[:-1]], dtype=int)
    return np.split(weights, split_points), matrix @ weights


def _log_odds_shift(choices: ChoiceSets, extra_cost: Floats) -> Floats:
    """Compute how far these costs move each driven route's log-odds against its alternatives."""
    is_alternative = np.diff(choices.state_counts.indptr) > 0
    utility = np.where(is_alternative, choices.utility_offset, EXCLUDED_UTILITY)
    before = group_logsumexp(utility, choices.indptr)
    after = group_logsumexp(utility - extra_cost, choices.indptr)
    return np.abs(before - after)
