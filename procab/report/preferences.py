"""The data of the section on preferences: the learned costs, with their intervals."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from procab._util import Floats, ProcabError
from procab.analysis.explain import confidence_intervals, explain
from procab.context import VEHICLE
from procab.model import FittedModel
from procab.network import RepairKind
from procab.report.privacy import PrivacyFilter

# The axis of the error bars is this much wider than the range of the estimates.
AXIS_PADDING = 1.25


class ErrorBar(NamedTuple):
    """One estimate and its interval, laid out on an axis from 0 to 100 percent.

    Attributes:
        row: The row of `explain` that holds the estimate.
        interval: Its 95% confidence interval, or None.
        estimate_percent: The position of the estimate.
        interval_percent: The positions of the interval's limits, or None.
        zero_percent: The position of zero.
    """

    row: Mapping[str, Any]
    interval: tuple[float, float] | None
    estimate_percent: float
    interval_percent: tuple[float, float] | None
    zero_percent: float


def preference_tables(model: FittedModel, privacy: PrivacyFilter) -> dict[str, Any]:
    """Return the result of `explain` with error bars, less the vehicles and the private streets."""
    explanation = explain(model)
    roads = explanation["roads"]
    turns = explanation["turns"]
    unit = explanation["unit"]
    rare = [row["kind"] for row in (*roads, *turns) if row["rare"]]
    try:
        intervals = confidence_intervals(model)
    except ProcabError as reason:
        limits = np.full((len(roads) + len(turns), 2), np.nan)
        interval_notes = {"no_intervals": str(reason)}
    else:
        limits = np.column_stack([intervals.low, intervals.high])
        clusters = f"{intervals.clustered_by} ({intervals.clusters:,})"
        interval_notes = {"no_intervals": "", "clusters": clusters}

    def drop_private(street_lists: Mapping[str, Any]) -> dict[str, Any]:
        return {
            heading: [street for street in streets if street["name"] in privacy.shown_streets]
            for heading, streets in street_lists.items()
        }

    return {
        **explanation,
        **interval_notes,
        # The costs of repairs are withheld, however often they were driven.
        "rare": [kind for kind in rare if kind not in list(RepairKind)],
        "roads": _error_bars(roads, limits[: len(roads)], f"{unit}_per_km"),
        "turns": _error_bars(turns, limits[len(roads) :], unit),
        # A withheld attribute has no weight.
        "attributes": [row for row in explanation["attributes"] if row[f"{unit}_per_km"]],
        "streets": drop_private(explanation["streets"]),
        "context": [
            level | {"streets": drop_private(level["streets"])}
            for level in explanation["context"]
            if level["factor"] != VEHICLE
        ],
    }


def _error_bars(
    rows: Sequence[Mapping[str, Any]], limits: Floats, estimate_key: str
) -> list[ErrorBar]:
    """Lay out the rows that are not rare on one axis. Intervals are clipped at its ends."""
    shown = [
        (row, interval)
        for row, interval in zip(rows, limits.tolist(), strict=True)
        if not row["rare"]
    ]
    values = [0, *(row[estimate_key] for row, _ in shown)]
    axis_start = AXIS_PADDING * min(values)
    axis_width = AXIS_PADDING * (max(values) - min(values)) or 1

    def percent(value: float) -> float:
        return round(min(max(100 * (value - axis_start) / axis_width, 0), 100), 2)

    bars = []
    for row, (low, high) in shown:
        has_interval = np.isfinite([low, high]).all()
        bars.append(
            ErrorBar(
                row,
                interval=(low, high) if has_interval else None,
                estimate_percent=percent(row[estimate_key]),
                interval_percent=(percent(low), percent(high)) if has_interval else None,
                zero_percent=percent(0),
            )
        )
    return bars
