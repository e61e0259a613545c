"""The files of a folder that turn out to be no logs, such as its indexes and photos."""

from collections import Counter
from collections.abc import Iterable
from typing import Self

import pandas as pd

from procab._util import DroppedDataWarning, InputError, Ledger, short_list
from procab.io import (
    Source,
    Table,
    mostly_matches,
    to_numbers,
)


class PassedOver:
    """The files that were not read, and why."""

    def __init__(self, names: Iterable[str]) -> None:
        self._other_names = list(names)
        self._errors: dict[str, InputError] = {}
        # Why one was passed over although it seems to hold positions.
        self._doubt: InputError | None = None

    def accepts(self, source: Source | None, error: InputError, table: Table | None = None) -> bool:
        """Pass over a file that gave this error, unless it was named or is plainly a log."""
        if source is None or not source.found_in_folder:
            return False
        if table is not None and _seems_to_hold_positions(table):
            if not source.needs_times:
                return False
            if not (self._doubt or table.zone):
                self._doubt = error
        self._errors[source.name if table is None else table.name] = error
        return True

    def extend(self, later: Self) -> None:
        self._errors |= later._errors
        self._doubt = self._doubt or later._doubt

    def likeliest_error(self) -> InputError | None:
        return self._doubt or next(iter(self._errors.values()), None)

    def warn(self, ledger: Ledger) -> None:
        """Name a few files, and count all by suffix, so that a log shows even among many photos."""
        names = [*self._errors, *self._other_names]
        counts = Counter(Source.from_path(name).suffix or "without a suffix" for name in names)
        kinds = ", ".join(f"{count:,} {suffix}" for suffix, count in counts.most_common(12))
        listed = f"{short_list(names)} ({kinds})" if len(names) > 3 else short_list(names)
        if names:
            sentence = f"Passed over, as empty or not logs: {listed}. {self._doubt or ''}"
            ledger.warn(sentence.strip(), DroppedDataWarning)


def _seems_to_hold_positions(table: Table) -> bool:
    """Tell a log with unknown column names from an index, by two columns that run like a track."""
    count = 0
    for column in table.cells[:1000].columns:
        if mostly_matches(column, r"-?\d+[.,]\d{3,}|-?\d{7,}"):
            numbers = pd.Series(to_numbers(column)).dropna()
            steps = numbers.diff().abs()
            count += steps[steps > 0].median() < max(0.02, numbers.abs().median() / 1000)
    return count >= 2
