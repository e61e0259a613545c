"""Hold the models that answer requests, with the incidents that were added while running."""

import asyncio
import itertools
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from procab._util import Ledger
from procab.api import Model, add_incidents, warm_up
from procab.context import Incidents, read_incidents
from procab.server import limits
from procab.server.fields import Record, too_big
from procab.server.responses import RefusalError
from procab.server.workers import Workers
from procab.traces import Reading


class Models(NamedTuple):
    """The model of trusted callers, and that of the others. A local server has no others."""

    whole: Model
    shared: Model | None = None

    @property
    def each(self) -> list[Model]:
        return [model for model in self if model is not None]

    def seen_by(self, *, is_trusted: bool) -> Model:
        model = self.whole if is_trusted else self.shared
        assert model is not None
        return model


class _Incident(NamedTuple):
    """An incident as it was posted, and its segments in each of the models."""

    record: Record
    located: list[Incidents]


class ServedModels:
    """The models of new requests. A change is prepared aside, and then takes effect at once.

    Attributes:
        current: The models, with the incidents.
    """

    def __init__(self, loaded: Models, reading: Reading) -> None:
        self.current = _with_incidents(loaded, ())
        self._loaded = loaded
        self._reading = reading
        self._incidents: dict[str, _Incident] = {}
        self._ids = itertools.count(1)
        self._lock = asyncio.Lock()
        # With a thread of their own, changes are neither shed nor held up by queries.
        self._workers = Workers(1)

    @property
    def incidents(self) -> list[Record]:
        return [{"id": key} | incident.record for key, incident in self._incidents.items()]

    async def add_incident(self, record: Record, ledger: Ledger) -> str:
        """Put an incident in force, and return its id."""
        async with self._lock:
            if len(self._incidents) >= limits.MAX_INCIDENTS:
                raise too_big(f"The server holds {limits.MAX_INCIDENTS:,} incidents", 429)
            incident = await self._workers.run(_locate, self._loaded, record, self._reading, ledger)
            if not len(incident.located[0]):
                raise RefusalError(400, "NoSegment", "The incident is on no road of the map.")
            key = str(next(self._ids))
            await self._change(self._loaded, self._incidents | {key: incident})
        return key

    async def lift_incident(self, key: str) -> None:
        async with self._lock:
            remaining = dict(self._incidents)
            if remaining.pop(key, None) is None:
                raise RefusalError(404, "NoIncident", "There is no incident with that id.")
            await self._change(self._loaded, remaining)

    async def replace(self, loaded: Models) -> int:
        """Serve other models, with the same incidents. Return how many are off the new map."""
        async with self._lock:
            incidents = {
                key: await self._workers.run(
                    _locate, loaded, incident.record, self._reading, Ledger()
                )
                for key, incident in self._incidents.items()
            }
            await self._change(loaded, incidents)
        return sum(not len(incident.located[0]) for incident in incidents.values())

    def close(self) -> None:
        self._workers.close()

    async def _change(self, loaded: Models, incidents: dict[str, _Incident]) -> None:
        self.current = await self._workers.run(_with_incidents, loaded, incidents.values())
        self._loaded = loaded
        self._incidents = incidents


def _locate(loaded: Models, record: Record, reading: Reading, ledger: Ledger) -> _Incident:
    """Find an incident in each model. Their networks differ by the repairs that are private."""
    table = pd.DataFrame([record])
    zone = reading.timezone or loaded.whole.fitted.timezone
    located = [
        read_incidents(table, model.fitted.network, replace(reading, timezone=zone), zone, notes)
        for model, notes in zip(loaded.each, (ledger, Ledger()), strict=False)
    ]
    return _Incident(record, located)


def _with_incidents(loaded: Models, incidents: Iterable[_Incident]) -> Models:
    models = loaded.each
    if by_model := list(zip(*(incident.located for incident in incidents), strict=True)):
        models = list(map(add_incidents, models, by_model))
    for model in models:
        warm_up(model)
    return Models(*models)
