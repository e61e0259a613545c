"""The assembly of the report: its data, charts, scripts and style sheet go into one HTML page."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from procab._util import ArgumentError, AssumptionWarning, Ledger, option
from procab.analysis.evaluate import SECTIONS
from procab.analysis.explain import StreetTests
from procab.model import MIN_VEHICLES, SQUARE_M, FittedModel, TrainingSummary
from procab.network import PROFILES
from procab.plotting import map_attribution
from procab.report.account import MEANINGS, describe_input
from procab.report.base_map import road_shapes
from procab.report.charts import plot_calibration, plot_convergence, plot_destination_errors
from procab.report.coverage import describe_coverage
from procab.report.destinations import destination_squares
from procab.report.map_errors import closed_roads, missing_roads
from procab.report.pages import PageFiles
from procab.report.preferences import preference_tables
from procab.report.privacy import PrivacyFilter
from procab.report.repairs import repaired_places
from procab.report.roads import road_figures
from procab.simulate import is_simulated

SHARED_MODEL_NOTE = (
    "The report lacks the map errors that were not repaired, the sought and avoided streets and "
    "the intervals of the preferences, which need the training trips. Its counts are rough: those "
    "of each road and turn are rounded to powers of two, or withheld."
)


class HeldOutResults(NamedTuple):
    """What the report shows of held-out logs.

    Attributes:
        figures: The result of evaluating the model on them.
        ledger: The count of their fixes and trips that were used and dropped.
        replays: The trips for the viewer, from `build_replays`.
    """

    figures: Mapping[str, Any]
    ledger: Ledger
    replays: Sequence[Mapping[str, Any]]


def render_report(
    model: FittedModel,
    held_out: HeldOutResults | None,
    title: str,
    min_vehicles: int,
    ledger: Ledger,
) -> str:
    """Render the report as HTML. It shows only what passes the disclosure rule."""
    if model.is_shared and min_vehicles > MIN_VEHICLES:
        raise ArgumentError(
            f"{option('min_vehicles')} above {MIN_VEHICLES} needs the model's private file, which "
            "says which vehicle drove where."
        )
    privacy = PrivacyFilter(model, min_vehicles)
    model = privacy.model
    ledger.progress("Drawing the map", 0, None)
    street_tests = StreetTests(model)
    figures = road_figures(privacy, street_tests.of_all_trips)
    errors = [
        *missing_roads(model, privacy),
        *closed_roads(model, privacy),
        *repaired_places(privacy),
    ]
    simulated = is_simulated(model.network)
    # The page's scripts read this as JSON.
    map_data = {
        "shapes": road_shapes(model.network),
        "figures": figures,
        "square": SQUARE_M,
        "destinations": destination_squares(model, privacy),
        "errors": sorted(errors, key=lambda error: (-error["trips"], error["lines"])),
        "osm_ways": not (simulated or model.network.links.link_ids),
        "trips": held_out.replays if held_out else [],
    }
    if privacy.caveat and min_vehicles > 1:
        ledger.warn(privacy.caveat, AssumptionWarning)
    if model.is_shared:
        ledger.note(SHARED_MODEL_NOTE)
    elif not figures["roads"] and min_vehicles > 1:
        ledger.note(
            f"No road was driven by {min_vehicles} vehicles with none dominant, so the map shows "
            f"no traffic. For a report that you keep to yourself, use {option('min_vehicles', 1)}."
        )
    ledger.progress("Measuring the preferences", 0, None)
    values = {
        "title": title,
        "data": map_data,
        "attribution": map_attribution(model.network),
        "privacy": privacy,
        "shared_model_note": SHARED_MODEL_NOTE if model.is_shared else "",
        "training": privacy.shown_model.training,
        "simulated": simulated,
        "travellers": PROFILES[model.network.profile].travellers,
        "has_speed_limits": "speed" not in model.network.links.defaulted,
        "coverage": describe_coverage(privacy),
        "account": describe_input(model.account),
        "meanings": MEANINGS,
        "held_out_account": held_out and describe_input(held_out.ledger),
        "preferences": preference_tables(privacy, street_tests),
        "held_out": held_out,
        "sections": SECTIONS,
        "charts": _chart_urls(model.training, held_out),
    }
    return PageFiles().render("report", values).html


def _chart_urls(training: TrainingSummary, held_out: HeldOutResults | None) -> dict[str, str]:
    """Draw each chart that there are figures for, and return them as data URLs by name."""
    charts = {}
    if training.losses:
        charts["convergence"] = plot_convergence(training.losses, training.trips)
    if held_out and held_out.figures["destinations"]["trips"]:
        charts["destinations"] = plot_destination_errors(held_out.figures["destinations"])
    if held_out and (bins := held_out.figures["moments"].get("calibration")):
        charts["calibration"] = plot_calibration(bins)
    return {
        name: f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
        for name, svg in charts.items()
    }
