"""Assemble the application, and pass every request through the same checks."""

import asyncio
from collections.abc import Iterable

from aiohttp import web
from aiohttp.typedefs import Handler

from procab._util import ProcabError
from procab.server import descriptions, forecasts, limits, osrm, page, routes, state
from procab.server.access import Access
from procab.server.calls import CALL, READING, Call
from procab.server.logs import log_failure
from procab.server.models import ServedModels
from procab.server.responses import RefusalError, overloaded
from procab.server.tracking import Tracking
from procab.server.workers import Workers
from procab.traces import Reading

ROUTE_TABLES: list[Iterable[web.AbstractRouteDef]] = [
    descriptions.ROUTES,
    routes.ROUTES,
    forecasts.ROUTES,
    state.ROUTES,
    page.ROUTES,
    osrm.ROUTES,
]
DRAIN_POLL_S = 0.02
MAX_PATH_DEPTH = 16
# Larger requests may take seconds. They have threads of their own, so that the others do not wait.
MAX_SMALL_REQUEST_BYTES = 2**13
# No other site may embed an answer, and no cache may keep one.
SAFETY_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Server": "procab",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}
PREFLIGHT_HEADERS = {
    "Access-Control-Allow-Headers": "Authorization, Content-Type, X-Requested-With",
    "Access-Control-Allow-Methods": "GET, POST, DELETE",
    "Access-Control-Max-Age": "600",
}


class Gate:
    """Admits or sheds each request before it is routed, and turns every error into JSON."""

    def __init__(self, models: ServedModels, access: Access, threads: int) -> None:
        self._models = models
        self._access = access
        self._workers = Workers(threads)
        self._large_workers = Workers(threads)
        self._under_way = 0
        self._is_closing = False

    async def drain(self) -> None:
        """Close each connection after its next answer, and wait until no request is under way."""
        self._is_closing = True
        # The first pause lets in the requests that have been received, but not yet read.
        await asyncio.sleep(DRAIN_POLL_S)
        while self._under_way:
            await asyncio.sleep(DRAIN_POLL_S)

    def close(self) -> None:
        self._workers.close()
        self._large_workers.close()

    async def handle(self, handler: Handler, request: web.Request) -> web.StreamResponse:
        self._under_way += 1
        try:
            response = await self._answer(request, handler)
        except Exception as error:
            response = _as_refusal(error).response()
        finally:
            self._under_way -= 1
        response.headers.update(SAFETY_HEADERS)
        if origin := self._access.allowed_origin(request):
            response.headers["Access-Control-Allow-Origin"] = origin
        if self._is_closing:
            response.force_close()
        return response

    async def _answer(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        is_trusted = self._access.admit(request)
        if self._under_way > limits.MAX_REQUESTS_UNDER_WAY:
            raise overloaded()
        if request.method == "OPTIONS" and self._access.allowed_origin(request):
            return web.Response(status=204, headers=PREFLIGHT_HEADERS)
        # aiohttp's router takes a time that grows with the square of a path's depth.
        if request.path.count("/") > MAX_PATH_DEPTH:
            raise web.HTTPNotFound
        model = self._models.current.seen_by(is_trusted=is_trusted)
        workers = self._large_workers if _is_large(request) else self._workers
        request[CALL] = Call(model, is_trusted, self._access, workers)
        return await handler(request)


def make_app(models: ServedModels, tracking: Tracking, reading: Reading) -> web.Application:
    app = web.Application(client_max_size=limits.MAX_BODY_BYTES)
    app[READING] = reading
    app[state.MODELS] = models
    app[state.TRACKING] = tracking
    for table in ROUTE_TABLES:
        app.add_routes(table)
    return app


def _is_large(request: web.Request) -> bool:
    size = len(request.raw_path) + (request.content_length or 0)
    return size > MAX_SMALL_REQUEST_BYTES or "Transfer-Encoding" in request.headers


def _as_refusal(error: Exception) -> RefusalError:
    match error:
        case RefusalError():
            return error
        case ProcabError():
            return RefusalError(400, "InvalidValue", str(error))
        case web.HTTPNotFound():
            return RefusalError(404, "InvalidUrl", "There is no such path. See /api/openapi.json.")
        case web.HTTPMethodNotAllowed():
            allowed = error.headers["Allow"]
            return RefusalError(
                405, "InvalidUrl", f"This path takes {allowed}.", {"Allow": allowed}
            )
        case web.HTTPException():
            return RefusalError(error.status, "InvalidQuery", f"{error.reason}.")
    log_failure("A request", error)
    return RefusalError(500, "InternalError", "The server failed. Its log says where.")
