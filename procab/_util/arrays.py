"""Array types, and functions on ragged arrays.

A ragged array is a flat array and an `indptr`, as in SciPy's CSR matrices: group `i` of `values`
is `values[indptr[i] : indptr[i + 1]]`.
"""

import math
from collections.abc import Hashable, Iterable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from procab._util import _arrays

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
ArrayDict = dict[str, NDArray[Any]]
Key = TypeVar("Key", bound=Hashable)

CACHE_LINE_BYTES = 64


def indptr_from_sizes(sizes: Ints | Bools) -> Ints:
    """Return the indptr of consecutive groups with these sizes."""
    indptr = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=indptr[1:])
    return indptr


def indptr_from_starts(is_start: Bools) -> Ints:
    """Return the indptr of groups that start wherever the flag is set."""
    return np.append(np.flatnonzero(is_start), len(is_start))


def group_ids(indptr: Ints) -> Ints:
    """Return the index of the group that each element belongs to."""
    return _arrays.group_ids(np.asarray(indptr, np.int64))


def concat_ranges(starts: Ints, sizes: Ints) -> Ints:
    """Concatenate `arange(start, start + size)` for each start and size."""
    return _arrays.concat_ranges(np.asarray(starts, np.int64), np.asarray(sizes, np.int64))


def take_groups(indptr: Ints, groups: Ints) -> tuple[Ints, Ints]:
    """Select some groups. Return the indices of their elements, and the selection's indptr."""
    return _arrays.take_groups(np.asarray(indptr, np.int64), np.asarray(groups, np.int64))


def group_sums(values: NDArray[Any], indptr: Ints) -> Floats:
    """Sum each group. An empty group gives zero."""
    return _arrays.group_sums(np.asarray(values, np.float64), np.asarray(indptr, np.int64))


def group_medians(values: Floats, indptr: Ints) -> Floats:
    """Compute the median of each group, ignoring NaN. A group without a number gives NaN."""
    return _arrays.group_medians(np.asarray(values, np.float64), np.asarray(indptr, np.int64))


def group_hashes(values: Ints, indptr: Ints) -> Ints:
    """Compute a 64-bit hash of each group, which does not depend on the order of its values."""
    return _arrays.group_hashes(np.asarray(values, np.int64), np.asarray(indptr, np.int64))


def rows_by_value(values: Iterable[Key]) -> dict[Key, Ints]:
    """Map each distinct value to the indices at which it occurs, in order of first occurrence."""
    rows: dict[Key, list[int]] = {}
    for row, value in enumerate(values):
        rows.setdefault(value, []).append(row)
    return {value: np.array(indices) for value, indices in rows.items()}


def run_starts(*columns: NDArray[Any]) -> Bools:
    """Flag the first row, and every row in which some column differs from the row before."""
    changed = np.zeros(len(columns[0]), bool)
    changed[:1] = True
    for column in columns:
        changed[1:] |= column[1:] != column[:-1]
    return changed


def is_indptr(indptr: Ints, total: int, min_size: int = 0) -> bool:
    """Check that `indptr` divides `total` elements into groups of at least `min_size`."""
    return bool(
        indptr.ndim == 1
        and len(indptr) > 0
        and (indptr[0], indptr[-1]) == (0, total)
        and are_indices(indptr, total + 1)
        and (np.diff(indptr) >= min_size).all()
    )


def are_indices(indices: Ints, size: int) -> bool:
    """Check that every index lies in `range(size)`."""
    return bool(((indices >= 0) & (indices < size)).all())


def group_argmax(values: Floats, indptr: Ints) -> Ints:
    """Return the index into `values` of each group's first maximum. No group may be empty."""
    return _arrays.group_argmax(np.asarray(values, np.float64), np.asarray(indptr, np.int64))


def group_pairs(first_indptr: Ints, second_indptr: Ints) -> tuple[Ints, Ints, Ints]:
    """Form the Cartesian product of two ragged arrays, group by group.

    Returns:
        Each pair's index into the first array, its index into the second, and the pairs' indptr.
    """
    first = np.asarray(first_indptr, np.int64)
    return _arrays.group_pairs(first, np.asarray(second_indptr, np.int64))


def aligned_zeros(*shape: int) -> Floats:
    """Allocate zeros that begin on a cache line, so that no SIMD vector straddles two lines."""
    size = math.prod(shape)
    padded = np.zeros(size + CACHE_LINE_BYTES // 8)
    offset = -padded.ctypes.data % CACHE_LINE_BYTES // padded.itemsize
    return padded[offset : offset + size].reshape(shape)
