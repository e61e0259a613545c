"""Warn of vehicles and context that the model does not know, and of context that is missing."""

from collections import defaultdict
from collections.abc import Iterable

from procab._util import AssumptionWarning, Ledger, short_list
from procab.context import VEHICLE, TripContext
from procab.io import MIN_UNIX_TIME_S, MISSING_VALUES
from procab.model import CostCache


class ContextCheck:
    """Warns of rows that will be answered with less context than the user may think.

    Each factor is warned of once, so that a live feed of new vehicles gives one line.
    """

    def __init__(self, cost_cache: CostCache, ledger: Ledger) -> None:
        model = cost_cache.model
        self._ledger = ledger
        self._is_shared = model.is_shared
        self._columns = list(model.effects.columns)
        self._known = {name: set(values) for name, values in model.effects.columns.items()}
        self._vehicles = model.training.vehicle_number
        self._has_timed_incidents = not cost_cache.incidents.is_permanent.all()
        self._reported: set[str] = set()

    def check(self, contexts: Iterable[TripContext]) -> None:
        """Check all the rows of one input, which may come in several parts."""
        unknown: dict[str, set[str]] = defaultdict(set)
        for context in contexts:
            # A model that holds no ids cannot tell a new vehicle from one that it learned from.
            if self._vehicles:
                names = set(context.vehicle.tolist()).difference(self._vehicles)
                unknown[VEHICLE] |= {name for name in names if name.lower() not in MISSING_VALUES}
            for name in self._columns:
                unknown[name] |= set(context.labels(name)) - self._known[name] - {""}
            self._warn_of_missing(context)
        for name, values in unknown.items():
            if values and name not in self._reported:
                self._warn_of_unknown(name, sorted(values))
                self._reported.add(name)

    def _warn_of_missing(self, context: TripContext) -> None:
        for name in self._columns:
            if context.find_column(name) is None:
                self._warn(f"There is no column {name!r}, so the answers hold for any {name}.")
        if self._has_timed_incidents and not (context.time >= MIN_UNIX_TIME_S).all():
            self._warn("Rows without a time meet only the incidents that have no time span.")

    def _warn_of_unknown(self, name: str, values: list[str]) -> None:
        listed = short_list(repr(value[:60]) for value in values)
        if name == VEHICLE:
            outcome = "any such vehicle is answered as one of the whole fleet"
        else:
            outcome = "it has no effect" if len(values) == 1 else "they have no effect"
        subject = "The shared model does not know" if self._is_shared else "No training trip had"
        self._warn(f"{subject} the {name} {listed}; {outcome}.")

    def _warn(self, sentence: str) -> None:
        self._ledger.warn(sentence, AssumptionWarning)
