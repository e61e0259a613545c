"""The handlers of the JSON API that describe the server, its model and the API itself."""

from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from aiohttp import web

from procab._util import __version__
from procab.io.writers import to_json
from procab.model import FittedModel
from procab.network import UNITS_PER_DEGREE
from procab.server.calls import CALL
from procab.server.responses import json_response

ROUTES = web.RouteTableDef()


@ROUTES.get("/api/health")
async def health(request: web.Request) -> web.Response:
    return json_response({"status": "ok"})


@ROUTES.get("/api/model")
async def model(request: web.Request) -> web.Response:
    call = request[CALL]
    facts = await call.run(_describe, call.model.fitted)
    return json_response({"version": __version__, "trusted": call.is_trusted} | facts)


@ROUTES.get("/api/openapi.json")
async def openapi(request: web.Request) -> web.Response:
    return json_response(await request[CALL].run(_openapi_json))


def _describe(fitted: FittedModel) -> dict[str, Any]:
    network = fitted.network.drawn
    bounds = None
    if network.has_coordinates:
        points = network.roads.shape_points
        bounds = np.concatenate([points.min(axis=0), points.max(axis=0)]) / UNITS_PER_DEGREE
    return {
        "private": not fitted.is_shared,
        "trips": fitted.training.whole_trips,
        "segments": fitted.network.turns.size,
        "timezone": fitted.timezone,
        "bounds": bounds,
        "context": dict(fitted.effects.columns),
        "periods": fitted.periods.names,
    }


@cache
def _openapi_json() -> bytes:
    import yaml

    description = yaml.safe_load(files("procab.server").joinpath("openapi.yaml").read_bytes())
    description["info"]["version"] = __version__
    return to_json(description)
