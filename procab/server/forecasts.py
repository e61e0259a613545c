"""The handlers of the JSON API that forecast trips under way."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
from aiohttp import web

from procab._util import Ledger
from procab.api import Model
from procab.io import NO_COLUMN, named_columns
from procab.io.writers import geojson_features
from procab.server import limits
from procab.server.calls import CALL, READING
from procab.server.fields import Fields, Record, too_big
from procab.server.responses import feature_collection, json_response

ROUTES = web.RouteTableDef()
ESTIMATES = ("median", "map", "mean")


@ROUTES.post("/api/destination")
async def destination(request: web.Request) -> web.Response:
    fields = await Fields.read(request, ("fixes", "estimate", "legal"))
    estimate = fields.choice("estimate", ESTIMATES)
    return await _forecast(request, fields, Model.stream_destinations, estimate=estimate)


@ROUTES.post("/api/turn")
async def turn(request: web.Request) -> web.Response:
    return await _forecast_towards(request, Model.stream_turns)


@ROUTES.post("/api/continuation")
async def continuation(request: web.Request) -> web.Response:
    return await _forecast_towards(request, Model.stream_continuations)


async def _forecast_towards(
    request: web.Request, stream: Callable[..., Iterator[Any]]
) -> web.Response:
    fields = await Fields.read(request, ("fixes", "to", "legal"))
    return await _forecast(request, fields, stream, to=fields.end("to") if "to" in fields else None)


async def _forecast(
    request: web.Request, fields: Fields, stream: Callable[..., Iterator[Any]], **options: Any
) -> web.Response:
    call = request[CALL]
    fixes = fields.fixes()
    reading = request.app[READING]
    # A null time says that there is none, whereas a missing one may be under an unknown name.
    if all(fix.get("time", "") is None for fix in fixes):
        reading = replace(reading, columns={**named_columns(reading.columns), "time": NO_COLUMN})
    predict = partial(stream, call.model, legal=fields.flag("legal"), reading=reading, **options)
    return json_response(await call.run(_answer_trips, predict, fixes))


def _answer_trips(predict: Callable[..., Iterator[Any]], fixes: list[Record]) -> bytes:
    ledger = Ledger()
    # This cuts the fixes into trips. They are forecast only when the batches are read.
    batches = predict(pd.DataFrame(fixes, dtype=object), ledger=ledger)
    if ledger.trips.read > limits.MAX_TRIPS:
        raise too_big(f"A request may have {limits.MAX_TRIPS} trips")
    features = [feature for batch in batches for feature in geojson_features(batch)]
    return feature_collection(features, ledger.notes)
