"""Run the application on a socket, and stop it without dropping a request."""

import asyncio
import socket
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

from aiohttp import web

from procab._util import Ledger
from procab.server import limits
from procab.server.access import Access
from procab.server.app import Gate, make_app
from procab.server.logs import log_loop_failure, silent_logger
from procab.server.models import ServedModels
from procab.server.reloading import ModelSource
from procab.server.tracking import Tracking
from procab.traces import Reading

BACKLOG = 1024
# The time in which the last answers must be written out.
MAX_FLUSH_S = 2.0


class Service:
    """The parts of one server. Making it loads the model."""

    def __init__(
        self, source: ModelSource, access: Access, reading: Reading, threads: int, ledger: Ledger
    ) -> None:
        self._source = source
        self._models = ServedModels(source.load(ledger), reading)
        self._tracking = Tracking(self._models, reading)
        self._gate = Gate(self._models, access, threads)
        self._app = make_app(self._models, self._tracking, reading)

    async def run(self, listener: socket.socket, stop: Future[None]) -> None:
        """Answer requests until `stop` is done, and then finish those under way."""
        asyncio.get_running_loop().set_exception_handler(log_loop_failure)
        runner = web.AppRunner(
            self._app,
            access_log=None,
            logger=silent_logger(),
            auto_decompress=False,
            handler_cancellation=True,
            keepalive_timeout=limits.MAX_IDLE_S,
            max_line_size=limits.MAX_URL_BYTES,
            shutdown_timeout=MAX_FLUSH_S,
        )
        await runner.setup()
        server = runner.server
        assert server is not None
        # A middleware would run only after the router, which a refused request must not reach.
        server.request_handler = partial(self._gate.handle, server.request_handler)
        site = web.SockSite(runner, listener, backlog=BACKLOG)
        await site.start()
        watcher = asyncio.create_task(self._source.watch(self._models))
        await asyncio.wrap_future(stop)

        watcher.cancel()
        await site.stop()
        # aiohttp's own shutdown would not read the rest of a body that is still arriving.
        with suppress(TimeoutError):
            await asyncio.wait_for(self._gate.drain(), limits.MAX_SHUTDOWN_S)
        await runner.cleanup()
        for part in (self._gate, self._tracking, self._models):
            part.close()
