"""Tune the predictions of routes, destinations and arrival times on the validation trips."""

from dataclasses import replace

import numpy as np

from procab._util import Bools, Ledger, release_memory
from procab.learn.costs import PooledFit
from procab.learn.forecasts import calibrate_forecasts
from procab.learn.options import FitOptions
from procab.learn.reranking import learn_reranking
from procab.learn.training_set import TrainingSet
from procab.model import CostCache, FittedModel


def tune_predictions(
    model: FittedModel,
    pooled: PooledFit,
    training: TrainingSet,
    options: FitOptions,
    ledger: Ledger,
) -> FittedModel:
    """Add the rerank weights, the destination weights and the arrival calibration to the model.

    This uses up the training set.
    """

    def reduced_costs() -> CostCache:
        """Give a step a model of its own, so that its eliminations are freed when it ends."""
        reduced = _without_validation_trips(model, pooled, training.is_validation)
        return CostCache(reduced, options.incidents, enforce_closures=False, maxsize=1)

    validation = training.pop_validation()
    release_memory()
    ledger.progress("Learning to rank routes", 0, None)
    reranking = learn_reranking(reduced_costs(), validation)
    tuned = replace(
        model,
        rerank_weights=reranking.weights,
        rerank_probability_scale=reranking.probability_scale,
    )
    if not model.network.has_coordinates:
        return tuned
    release_memory()
    ledger.progress("Learning destinations", 0, None)
    destination_weights, arrival_calibration = calibrate_forecasts(reduced_costs(), validation)
    return replace(
        tuned,
        destination_weights=destination_weights,
        arrival_calibration=arrival_calibration,
    )


def with_tuning_of(tuned: FittedModel, model: FittedModel) -> FittedModel:
    """Give a model what `tune_predictions` found for an earlier one."""
    return replace(
        model,
        rerank_weights=tuned.rerank_weights,
        rerank_probability_scale=tuned.rerank_probability_scale,
        route_constants=tuned.route_constants,
        destination_weights=tuned.destination_weights,
        arrival_calibration=tuned.arrival_calibration,
    )


def _without_validation_trips(
    model: FittedModel, pooled: PooledFit, is_validation: Bools
) -> FittedModel:
    """Take the validation trips out of the costs, the trip ends and the paths. Effects stay."""
    paths = model.training.paths
    other_paths = paths.take(np.flatnonzero(~is_validation[paths.trip]))
    return replace(
        model,
        cost=model.cost + pooled.change_without_validation,
        trip_ends=model.trip_ends.take(np.flatnonzero(~is_validation[model.trip_ends.trip])),
        training=replace(model.training, paths=other_paths),
    )
