"""Give freed memory back to the system."""

import ctypes
import sys
from contextlib import suppress


def release_memory() -> None:
    """Trim the heaps of glibc and of Arrow, which otherwise keep what each thread once used."""
    if arrow := sys.modules.get("pyarrow"):
        arrow.default_memory_pool().release_unused()
    with suppress(AttributeError, OSError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)
