"""How Ctrl-C and `kill` end a command. The Python API leaves a program's own handlers alone."""

import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType

# They are looked up by name, because Windows has no SIGHUP.
STOP_SIGNALS = [stop for stop in signal.Signals if stop.name in ("SIGINT", "SIGTERM", "SIGHUP")]

_received: list[signal.Signals] = []


@contextmanager
def handle_stop_signals() -> Iterator[None]:
    """On a stop signal, unwind the stack to remove temporary files, and then die of the signal.

    Unlike an exit, dying of the signal waits for no other thread, and tells a shell to stop the
    calling script too.
    """
    # Under nohup, a signal that was ignored must stay so.
    heeded = [stop for stop in STOP_SIGNALS if signal.getsignal(stop) is not signal.SIG_IGN]
    with _use_handler(heeded, _raise_interrupt):
        try:
            yield
        finally:
            # The exception is no guide: some libraries turn an interrupt into their own error.
            if _received:
                _die_of(_received[0])


def forget_stop_signal() -> None:
    """Let a command that has caught its interrupt end normally, and not die of the signal."""
    _received.clear()


@contextmanager
def default_stop_signals() -> Iterator[None]:
    """Let stop signals kill the process at once, undoing `handle_stop_signals` for a while.

    This is for a long call that holds the GIL, during which no Python handler could run. Nothing
    is cleaned up, so no `atomic_write` may be under way.
    """
    handled = [stop for stop in STOP_SIGNALS if signal.getsignal(stop) is _raise_interrupt]
    with _use_handler(handled, signal.SIG_DFL):
        yield


def _raise_interrupt(number: int, frame: FrameType | None) -> None:
    _received.append(signal.Signals(number))
    raise KeyboardInterrupt


def _die_of(stop: signal.Signals) -> None:
    signal.signal(stop, signal.SIG_DFL)
    with suppress(OSError):
        sys.stderr.write(f"Stopped by {stop.name}. No file is left half written.\n")
        sys.stderr.flush()
    signal.raise_signal(stop)


@contextmanager
def _use_handler(
    stops: Iterable[signal.Signals], handler: Callable[..., None] | signal.Handlers
) -> Iterator[None]:
    """Install a signal handler inside the block. Off the main thread, Python allows none."""
    is_main = threading.current_thread() is threading.main_thread()
    previous_handlers = {stop: signal.signal(stop, handler) for stop in stops if is_main}
    try:
        yield
    finally:
        for stop, previous in previous_handlers.items():
            signal.signal(stop, previous)
