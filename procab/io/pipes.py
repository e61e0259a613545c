"""Standard input as it arrives, for the commands that answer each line at once."""

import io
import os
import select
import stat
import sys
from collections.abc import Iterator
from typing import cast

# A read of this size shows a writer that is ahead of us, and that only needs a moment to go on.
BACKLOG_BYTES = 2**15
REFILL_S = 0.05
MAX_READ_BYTES = 2**20


def is_input_live() -> bool:
    """Tell whether standard input is a pipe, a socket or a terminal, which may pause."""
    try:
        return not stat.S_ISREG(os.fstat(sys.stdin.fileno()).st_mode)
    except (AttributeError, OSError, ValueError):
        return False


class Arrivals(Iterator[bytes]):
    """Iterates over standard input: waits for some bytes, and gives all that have come by then.

    Args:
        max_bytes: The most to give at a time.

    Attributes:
        has_ended: Whether the end of the input has been reached.
    """

    def __init__(self, max_bytes: int) -> None:
        self._stream = cast(io.BufferedReader, sys.stdin.buffer)
        self._max_bytes = max_bytes
        self.has_ended = False

    def __next__(self) -> bytes:
        arrived = bytearray()
        while not self.has_ended and len(arrived) < self._max_bytes:
            if arrived and not self._is_ready(REFILL_S * (len(arrived) >= BACKLOG_BYTES)):
                break
            block = self._stream.read1(min(self._max_bytes - len(arrived), MAX_READ_BYTES))
            arrived += block
            self.has_ended = not block
        if not arrived:
            raise StopIteration
        return bytes(arrived)

    def _is_ready(self, timeout_s: float) -> bool:
        try:
            return bool(select.select([self._stream], [], [], timeout_s)[0])
        except (OSError, ValueError):  # Windows can wait only for sockets.
            return False
