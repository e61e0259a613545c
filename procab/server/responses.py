"""Write answers and refusals as JSON."""

from collections.abc import Iterable, Mapping
from typing import Any

from aiohttp import web

from procab.io.writers import to_json


class RefusalError(Exception):
    """A request that gets no answer. Its JSON has a `code` and a `message`, as OSRM's errors do."""

    def __init__(
        self, status: int, code: str, message: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.headers = headers

    def response(self) -> web.Response:
        return json_response({"code": self.code, "message": str(self)}, self.status, self.headers)


def json_response(
    content: Any, status: int = 200, headers: Mapping[str, str] | None = None
) -> web.Response:
    """Respond with a value, or with bytes that are JSON already."""
    body = content if isinstance(content, bytes) else to_json(content)
    return web.Response(body=body, status=status, headers=headers, content_type="application/json")


def feature_collection(features: Iterable[bytes], notes: list[str], **members: bytes) -> bytes:
    """Join encoded features, the ledger's notes and any further members, as GeoJSON."""
    members = {"features": b"[%b]" % b",".join(features), **members, "notes": to_json(notes)}
    encoded = (b'"%b":%b' % (name.encode(), value) for name, value in members.items())
    return b'{"type":"FeatureCollection",%b}' % b",".join(encoded)


def overloaded() -> RefusalError:
    message = "The server has too much to do. Try again in a second."
    return RefusalError(503, "Overloaded", message, {"Retry-After": "1"})
