"""Run the work of requests on threads, in batches where it can be, and shed what waits too long."""

import asyncio
import time
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

from procab._util import muted_warnings, thread_limit
from procab.server import limits
from procab.server.responses import overloaded

Result = TypeVar("Result")
BatchFunction = Callable[..., Sequence[Any]]

MAX_BATCH_ITEMS = 64


class _Waiting(NamedTuple):
    item: Any
    since: float
    future: asyncio.Future[Any]


class Workers:
    """The threads that compute answers. Only the event loop may call its methods.

    Batched work is quick and has threads of its own, so that it never waits behind a large table.
    No warning is issued on these threads, since it might quote a request.
    """

    def __init__(self, threads: int) -> None:
        self._pool = ThreadPoolExecutor(threads, "procab-request")
        self._batch_pool = ThreadPoolExecutor(threads, "procab-batch")
        self._free_batch_threads = threads
        self._waiting: dict[tuple[Any, ...], list[_Waiting]] = {}

    async def run(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Call a function on a thread."""
        since = time.monotonic()

        def work() -> Result:
            if _has_waited_too_long(since):
                raise overloaded()
            with thread_limit(1), muted_warnings():
                return function(*arguments)

        return await asyncio.get_running_loop().run_in_executor(self._pool, work)

    async def run_batched(self, function: BatchFunction, item: Any, *arguments: Hashable) -> Any:
        """Call `function(items, *arguments)` once for all the items that wait with those arguments.

        It returns a result for each item. One that is an exception is raised for that item alone.
        """
        loop = asyncio.get_running_loop()
        future = loop.create_future()
        if not self._waiting:
            # Requests that arrived together are all read before this runs.
            loop.call_soon(self._start_batches)
        waiting = _Waiting(item, time.monotonic(), future)
        self._waiting.setdefault((function, *arguments), []).append(waiting)
        return await future

    def close(self) -> None:
        for pool in (self._pool, self._batch_pool):
            pool.shutdown(wait=False, cancel_futures=True)

    def _start_batches(self) -> None:
        while self._waiting and self._free_batch_threads:
            key = next(iter(self._waiting))
            waiting = self._waiting.pop(key)
            # The rest queues again behind the other kinds of work.
            if rest := waiting[MAX_BATCH_ITEMS:]:
                self._waiting[key] = rest
            if batch := _still_wanted(waiting[:MAX_BATCH_ITEMS]):
                self._free_batch_threads -= 1
                self._batch_pool.submit(self._run_batch, batch, *key)

    def _run_batch(self, batch: list[_Waiting], function: BatchFunction, *arguments: Any) -> None:
        with thread_limit(1), muted_warnings():
            results = _results(function, [waiting.item for waiting in batch], arguments)
        batch[0].future.get_loop().call_soon_threadsafe(self._finish_batch, batch, results)

    def _finish_batch(self, batch: list[_Waiting], results: Sequence[Any]) -> None:
        self._free_batch_threads += 1
        self._start_batches()
        for waiting, result in zip(batch, results, strict=True):
            if waiting.future.cancelled():
                continue
            if isinstance(result, Exception):
                waiting.future.set_exception(result)
            else:
                waiting.future.set_result(result)


def _results(function: BatchFunction, items: list[Any], arguments: Sequence[Any]) -> Sequence[Any]:
    """Answer a batch. If it fails, answer each item alone, so that one cannot fail the others."""
    try:
        return function(items, *arguments)
    except Exception as error:
        if len(items) == 1:
            return [error]
    return [_results(function, [item], arguments)[0] for item in items]


def _still_wanted(batch: list[_Waiting]) -> list[_Waiting]:
    """Shed the items that have waited too long, and leave out those whose client has gone."""
    for waiting in batch:
        if _has_waited_too_long(waiting.since) and not waiting.future.done():
            waiting.future.set_exception(overloaded())
    return [waiting for waiting in batch if not waiting.future.done()]


def _has_waited_too_long(since: float) -> bool:
    return time.monotonic() - since > limits.MAX_WAIT_S
