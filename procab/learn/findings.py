"""Tell the user what a fit has found."""

from procab._util import Ledger
from procab.learn.options import FitOptions
from procab.learn.repairs import describe_repairs
from procab.learn.weekend import describe_weekend
from procab.model import FittedModel


def note_findings(model: FittedModel, options: FitOptions, ledger: Ledger) -> None:
    """Tell the user how the trips ended, and which factors and incidents have an effect."""
    left_map = model.trip_ends.left_map
    gains = model.training.gains
    effects = model.effects
    if model.network.repairs:
        ledger.note(describe_repairs(model.network))
    things = "trips and legs" if model.training.later_legs else "trips"
    ledger.note(
        f"{(~left_map).sum():,} {things} end on the map; {left_map.sum():,} leave the "
        f"map and {model.training.trips - len(left_map):,} are cut off by their log."
    )
    if model.link_size_weights and model.network.has_coordinates:
        ledger.note(
            "The link size needs both ends of a trip, so forecasts and rules do without it."
        )
    if not model.periods.has_default_weekend:
        ledger.note(describe_weekend(model.periods))
    for factor in dict.fromkeys([*gains, *effects.columns]):
        level_count = effects.factors.count(factor)
        if level_count:
            ledger.note(
                f"Routes depend on the {factor}, for {level_count:,} of its values: that gains "
                f"{gains[factor]:.3f} in log-likelihood per validation trip."
            )
        else:
            ledger.note(f"Validation shows no effect of the {factor}, so it has none in the model.")
    unmet_kinds = sorted(set(options.incidents.kind.tolist()) - set(effects.incident_costs))
    if unmet_kinds:
        ledger.note(f"No trip could have met an incident of these kinds: {', '.join(unmet_kinds)}.")
