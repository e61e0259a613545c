"""Receive OSRM's requests, and hand them to the threads."""

import time
from collections.abc import Sequence

from aiohttp import web

from procab.api import Model, Navigator
from procab.io.writers import to_json
from procab.server.calls import CALL
from procab.server.osrm.answers import Style
from procab.server.osrm.match import answer_match
from procab.server.osrm.nearest import answer_nearest
from procab.server.osrm.request import OTHER_SERVICES, Request, parse_request
from procab.server.osrm.route import answer_plain_routes, answer_route, is_plain_route
from procab.server.osrm.table import answer_table
from procab.server.responses import RefusalError, json_response

SERVICES = {
    "route": answer_route,
    "table": answer_table,
    "match": answer_match,
    "nearest": answer_nearest,
}


async def handle(http_request: web.Request) -> web.Response:
    call = http_request[CALL]
    request = parse_request(http_request.raw_path)
    if is_plain_route(request):
        kind = Style.of(request), request.alternatives
        return json_response(await call.run_batched(_answer_routes, request, call.model, *kind))
    return json_response(await call.run(_answer, request, call.model))


def _answer_routes(
    requests: Sequence[Request], model: Model, style: Style, alternatives: int
) -> list[bytes | RefusalError]:
    answers = answer_plain_routes(Navigator(model, time.time()), requests, style, alternatives)
    return [each if isinstance(each, RefusalError) else to_json(each) for each in answers]


def _answer(request: Request, model: Model) -> bytes:
    return to_json(SERVICES[request.service](Navigator(model, time.time()), request))


# The second path is that of an unknown service, which gets the protocol's own error.
ROUTES: list[web.RouteDef] = [
    web.get(f"/{{service:{'|'.join([*SERVICES, *OTHER_SERVICES])}}}/{{rest:.*}}", handle),
    web.get(r"/{service:\w+}/{version:v\d+}/{rest:[^/]+/.+}", handle),
]
