"""Thread pools whose results come in the order of the input."""

import operator
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from numbers import Integral
from typing import Any, TypeVar

from procab._util.errors import ArgumentError
from procab._util.options import option

Task = TypeVar("Task")
Result = TypeVar("Result")
Other = TypeVar("Other")

# The number of threads where `jobs` is not given; None means all cores. It is lower on the threads
# of our own pools, so that nested work keeps to the limit.
_default_jobs: ContextVar[int | None] = ContextVar("default_jobs", default=None)


def resolve_jobs(jobs: int | None) -> int:
    """Turn a user's `jobs` into a positive number of threads.

    None, 0 and -1 mean all cores, or as many as an enclosing `thread_limit` allows. As in
    scikit-learn, -2 means all cores but one, and so on down to one thread.

    Raises:
        ArgumentError: `jobs` is neither None nor an integer.
    """
    return _explicit_jobs(jobs) or _default_jobs.get() or _usable_cores()


@contextmanager
def thread_limit(jobs: int | None) -> Iterator[None]:
    """Set the default number of threads for all work inside the block."""
    token = _default_jobs.set(_explicit_jobs(jobs))
    try:
        yield
    finally:
        _default_jobs.reset(token)


def run_in_parallel(*functions: Callable[[], Result]) -> list[Result]:
    """Call the functions side by side, if threads are allowed, and return their results.

    Any further threads are shared out among them.
    """
    threads = resolve_jobs(None)
    if len(functions) == 1 or threads == 1:
        return run_serially(*functions)
    share = max(threads // len(functions), 1)
    # The caller runs the first itself, as waking a thread takes a good part of a millisecond.
    pool = ThreadPoolExecutor(min(len(functions), threads) - 1)
    try:
        futures = [pool.submit(copy_context().run, _limited, share, f) for f in functions[1:]]
        return [_limited(share, functions[0]), *(future.result() for future in futures)]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def run_serially(*functions: Callable[[], Result]) -> list[Result]:
    """Call the functions one after another. It can stand in for `run_in_parallel`."""
    return [function() for function in functions]


def run_pair(
    first: Callable[[], Result], second: Callable[[], Other], *, in_turn: bool = False
) -> tuple[Result, Other]:
    """Call two functions whose results differ in type, side by side unless `in_turn`."""
    results: list[Any] = (run_serially if in_turn else run_in_parallel)(first, second)
    return results[0], results[1]


def parallel_map(
    function: Callable[[Task], Result], tasks: Iterable[Task], jobs: int | None = None
) -> Iterator[Result]:
    """Yield `function(task)` for each task, in order, computed on `jobs` threads.

    Only about one task for each thread is started ahead, so memory stays flat.
    """
    threads = resolve_jobs(jobs)
    if threads == 1:
        for task in tasks:
            with thread_limit(1):
                result = function(task)
            yield result
        return
    pool = ThreadPoolExecutor(threads, initializer=_default_jobs.set, initargs=(1,))
    pending: deque[Future[Result]] = deque()
    try:
        for task in tasks:
            pending.append(pool.submit(function, task))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        # An interrupt must not wait for the tasks under way: some take minutes.
        pool.shutdown(wait=False, cancel_futures=True)


def run_interruptibly(function: Callable[[], Result]) -> Result:
    """Run a long call that releases the GIL on another thread, so that Ctrl-C works meanwhile.

    Python handles signals only on the main thread, and only between calls.
    """
    (result,) = parallel_map(operator.call, [function], jobs=2)
    return result


def _limited(jobs: int, function: Callable[[], Result]) -> Result:
    with thread_limit(jobs):
        return function()


def _explicit_jobs(jobs: object) -> int | None:
    """Validate `jobs` and return its number of threads, or None if it asks for all cores."""
    if jobs is None:
        return None
    if isinstance(jobs, bool) or not isinstance(jobs, Integral):
        raise ArgumentError(
            f"{option('jobs', jobs)} is not allowed. The number of threads must be an integer. "
            "Leave it out to use all cores."
        )
    count = int(jobs)
    if count in (0, -1):
        return None
    return count if count > 0 else max(_usable_cores() + 1 + count, 1)


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
