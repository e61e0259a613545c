"""Accuracy on held-out trips, beside simple baselines (Ziebart 2010, section 12.6)."""

from typing import Any

import numpy as np

from procab.arrays import group_sums
from procab.errors import ProcabError
from procab.evaluate.baselines import Baselines
from procab.evaluate.destinations import score_destinations
from procab.evaluate.routes import score_routes
from procab.evaluate.turns import score_turns
from procab.learn import select, stretches
from procab.ledger import Ledger
from procab.matching import Matcher, Matches
from procab.model import FittedModel
from procab.traces import Trips

__all__ = ["evaluate"]


def evaluate(model: FittedModel, trips: Trips, jobs: int | None, ledger: Ledger) -> dict[str, Any]:
    """For each task: the trips that it covers, their share of those held out, and the figures."""
    # One mark could be another vehicle that passed close by in the same second.
    trained_on = group_sums(np.isin(trips.marks(), model.training.marks), trips.bounds) > 1
    ledger.trips.drop("used in training", trained_on.sum())
    ledger.fixes.drop("in trips used in training", trips.sizes[trained_on].sum())
    held_out = trips.take(np.flatnonzero(~trained_on))

    # The reference is matched without the model, which would otherwise mark its own work.
    ledger.progress("Matching trips", 0, None)
    batches = list(Matcher(model.network).stream(held_out, jobs))
    matches = select(Matches.join(batches), model.network, ledger) if batches else None
    if not matches:
        raise ProcabError(
            f"No trip is left to evaluate ({ledger.trips.reasons}). Pass other trips on this map."
        )
    driven, baselines = stretches(matches, model.network), Baselines(model)
    ledger.progress("Scoring turns and routes", 0, None)
    tasks = {
        "turns": score_turns(model, baselines, driven),
        "routes": score_routes(model, baselines, driven),
        "destinations": score_destinations(model, matches, jobs, ledger),
    }
    return {
        "trips": {
            "read": len(trips),
            "trained_on": int(trained_on.sum()),
            "held_out": len(held_out),
            "dropped": dict(ledger.trips.dropped),
        },
        **{
            name: {"coverage": task["trips"] / len(held_out), **task}
            for name, task in tasks.items()
        },
    }
