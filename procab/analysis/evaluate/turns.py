"""The task `turns`: predict the next turn at each junction with a choice, given the destination."""

from functools import partial

import numpy as np

from procab._util import Floats, Ints, take_groups
from procab.analysis.evaluate.choice_sets import ChoiceSets
from procab.analysis.evaluate.task import TaskInput, TaskResult
from procab.analysis.evaluate.variants import Variant, map_variants
from procab.network import is_decision_point


def evaluate_turns(task: TaskInput) -> TaskResult:
    """Measure each method's accuracy, and its log-likelihood if it gives probabilities."""
    task.ledger.progress("Scoring turns", 0, None)
    network = task.model.network
    choices = ChoiceSets(network.turns, task.paths, is_decision_point(network))
    trip_ids = task.paths.trip[choices.path_ids]
    counts = np.bincount(trip_ids, minlength=len(task.matches))

    def sum_by_trip(values: Floats) -> Floats:
        return np.bincount(trip_ids, values, len(counts)).astype(np.float64)

    def measure(scores: Floats, *, has_probabilities: bool) -> dict[str, Floats | None]:
        log_likelihood = None
        if has_probabilities:
            log_likelihood = sum_by_trip(choices.log_probs(scores)[choices.is_taken])
        return {"accuracy": sum_by_trip(choices.hits(scores)), "log_likelihood": log_likelihood}

    covered = np.flatnonzero(counts)
    model_scores = map_variants(task.variants, partial(_option_scores, choices, covered))
    totals = {}
    for name, scores in model_scores.items():
        totals[name] = measure(scores, has_probabilities=True)
    for name, scores in task.baselines.deterministic_turn_scores(choices):
        totals[name] = measure(scores, has_probabilities=False)
    for name, scores in task.baselines.probabilistic_turn_scores(choices):
        totals[name] = measure(scores, has_probabilities=True)
    return TaskResult(
        counts.astype(np.float64),
        totals,
        extra_summary={"decisions": len(choices)},
        extra_columns={"turns_decisions": counts},
        column_names={"accuracy": "hits"},
    )


def _option_scores(choices: ChoiceSets, trips: Ints, variant: Variant) -> Floats:
    """Score each option as recursive logit does: `log Z(next state, goal)` less the turn's cost."""
    paths = choices.paths
    options_of_path = choices.indptr[np.searchsorted(choices.path_ids, np.arange(len(paths) + 1))]
    paths_of_trip = np.searchsorted(paths.trip, np.arange(paths.trip[-1] + 2))
    scores = np.empty(len(choices.options))
    for group, walks in variant(trips):
        path_ids, _ = take_groups(paths_of_trip, group)
        for chosen, own in walks.by_pair(paths.origin[path_ids], paths.destination[path_ids]):
            options, _ = take_groups(options_of_path, path_ids[chosen])
            turns = choices.options[options]
            log_z = own.log_pairs(own.graph.target[turns], choices.goals[options])
            scores[options] = log_z - own.cost[turns]
    return scores
