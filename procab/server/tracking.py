"""Follow the vehicles whose fixes are posted, through changes of the model and its incidents."""

import itertools
import time
from collections import OrderedDict
from typing import TYPE_CHECKING

from procab._util import Ledger
from procab.api import Model, count_incidents
from procab.io import named_columns
from procab.io.writers import to_json
from procab.server import limits
from procab.server.fields import Record, too_big
from procab.server.models import ServedModels
from procab.server.responses import RefusalError, feature_collection
from procab.server.workers import Workers
from procab.traces import Reading

if TYPE_CHECKING:
    from procab.predict.forecast import Tracker

# Fixes are answered and encoded a part at a time, which bounds the memory.
PARTS_OF_LARGEST_REQUEST = 5


class Tracking:
    """One tracker for all callers. Its one thread takes the fixes in their order of arrival."""

    def __init__(self, models: ServedModels, reading: Reading) -> None:
        self._reading = reading
        self._vehicle_field = named_columns(reading.columns).get("vehicle", "vehicle")
        self._models = models
        self._workers = Workers(1)
        self._ledger = Ledger()
        self._model: Model | None = None
        self._tracker: Tracker | None = None
        self._last_heard: OrderedDict[str, float] = OrderedDict()

    async def follow(self, fixes: list[Record]) -> bytes:
        """Answer each fix as `follow` does, in a FeatureCollection."""
        field = self._vehicle_field
        # Several callers share the tracker, so fixes without a name would be taken for one vehicle.
        vehicles = {"" if fix.get(field) is None else str(fix[field]).strip() for fix in fixes}
        if "" in vehicles:
            raise RefusalError(400, "InvalidValue", f"Each fix needs a `{field}`.")
        if len(fixes) > (limit := _fix_limit(self._models.current.whole)):
            raise too_big(f"With this many incidents, a request may have {limit:,} fixes")
        self._admit(vehicles)
        answer: bytes = await self._workers.run_batched(self._answer, fixes)
        return answer

    def close(self) -> None:
        self._workers.close()

    def _admit(self, vehicles: set[str]) -> None:
        """Refuse new vehicles for which the tracker would have to forget one that is driving."""
        now = time.monotonic()
        heard = self._last_heard
        while heard and now - next(iter(heard.values())) > limits.MAX_SILENCE_S:
            heard.popitem(last=False)
        if len(heard) + sum(vehicle not in heard for vehicle in vehicles) > limits.MAX_VEHICLES:
            raise too_big(f"The server tracks {limits.MAX_VEHICLES:,} vehicles", 429)
        for vehicle in vehicles:
            heard[vehicle] = now
            heard.move_to_end(vehicle)

    def _answer(self, requests: list[list[Record]]) -> list[bytes]:
        model = self._models.current.whole
        if self._tracker is None or model is not self._model:
            self._tracker = model.tracker(
                resume=self._tracker, reading=self._reading, ledger=self._ledger
            )
            self._model = model
        self._ledger.notes.clear()
        fixes = list(itertools.chain(*requests))
        size = max(_fix_limit(model) // PARTS_OF_LARGEST_REQUEST, 1)
        parts = (fixes[first : first + size] for first in range(0, len(fixes), size))
        answers = (self._tracker.update_many(part, for_orjson=True) for part in parts)
        # A row that holds a line has several answers, with the same `line`.
        by_row = itertools.groupby(
            itertools.chain.from_iterable(answers), lambda answer: answer["properties"]["line"]
        )
        encoded = [b",".join(map(to_json, found)) for _, found in by_row]
        assert len(encoded) == len(fixes)
        bounds = itertools.pairwise(itertools.accumulate(map(len, requests), initial=0))
        notes = self._ledger.notes
        return [feature_collection(encoded[first:stop], notes) for first, stop in bounds]


def _fix_limit(model: Model) -> int:
    """Tell how many fixes a request may have, under a model's incidents."""
    affordable = limits.MAX_FIXES_TIMES_INCIDENTS // max(count_incidents(model), 1)
    return min(max(affordable, 1), limits.MAX_FIXES)
