"""Assemble the result of `procab explain`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from procab.analysis.explain.coefficients import as_records, coefficient_table
from procab.analysis.explain.ratios import ratio_frame
from procab.analysis.explain.scale import CostScale
from procab.analysis.explain.streets import StreetTests, list_streets
from procab.context import VEHICLE, IncidentKind
from procab.model import ROUTE_FEATURES, FittedModel


def explain(
    model: FittedModel, ratios: Sequence[str] = (), streets: StreetTests | None = None
) -> dict[str, Any]:
    """Describe the model's costs, streets, context effects and validation, as plain JSON data."""
    logit = None
    if ratios or model.logit_statistics.cluster_count:
        logit = coefficient_table(model) | {"ratios": as_records(ratio_frame(model, ratios))}
    scale = CostScale(model)
    streets = streets or StreetTests(model)
    training = model.training
    weights = model.weights_without_offsets
    incident_costs = model.effects.incident_costs
    rerank_features = ROUTE_FEATURES if model.rerank_weights else ()
    return {
        "trips": training.whole_trips,
        "counted_trips": training.counted_trips,
        "converged": training.converged,
        "timed": scale.is_timed,
        "unit": scale.unit,
        f"{scale.unit}_per_cost": round(scale.per_cost, 3),
        "roads": scale.roads(weights),
        "turns": scale.turns(weights),
        "attributes": scale.attributes(weights),
        "incidents": [
            {"kind": kind.value, scale.unit: scale.convert(incident_costs[kind])}
            for kind in IncidentKind
            if kind in incident_costs
        ],
        "streets": list_streets(streets.of_all_trips),
        "streets_tested": len(streets.of_all_trips),
        "weekend": model.periods.weekend_names,
        "context": _describe_levels(model, scale, streets),
        "validation": {
            "trips": training.validation_trips,
            "offset_penalty": training.offset_penalty or None,
            "gains": dict(training.gains),
            "ranking": {
                feature.label: model.rerank_weights[feature.key] for feature in rerank_features
            },
        },
        "logit": logit,
    }


def _describe_levels(
    model: FittedModel, scale: CostScale, streets: StreetTests
) -> list[dict[str, Any]]:
    """List how each level changes the costs of roads and turns, and the traffic on streets."""
    effects = model.effects
    rows = []
    for level, (factor, value) in enumerate(zip(effects.factors, effects.values, strict=True)):
        weight_change = effects.weights.sum_rows(np.array([level]), len(model.weights))
        roads = [road for road in scale.roads(weight_change) if road["by"] in ("class", "length")]
        turns = scale.turns(weight_change)
        changes: dict[str, Any] = {
            "factor": factor,
            "value": value,
            "roads": {row["kind"]: row[f"{scale.unit}_per_km"] for row in roads if not row["rare"]},
            "turns": {row["kind"]: row[scale.unit] for row in turns if not row["rare"]},
        }
        # A driver's own streets would show where they live and work.
        if factor != VEHICLE:
            changes["streets"] = list_streets(streets.of_level(factor, value))
        rows.append(changes)
    return rows
