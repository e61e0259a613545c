"""What a handler knows of its request, beside the request itself."""

from aiohttp import web

from procab.api import Model
from procab.server.access import Access
from procab.server.workers import Workers
from procab.traces import Reading


class Call:
    """The model, the rights and the threads of one request. A handler gets it as `request[CALL]`.

    Attributes:
        model: The model that this caller may see, with the present incidents. It stays the same
            throughout the request.
        is_trusted: Whether the caller may see what is personal, and change the server's state.
        run: `Workers.run`.
        run_batched: `Workers.run_batched`.
    """

    def __init__(self, model: Model, is_trusted: bool, access: Access, workers: Workers) -> None:
        self.model = model
        self.is_trusted = is_trusted
        self.run = workers.run
        self.run_batched = workers.run_batched
        self._access = access

    def require_trust(self, subject: str) -> None:
        """Refuse an untrusted caller. The subject, such as "Tracking", begins the message."""
        if not self.is_trusted:
            raise self._access.untrusted(subject)


CALL = web.RequestKey("call", Call)
# The options with which the server reads fixes and times: `request.app[READING]`.
READING = web.AppKey("reading", Reading)
