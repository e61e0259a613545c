"""Run tasks on the workers of a Dask cluster, with results in the order of the input."""

import logging
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import Any, TypeVar

from procab._util.errors import ArgumentError, MissingLibraryError, ProcabError, ServiceError
from procab._util.options import spell_flags, spells_flags
from procab._util.threads import parallel_map, thread_limit
from procab._util.version import __version__

Result = TypeVar("Result")

CONNECT_TIMEOUT_S = 10
# How long a cluster may be without any worker.
WORKER_TIMEOUT_S = 120
# How often a wait for a result checks that some worker is left.
POLL_INTERVAL_S = 2
# How long Ctrl-C waits for the scheduler to release our data.
INTERRUPT_TIMEOUT_S = 2
# An adaptive cluster grows with its queue, so the queue is longer than a few workers need.
MIN_PENDING_TASKS = 32
ADDRESS_ADVICE = "Give the address of a Dask scheduler, such as tcp://HOST:8786."

_current: "ContextVar[Cluster | None]" = ContextVar("cluster", default=None)


class Cluster:
    """A connection to a Dask scheduler, as `connect_cluster` opens it.

    The scheduler keeps all that a task needs, so the task of a lost worker runs again.
    """

    def __init__(self, client: Any, address: str) -> None:
        self._client = client
        self._address = address
        # Each shared object's plugin name, by id. The object is kept so that its id is not reused.
        self._shared: dict[int, tuple[str, object]] = {}

    def map(
        self, function: Callable[..., Result], shared: Iterable[object], tasks: Iterable[Any]
    ) -> Iterator[Result]:
        """Yield `function(*shared, task)` for each task. Each worker is sent `shared` only once."""
        return self.starmap(function, shared, ((task,) for task in tasks))

    def starmap(
        self,
        function: Callable[..., Result],
        shared: Iterable[object],
        tasks: Iterable[Iterable[Any]],
    ) -> Iterator[Result]:
        """Yield `function(*shared, *task)` for each task."""
        shared = tuple(shared)
        pending: deque[Any] = deque()
        # Making a task may read a file, whose errors are not the cluster's.
        for task in tasks:
            pending.append(self.submit(function, shared, task))
            with self._connection_errors():
                max_pending = max(2 * sum(self._client.nthreads().values()), MIN_PENDING_TASKS)
            while pending and (len(pending) > max_pending or pending[0].done()):
                yield self._await_result(pending.popleft())
        while pending:
            yield self._await_result(pending.popleft())

    def submit(
        self, function: Callable[..., Any], shared: Iterable[object], arguments: Iterable[Any]
    ) -> Any:
        """Start `function(*shared, *arguments)`, whose result stays on the workers.

        Returns:
            A future. As an argument of another task, it stands for that result.
        """
        from distributed import Future

        wrapped = [each if isinstance(each, Future) else _Opaque(each) for each in arguments]
        with self._connection_errors():
            call = _Call(function, [self._share(value) for value in shared], spells_flags())
            return self._client.submit(_run_task, call, *wrapped, pure=False)

    def check_workers(self) -> None:
        """Wait for a first worker, and check that all workers have this version of procab."""
        with self._connection_errors():
            # An adaptive cluster starts a worker only when a task is waiting for one.
            first_task = self._client.submit(int, pure=False)
            self._await_worker()
            replies = self._client.run(version, "procab", on_error="return").values()
            first_task.release()
        # Any other error is that of a worker that has just left.
        versions = {
            "none" if isinstance(reply, ImportError) else reply
            for reply in replies
            if isinstance(reply, str | ImportError)
        }
        if others := versions - {__version__}:
            raise ServiceError(
                f"A worker of {self._address} has procab {min(others)}. "
                f"Install {__version__} on all workers."
            )

    def close(self, timeout_s: float) -> None:
        """Free the workers' memory and disconnect, giving up after `timeout_s`."""

        def clean_up() -> None:
            # An error here must not hide the result, or the error that ended the work.
            with suppress(Exception):
                if self._client.status == "running":
                    for name, _ in self._shared.values():
                        self._client.unregister_worker_plugin(name)
            with suppress(Exception):
                self._client.close()

        # Dask itself would wait for a silent scheduler for ever.
        thread = threading.Thread(target=clean_up, daemon=True)
        thread.start()
        thread.join(timeout_s)

    @contextmanager
    def _connection_errors(self) -> Iterator[None]:
        """Report the loss of the scheduler. The block must do nothing but call the client."""
        from distributed.client import FutureCancelledError

        try:
            yield
        except ProcabError:
            raise
        except Exception as error:
            # A client without its scheduler raises errors of many kinds.
            is_running = self._client.status == "running"
            if is_running and not isinstance(error, OSError | FutureCancelledError):
                raise
            raise ServiceError(
                f"The cluster at {self._address} no longer answers. Start it, and run this again."
            ) from error

    def _await_result(self, future: Any) -> Any:
        """Return a task's result, or raise the task's own error."""
        from distributed import KilledWorker

        with self._connection_errors():
            while not future.done():
                try:
                    future.exception(POLL_INTERVAL_S)
                except TimeoutError:
                    # Without workers, the scheduler would keep the task for ever in case one comes.
                    self._await_worker()
            if future.status != "error":
                return future.result()
            error = future.exception()
        if isinstance(error, KilledWorker):
            raise ServiceError(
                f"One part of the work killed several workers of {self._address}. "
                "Give them more memory."
            ) from error
        raise error

    def _await_worker(self) -> None:
        deadline = time.monotonic() + WORKER_TIMEOUT_S
        while not self._client.nthreads():
            if time.monotonic() > deadline:
                raise ServiceError(f"The cluster at {self._address} has no worker. Start one.")
            time.sleep(0.1)

    def _share(self, value: object) -> str:
        """Send an object to all workers, unless they have it. Return its name there."""
        from distributed import WorkerPlugin

        if id(value) not in self._shared:
            # A plugin also reaches the workers that join later.
            plugin = WorkerPlugin()
            vars(plugin)["shared"] = value
            name = f"procab-{uuid.uuid4()}"
            self._client.register_plugin(plugin, name=name)
            self._shared[id(value)] = name, value
        return self._shared[id(value)][0]


