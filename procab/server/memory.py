"""Give the memory of a model that is no longer served back to the system."""

import ctypes
import gc
from contextlib import suppress


def release_memory() -> None:
    """Collect cycles, and trim glibc's heaps, which otherwise keep what each thread once used."""
    gc.collect()
    with suppress(AttributeError, OSError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)
