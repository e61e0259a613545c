"""Run the work of requests on threads, in batches where it can be, and shed what waits too long."""

import asyncio
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import numpy as np

from procab._util import muted_warnings, thread_limit
from procab.server import limits
from procab.server.responses import overloaded

Result = TypeVar("Result")
BatchFunction = Callable[..., Sequence[Any]]
# A `BatchFunction` and its other arguments.
_Kind = tuple[Any, ...]

MAX_BATCH_ITEMS = 64


class _Waiting(NamedTuple):
    item: Any
    future: asyncio.Future[Any]
    shedding: asyncio.TimerHandle


class Workers:
    """The threads that compute answers. Only the event loop may call its methods.

    Batched work is quick and has threads of its own, so that it never waits behind other work.
    """

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._pool = ThreadPoolExecutor(threads, "procab-request")
        self._batch_pool = ThreadPoolExecutor(threads, "procab-batch")
        self._waiting: dict[_Kind, list[_Waiting]] = {}
        self._running: list[_Kind] = []

    async def run(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Call a function on a thread."""
        job = self._pool.submit(_call_quietly, function, *arguments)
        result = asyncio.wrap_future(job)
        try:
            await asyncio.wait([result], timeout=limits.MAX_WAIT_S)
            # A job that has begun cannot be cancelled.
            if job.cancel():
                raise overloaded()
            return await result
        finally:
            result.cancel()

    async def run_batched(self, function: BatchFunction, item: Any, *arguments: Hashable) -> Any:
        """Call `function(items, *arguments)` once for all the items that wait with those arguments.

        It returns a result for each item. One that is an exception is raised for that item alone.
        """
        loop = asyncio.get_running_loop()
        future = loop.create_future()
        waiting = _Waiting(item, future, loop.call_later(limits.MAX_WAIT_S, _shed, future))
        queue = self._waiting.setdefault((function, *arguments), [])
        queue.append(waiting)
        if len(queue) in (1, MAX_BATCH_ITEMS):
            # Requests that arrived together are all read before this runs.
            loop.call_soon(self._start_batches)
        return await future

    def close(self) -> None:
        for pool in (self._pool, self._batch_pool):
            pool.shutdown(wait=False, cancel_futures=True)

    def _start_batches(self) -> None:
        while len(self._running) < self._threads and (kind := self._next_kind()):
            queue = self._waiting.pop(kind)
            # The rest queues again behind the other kinds of work.
            if rest := queue[MAX_BATCH_ITEMS:]:
                self._waiting[kind] = rest
            if batch := _still_wanted(queue[:MAX_BATCH_ITEMS]):
                self._running.append(kind)
                self._batch_pool.submit(self._run_batch, batch, kind)

    def _next_kind(self) -> _Kind | None:
        """Choose the work to start. Two small batches of one kind are slower than one large one."""
        for kind, queue in self._waiting.items():
            if kind not in self._running or len(queue) >= MAX_BATCH_ITEMS:
                return kind
        return None

    def _run_batch(self, batch: list[_Waiting], kind: _Kind) -> None:
        results = _call_quietly(_results, [waiting.item for waiting in batch], *kind)
        batch[0].future.get_loop().call_soon_threadsafe(self._finish_batch, batch, kind, results)

    def _finish_batch(self, batch: list[_Waiting], kind: _Kind, results: Sequence[Any]) -> None:
        self._running.remove(kind)
        self._start_batches()
        for waiting, result in zip(batch, results, strict=True):
            if waiting.future.cancelled():
                continue
            if isinstance(result, Exception):
                waiting.future.set_exception(result)
            else:
                waiting.future.set_result(result)


def _call_quietly(function: Callable[..., Result], *arguments: Any) -> Result:
    """Call a function without further threads, and without warnings, which may quote a request."""
    with thread_limit(1), muted_warnings(), np.errstate(all="ignore"):
        return function(*arguments)


def _results(items: list[Any], function: BatchFunction, *arguments: Any) -> Sequence[Any]:
    """Answer a batch. If it fails, answer each item alone, so that one cannot fail the others."""
    try:
        return function(items, *arguments)
    except Exception as error:
        if len(items) == 1:
            return [error]
    return [_results([item], function, *arguments)[0] for item in items]


def _still_wanted(batch: list[_Waiting]) -> list[_Waiting]:
    """End the wait of some items, and leave out those that were shed or whose client has gone."""
    for waiting in batch:
        waiting.shedding.cancel()
    return [waiting for waiting in batch if not waiting.future.done()]


def _shed(future: asyncio.Future[Any]) -> None:
    if not future.done():
        future.set_exception(overloaded())
