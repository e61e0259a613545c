"""The handlers of the JSON API that keep state on the server: tracking and incidents."""

from aiohttp import web

from procab._util import Ledger
from procab.server.calls import CALL
from procab.server.fields import Fields
from procab.server.models import ServedModels
from procab.server.responses import RefusalError, json_response
from procab.server.tracking import Tracking

ROUTES = web.RouteTableDef()
MODELS = web.AppKey("models", ServedModels)
TRACKING = web.AppKey("tracking", Tracking)
INCIDENT_FIELDS = ("kind", "way", "from_node", "to_node", "lat", "lon", "heading", "start", "end")


@ROUTES.post("/api/track")
async def track(request: web.Request) -> web.Response:
    request[CALL].require_trust("Tracking")
    fields = await Fields.read(request, ("fixes",))
    return json_response(await request.app[TRACKING].follow(fields.fixes()))


@ROUTES.get("/api/incidents")
async def list_incidents(request: web.Request) -> web.Response:
    request[CALL].require_trust("Listing the incidents")
    return json_response({"incidents": request.app[MODELS].incidents})


@ROUTES.post("/api/incidents")
async def add_incident(request: web.Request) -> web.Response:
    request[CALL].require_trust("Adding an incident")
    record = (await Fields.read(request, INCIDENT_FIELDS)).record()
    if "kind" not in record:
        raise RefusalError(400, "InvalidValue", 'An incident needs a `kind`, such as "accident".')
    ledger = Ledger()
    key = await request.app[MODELS].add_incident(record, ledger)
    content = {"id": key, **record, "notes": ledger.notes}
    return json_response(content, 201, {"Location": f"incidents/{key}"})


@ROUTES.delete("/api/incidents/{id}")
async def lift_incident(request: web.Request) -> web.Response:
    request[CALL].require_trust("Lifting an incident")
    await request.app[MODELS].lift_incident(request.match_info["id"])
    return web.Response(status=204)
