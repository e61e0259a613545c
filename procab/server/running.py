"""The public `serve` and `Server`, which run the service on a thread of its own."""

import asyncio
import socket
import threading
from collections.abc import Iterable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Self

from procab._util import ArgumentError, Ledger, PathLike, check_integer, option, resolve_jobs
from procab.api import Model, as_list
from procab.context import IncidentTables
from procab.server.access import Access
from procab.server.reloading import ModelSource
from procab.server.service import BACKLOG, Service
from procab.traces import Reading


class Server:
    """A running server. Get one from `procab.serve`; as a context manager, it closes on leaving.

    Attributes:
        url: Its address, such as "http://127.0.0.1:5000".

    Examples:
        >>> with procab.serve(model, port=0) as server:
        ...     server.url.startswith("http://127.0.0.1:")
        True
    """

    def __init__(self, listener: socket.socket, service: Service) -> None:
        address, port = listener.getsockname()[:2]
        self.url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
        self._stop: Future[None] = Future()
        # Before Python 3.13, a thread counts as finished once a `join` of it was interrupted.
        self._stopped: Future[None] = Future()
        threading.Thread(target=self._run, args=[listener, service], daemon=True).start()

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
        self._stopped.result()

    def close(self) -> None:
        """Stop listening, and return once the requests under way are answered.

        Examples:
            >>> procab.serve(model, port=0).close()
        """
        with suppress(InvalidStateError):
            self._stop.set_result(None)
        self.wait()

    def _run(self, listener: socket.socket, service: Service) -> None:
        try:
            with listener:
                asyncio.run(service.run(listener, self._stop))
        except Exception as error:
            self._stopped.set_exception(error)
        else:
            self._stopped.set_result(None)


def serve(
    model: Model | PathLike,
    *,
    host: str = "127.0.0.1",
    port: int = 5000,
    token: str | None = None,
    allow_host: str | Iterable[str] = (),
    allow_origin: str | Iterable[str] = (),
    incidents: IncidentTables = None,
    close: int | str | Iterable[int | str] | None = None,
    reading: Reading | None = None,
    jobs: int | None = None,
    ledger: Ledger | None = None,
) -> Server:
    """Answer HTTP requests with a model, in the background, as `procab serve` does.

    By default it answers only programs on this machine. With a `token`, another `host` or
    `allow_host`, callers without the token get the shared model, and can change nothing. Replaced
    models and failures are reported to the logger "procab.server".

    Args:
        model: A model, or its file. A file that is replaced is taken up.
        host: The address to listen on.
        port: The port to listen on. 0 takes a free one.
        token: The secret that a caller must send for whatever is personal or changes anything.
        allow_host: The names by which the server is reached, as through a proxy.
        allow_origin: The other sites whose pages may call it, such as "https://maps.example".
        incidents: Incidents that hold for as long as it runs, as for `Model.with_incidents`.
        close: Ways to close for that long, likewise.
        reading: How to read the fixes, times and incidents that it is given.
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
    host = host.strip("[]")
    access = Access(host, token, as_list(allow_host), as_list(allow_origin))
    tables = [] if incidents is None else as_list(incidents)
    ways = [] if close is None else as_list(close)

    def adjust(loaded: Model, notes: Ledger) -> Model:
        if not (tables or ways):
            return loaded
        return loaded.with_incidents(tables, close=ways, reading=reading, ledger=notes)

    ledger = ledger or Ledger()
    source = ModelSource(model, adjust, is_local=access.is_local)
    service = Service(source, access, reading or Reading(), resolve_jobs(jobs), ledger)
    if not access.is_local:
        ledger.note(access.description)
    return Server(_listen(host, port), service)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        reason = (error.strerror or str(error)).partition(" (while")[0]
        raise ArgumentError(
            f"Cannot listen on {host}, port {port}: {reason}. Choose another {option('port')} or "
            f"{option('host')}."
        ) from error
