"""Follow the vehicles whose fixes are posted, through changes of the model and its incidents."""

import itertools
import time
from collections import OrderedDict
from typing import TYPE_CHECKING

from procab._util import Ledger
from procab.api import Model
from procab.io.writers import to_json
from procab.server import limits
from procab.server.fields import Record, too_big
from procab.server.models import ServedModels
from procab.server.responses import RefusalError, feature_collection
from procab.server.workers import Workers

if TYPE_CHECKING:
    from procab.predict.forecast import Tracker


class Tracking:
    """One tracker for all callers. Its one thread takes the fixes in their order of arrival."""

    def __init__(self, models: ServedModels) -> None:
        self._models = models
        self._workers = Workers(1)
        self._ledger = Ledger()
        self._model: Model | None = None
        self._tracker: Tracker | None = None
        self._last_heard: OrderedDict[str, float] = OrderedDict()

    async def follow(self, fixes: list[Record]) -> bytes:
        """Answer each fix as `follow` does, in a FeatureCollection."""
        # Several callers share the tracker, so fixes without a name would be taken for one vehicle.
        if any(fix.get("vehicle") in (None, "") for fix in fixes):
            raise RefusalError(400, "InvalidValue", "Each fix needs a `vehicle`.")
        self._admit({str(fix["vehicle"]) for fix in fixes})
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
            self._tracker = model.tracker(ledger=self._ledger)
            self._model = model
        self._ledger.notes.clear()
        features = map(to_json, self._tracker.update_many(itertools.chain(*requests)))
        return [
            feature_collection(itertools.islice(features, len(fixes)), self._ledger.notes)
            for fixes in requests
        ]
