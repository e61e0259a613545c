"""Follow the vehicles whose fixes are posted, through changes of the model and its incidents."""

import itertools
import time
from bisect import bisect_left
from collections import OrderedDict
from typing import TYPE_CHECKING

from procab._util import Ledger
from procab.api import Model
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
        self._line_count = 0
        self._last_heard: OrderedDict[str, float] = OrderedDict()

    async def follow(self, fixes: list[Record]) -> bytes:
        """Answer each fix as `follow` does, in a FeatureCollection."""
        field = self._vehicle_field
        # Several callers share the tracker, so fixes without a name would be taken for one vehicle.
        if any(fix.get(field) in (None, "") for fix in fixes):
            raise RefusalError(400, "InvalidValue", f"Each fix needs a `{field}`.")
        self._admit({str(fix[field]) for fix in fixes})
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
            tracker = model.tracker(
                resume=self._tracker, reading=self._reading, ledger=self._ledger
            )
            if tracker is not self._tracker:
                self._line_count = 0
            self._tracker = tracker
            self._model = model
        self._ledger.notes.clear()
        answers = self._tracker.update_many(itertools.chain(*requests), for_orjson=True)
        # A row that holds a line has several answers, so they are assigned by their `line`.
        lines_before = list(itertools.accumulate(map(len, requests), initial=self._line_count))
        self._line_count = lines_before[-1]
        features: list[list[bytes]] = [[] for _ in requests]
        for answer in answers:
            request = bisect_left(lines_before, answer["properties"]["line"]) - 1
            features[request].append(to_json(answer))
        return [feature_collection(found, self._ledger.notes) for found in features]
