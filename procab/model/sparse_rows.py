"""A minimal sparse matrix for predictions, which must not import SciPy."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from procab._util import (
    Bools,
    Floats,
    Ints,
    are_indices,
    group_ids,
    indptr_from_sizes,
    is_indptr,
    take_groups,
)

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class SparseRows:
    """A matrix in compressed sparse row form, with the arrays of `scipy.sparse.csr_array`.

    It exists because importing `scipy.sparse` adds about 50 ms to a cold route query of 0.5 s. It
    does not store its number of columns.
    """

    indptr: Ints = field(default_factory=lambda: np.zeros(1, np.int64))
    indices: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    data: Floats = field(default_factory=lambda: np.zeros(0))

    @classmethod
    def from_csr(cls, matrix: "csr_array") -> Self:
        return cls(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data)

    @classmethod
    def from_entries(cls, rows: Ints, columns: Ints, data: Floats, row_count: int) -> Self:
        """Build a matrix from its entries, in any order. Those in one place are added up."""
        width = columns.max(initial=0) + 1
        places, place_of_entry = np.unique(rows * width + columns, return_inverse=True)
        indptr = indptr_from_sizes(np.bincount(places // width, minlength=row_count))
        return cls(indptr, places % width, np.bincount(place_of_entry, data).astype(float))

    def is_valid(self, row_count: int, column_count: int) -> bool:
        """Check that the arrays form a matrix of this shape."""
        return (
            len(self.indptr) == row_count + 1
            and self.indices.shape == self.data.shape == (len(self.data),)
            and is_indptr(self.indptr, len(self.data))
            and are_indices(self.indices, column_count)
        )

    def take(self, rows: Ints) -> Self:
        """Compute `matrix[rows]`."""
        entries, indptr = take_groups(self.indptr, rows)
        return type(self)(indptr, self.indices[entries], self.data[entries])

    def keep_entries(self, is_kept: Bools) -> Self:
        """Remove the stored entries that are not marked."""
        sizes = np.bincount(self._row_of_entry[is_kept], minlength=len(self.indptr) - 1)
        return type(self)(indptr_from_sizes(sizes), self.indices[is_kept], self.data[is_kept])

    def merge_columns(self, new_column: Ints) -> Self:
        """Move each column to a new one, or drop it for -1. Those that meet are added up."""
        columns = new_column[self.indices]
        is_kept = columns >= 0
        rows = self._row_of_entry[is_kept]
        return self.from_entries(rows, columns[is_kept], self.data[is_kept], len(self.indptr) - 1)

    def dot(self, vector: Floats) -> Floats:
        """Compute `matrix @ vector`."""
        products = self.data * vector[self.indices]
        return np.bincount(self._row_of_entry, products, len(self.indptr) - 1).astype(float)

    def sum_rows(self, rows: Ints, column_count: int) -> Floats:
        """Compute `matrix[rows].sum(axis=0)`."""
        entries, _ = take_groups(self.indptr, rows)
        return np.bincount(self.indices[entries], self.data[entries], column_count).astype(float)

    @cached_property
    def _row_of_entry(self) -> Ints:
        return group_ids(self.indptr)
