"""Start the server on a thread of its own, and stop it without dropping a request."""

import asyncio
import socket
import threading
from collections.abc import Iterable
from concurrent.futures import Future
from contextlib import suppress
from typing import Self

from aiohttp import web

from procab._util import ArgumentError, Ledger, PathLike, check_integer, option, resolve_jobs
from procab.api import Model
from procab.server import limits
from procab.server.access import Access
from procab.server.app import Gate, make_app
from procab.server.logs import silent_logger
from procab.server.models import ServedModels
from procab.server.workers import Workers


class Server:
    """A running server. Get one from `procab.serve`; as a context manager, it closes on leaving.

    Attributes:
        url: Its address, such as "http://127.0.0.1:5000".

    Examples:
        >>> with procab.serve(model, port=0) as server:
        ...     server.url.startswith("http://127.0.0.1:")
        True
    """

    def __init__(self, listener: socket.socket, gate: Gate, workers: Workers) -> None:
        address, port = listener.getsockname()[:2]
        self.url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
        self._stop: Future[None] = Future()
        started: Future[None] = Future()
        serving = self._serve(listener, gate, workers, started)
        self._thread = threading.Thread(target=asyncio.run, args=[serving], daemon=True)
        self._thread.start()
        started.result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def wait(self) -> None:
        """Block until the server is closed by another thread, or until Ctrl-C.

        Examples:
            >>> import threading
            >>> with procab.serve(model, port=0) as server:
            ...     threading.Timer(0.01, server.close).start()
            ...     server.wait()
        """
        self._thread.join()

    def close(self) -> None:
        """Stop listening, and return once the requests under way are answered.

        Examples:
            >>> procab.serve(model, port=0).close()
        """
        if not self._stop.done():
            self._stop.set_result(None)
        self._thread.join()

    async def _serve(
        self, listener: socket.socket, gate: Gate, workers: Workers, started: Future[None]
    ) -> None:
        try:
            runner = web.AppRunner(
                make_app(gate),
                access_log=None,
                logger=silent_logger(),
                auto_decompress=False,
                handler_cancellation=True,
                keepalive_timeout=limits.MAX_IDLE_S,
                max_line_size=limits.MAX_URL_BYTES,
                shutdown_timeout=2,
            )
            await runner.setup()
            site = web.SockSite(runner, listener, backlog=2 * limits.MAX_REQUESTS_UNDER_WAY)
            await site.start()
        except Exception as error:
            started.set_exception(error)
            return
        started.set_result(None)
        await asyncio.wrap_future(self._stop)
        gate.is_closing = True
        await site.stop()
        # aiohttp's own shutdown would not read the rest of a body that is still arriving.
        with suppress(TimeoutError):
            await asyncio.wait_for(gate.is_idle.wait(), limits.MAX_SHUTDOWN_S)
        await runner.cleanup()
        workers.close()


def serve(
    model: Model | PathLike,
    *,
    host: str = "127.0.0.1",
    port: int = 5000,
    token: str | None = None,
    allow_host: str | Iterable[str] = (),
    allow_origin: str | Iterable[str] = (),
    jobs: int | None = None,
    ledger: Ledger | None = None,
) -> Server:
    """Answer HTTP requests with a model, in the background, as `procab serve` does.

    Args:
        model: A model, or its file.
        host: The address to listen on.
        port: The port to listen on. 0 takes a free one.
        token: The secret that a caller must send for whatever is personal or changes anything.
        allow_host: The names by which the server is reached, as through a proxy.
        allow_origin: The other sites whose pages may call it, such as "https://maps.example".
        jobs: The number of threads. None or -1 uses all cores.
        ledger: Receives the notes of loading the model.

    Returns:
        The server, which is already listening.

    Raises:
        InputError: The model cannot be read.
        ArgumentError: The port is taken, or an argument is malformed.

    Examples:
        >>> import requests
        >>> with procab.serve(model, port=0) as server:
        ...     requests.get(f"{server.url}/api/health").json()
        {'status': 'ok'}
    """
    check_integer("port", port, 0, 65535)
    access = Access(host, token, _as_names(allow_host), _as_names(allow_origin))
    models = ServedModels(model, ledger or Ledger(), is_local=access.is_local)
    workers = Workers(resolve_jobs(jobs))
    return Server(_listen(host, port), Gate(models, access, workers), workers)


def _as_names(given: str | Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        reason = (error.strerror or str(error)).partition(" (while")[0]
        raise ArgumentError(
            f"Cannot listen on {host}, port {port}: {reason}. Choose another {option('port')} or "
            f"{option('host')}."
        ) from error
