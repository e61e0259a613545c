"""The handlers of the JSON API."""

from aiohttp import web

from procab.server.responses import json_response

ROUTES = web.RouteTableDef()


@ROUTES.get("/api/health")
async def health(request: web.Request) -> web.Response:
    return json_response({"status": "ok"})