class _Opaque:
    """A wrapper that stops Dask from searching a list or a tuple for tasks of its own."""

    def __init__(self, value: Any) -> None:
        self.value = value


@dataclass(frozen=True)
class _Call:
    """A task's function, the names of its shared arguments, and how its messages spell options."""

    function: Callable[..., Any]
    shared_names: list[str]
    spells_flags: bool


@contextmanager
def connect_cluster(address: str | None) -> Iterator[Cluster | None]:
    """Connect to the Dask scheduler at this address. Without an address, yield None.

    Raises:
        ArgumentError: The address is empty.
        MissingLibraryError: Dask is not installed.
        ServiceError: The cluster cannot be reached or used.
    """
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise MissingLibraryError(
            'A cluster needs Dask. Install procab as ".[cluster]".'
        ) from error
    if not address.strip():
        raise ArgumentError(f"The address of the cluster is empty. {ADDRESS_ADVICE}")
    # A client that fails to start must be closed too, or it holds up the exit. So it is created
    # here and initialised later.
    client = Client.__new__(Client)
    cluster = Cluster(client, address)
    close_timeout_s = CONNECT_TIMEOUT_S
    with _silence_dask_log():
        try:
            _start_client(client, address)
            cluster.check_workers()
            yield cluster
        except KeyboardInterrupt:
            close_timeout_s = INTERRUPT_TIMEOUT_S
            raise
        finally:
            cluster.close(close_timeout_s)


@contextmanager
def use_cluster(cluster: Cluster | None) -> Iterator[None]:
    """Make `cluster_map` run on this cluster inside the block."""
    token = _current.set(cluster)
    try:
        yield
    finally:
        _current.reset(token)


def cluster_map(
    function: Callable[..., Result], shared: tuple[object, ...], tasks: Iterable[Any]
) -> Iterator[Result]:
    """Yield `function(*shared, task)` for each task, on the cluster in use or else locally."""
    if cluster := _current.get():
        return cluster.map(function, shared, tasks)
    return (function(*shared, task) for task in tasks)


def distributed_map(
    function: Callable[..., Result], shared: tuple[object, ...], tasks: Iterable[Any]
) -> Iterator[Result]:
    """Work like `cluster_map`, but without a cluster give each task a thread."""
    if cluster := _current.get():
        return cluster.map(function, shared, tasks)
    return parallel_map(partial(function, *shared), tasks)


def _start_client(client: Any, address: str) -> None:
    try:
        client.__init__(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except Exception as error:
        # An error that names a file is about this machine, as when a certificate is missing.
        if isinstance(error, OSError) and not error.filename:
            raise ServiceError(
                f"The cluster at {address} does not answer. {ADDRESS_ADVICE}"
            ) from error
        reason = str(error).partition("\n")[0][:100] or type(error).__name__
        raise ServiceError(
            f"Cannot use the cluster at {address} ({reason}). {ADDRESS_ADVICE}"
        ) from error


@contextmanager
def _silence_dask_log() -> Iterator[None]:
    """Hide the tracebacks that Dask's client logs for errors which we report in one message."""

    def reject(record: logging.LogRecord) -> bool:
        return False

    logger = logging.getLogger("distributed.client")
    logger.addFilter(reject)
    try:
        yield
    finally:
        logger.removeFilter(reject)


def _run_task(call: _Call, *arguments: Any) -> Any:
    """Run one task on a worker."""
    from distributed import get_worker

    plugins = get_worker().plugins
    shared = [vars(plugins[name])["shared"] for name in call.shared_names]
    own = [each.value if isinstance(each, _Opaque) else each for each in arguments]
    spell_flags(call.spells_flags)
    # Dask has a thread for each core already.
    with thread_limit(1):
        return call.function(*shared, *own)
