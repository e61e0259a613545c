"""Serve the page. It holds only the map as drawn, so every caller may have it."""

import gzip
import threading
from importlib.resources import files
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from aiohttp import web

from procab import plotting, report
from procab.network import Network
from procab.server.calls import CALL

ROUTES = web.RouteTableDef()
# The browser is sent every road, and draws them all.
MAX_ROADS = 300_000


class _EncodedPage(NamedTuple):
    body: bytes
    gzipped: bytes
    policy: str


_pages: WeakKeyDictionary[Network, _EncodedPage] = WeakKeyDictionary()
_pages_lock = threading.Lock()


@ROUTES.get("/")
async def index(request: web.Request) -> web.Response:
    call = request[CALL]
    network = call.model.fitted.network.drawn
    page = _pages.get(network) or await call.run(_build_once, network)
    headers = {"Content-Security-Policy": page.policy, "Vary": "Accept-Encoding"}
    body = page.body
    if "gzip" in request.headers.get("Accept-Encoding", ""):
        headers["Content-Encoding"] = "gzip"
        body = page.gzipped
    return web.Response(body=body, headers=headers, content_type="text/html", charset="utf-8")


def _build_once(network: Network) -> _EncodedPage:
    with _pages_lock:
        if network not in _pages:
            page_files = report.PageFiles(files("procab.server.page"))
            page = page_files.render("index", _page_values(network), ["connect-src 'self'"])
            body = page.html.encode()
            _pages[network] = _EncodedPage(body, gzip.compress(body, 5, mtime=0), page.policy)
        return _pages[network]


def _page_values(network: Network) -> dict[str, Any]:
    """Give the template its map, or the reason why there is none."""
    if not network.has_coordinates:
        return {"no_map": "This model's network has no coordinates."}
    if len(network.roads) > MAX_ROADS:
        return {"no_map": f"This page can draw {MAX_ROADS:,} roads, and the model's map has more."}
    return {
        "no_map": "",
        "shapes": report.road_shapes(network),
        "attribution": plotting.map_attribution(network),
    }
