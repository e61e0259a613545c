"""The data of the section on preferences: the learned costs, with their intervals."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from procab._util import Floats, ProcabError
from procab.analysis.explain import StreetTests, confidence_intervals, explain
from procab.context import VEHICLE
from procab.model import CostConstants
from procab.network import RepairKind, TurnKind
from procab.report.privacy import PrivacyFilter

# The axis of the error bars is this much wider than the range of the estimates.
AXIS_PADDING = 1.25
# Where hardly any traffic is expected, a larger change says no more.
MAX_CHANGE_PERCENT = 1000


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


def preference_tables(privacy: PrivacyFilter, street_tests: StreetTests) -> dict[str, Any]:
    """Return the result of `explain` with error bars, less the vehicles and the private streets."""
    model = privacy.shown_model
    explanation = explain(model, streets=street_tests)
    roads = explanation["roads"]
    turns = explanation["turns"]
    unit = explanation["unit"]
    # The cost of a repair is no preference, and is mostly withheld.
    is_listed = [row["kind"] not in list(RepairKind) for row in turns]
    listed_turns = list(compress(turns, is_listed))
    try:
        intervals = confidence_intervals(model)
    except ProcabError as reason:
        limits = np.full((len(roads) + len(turns), 2), np.nan)
        interval_notes = {"no_intervals": str(reason)}
    else:
        limits = np.column_stack([intervals.low, intervals.high])
        clusters = f"{intervals.clustered_by} ({intervals.clusters:,})"
        interval_notes = {"no_intervals": "", "clusters": clusters}

    tested = street_tests.of_all_trips
    return {
        **explanation,
        **interval_notes,
        "rare": [row["kind"] for row in (*roads, *listed_turns) if row["rare"]],
        "roads": _error_bars(roads, limits[: len(roads)], f"{unit}_per_km"),
        "turns": _error_bars(listed_turns, limits[len(roads) :][is_listed], unit),
        # A withheld attribute has no weight.
        "attributes": [row for row in explanation["attributes"] if row[f"{unit}_per_km"]],
        "turn_angles": _turn_angles(model.cost_constants),
        "max_change": MAX_CHANGE_PERCENT,
        "halving_cost": np.log(2) * explanation[f"{unit}_per_cost"],
        "streets": _shown_streets(explanation["streets"], privacy),
        "streets_tested": tested["name"].isin(privacy.shown_streets()).sum(),
        "context": [
            level
            | {
                "streets": _shown_streets(
                    level["streets"], privacy, (level["factor"], level["value"])
                )
            }
            for level in explanation["context"]
            if level["factor"] != VEHICLE
        ],
    }


def change_percent(km: Any, otherwise_km: Any) -> Any:
    """Compute by how much some streets' traffic exceeds what was expected."""
    return np.minimum(100 * (km / np.maximum(otherwise_km, 1e-9) - 1), MAX_CHANGE_PERCENT)


def _turn_angles(constants: CostConstants) -> dict[str, str]:
    """Give the range of angles of each kind of turn, by its label."""
    straight = f"{constants.max_straight_degrees:.0f}°"
    sharp = f"{constants.max_soft_degrees:.0f}°"
    return {
        TurnKind.STRAIGHT_ON.label: f"within {straight}",
        TurnKind.LEFT.label: f"{straight} to {sharp}",
        TurnKind.RIGHT.label: f"{straight} to {sharp}",
        TurnKind.SHARP_LEFT.label: f"over {sharp}",
        TurnKind.SHARP_RIGHT.label: f"over {sharp}",
    }


def _shown_streets(
    lists: Mapping[str, Any], privacy: PrivacyFilter, level: tuple[str, str] | None = None
) -> dict[str, list[dict[str, Any]]]:
    """Keep the streets that may be listed, and give each its change and the distance shown.

    The whole distance would tell, by subtraction, how much was driven on withheld segments.
    """
    network = privacy.model.network
    roads = network.roads
    km = privacy.passes * network.shapes.length / 1000
    by_street = np.bincount(roads.name_index.repeat(2), km, len(roads.names))
    km_shown = dict(zip(roads.names, by_street.tolist(), strict=True))
    shown = privacy.shown_streets(level) if any(lists.values()) else set()
    return {
        heading: [
            {
                "name": street["name"],
                "change": change_percent(street["km"], street["otherwise_km"]),
                "z": street["z"],
                "km": km_shown[street["name"]],
            }
            for street in streets
            if street["name"] in shown
        ]
        for heading, streets in lists.items()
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
