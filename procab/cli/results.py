"""Write a command's results to standard output or to a file, in the format that was asked for."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from procab._util import InputError, Ledger
from procab.io.writers import OutputFormat, TableView

if TYPE_CHECKING:
    import pandas as pd

    from procab.io import Batch

FIXES_PER_BATCH = 100_000
MAX_REASONS_SHOWN = 3


class UnansweredError(InputError):
    """The results are complete, but no row has an answer or, with `--strict`, some row has none."""


def write_figures(
    figures: Mapping[str, Any],
    format_tables: Callable[..., str],
    output: str | None = None,
    output_format: str | None = None,
) -> None:
    """Write a nested result as tables or as JSON. By default only a terminal gets tables."""
    from procab.io.writers import to_json, write_blocks

    is_terminal = output is None and sys.stdout.isatty()
    if output_format == "table" or (output_format is None and is_terminal):
        tables = format_tables(figures, for_file=output is not None)
        write_blocks([tables.encode()], output)
    else:
        write_blocks([to_json(figures) + b"\n"], output)


def write_answers(
    frames: "Iterable[Batch]",
    view: TableView,
    output: str | None,
    output_format: OutputFormat,
    *,
    strict: bool,
    ledger: Ledger,
) -> None:
    """Write batches of answers as they are computed, and count the rows that have an `error`.

    Raises:
        UnansweredError: If every row has an error or, with `strict`, if any row has.
    """
    from procab.io import count_inputs, errors_of
    from procab.io.writers import write_frames

    errors: Counter[str] = Counter()
    total = 0

    def counted_frames() -> "Iterator[Batch]":
        nonlocal total
        for frame in frames:
            total += count_inputs(frame)
            errors.update(errors_of(frame))
            yield frame

    write_frames(counted_frames(), output_format, output, view)
    if errors:
        message = describe_unanswered(errors, total)
        if strict or errors.total() == total:
            raise UnansweredError(message)
        ledger.note(message)


def describe_unanswered(errors: Counter[str], total: int) -> str:
    """Say how many of `total` rows have no answer, and give the commonest reasons."""
    if total == 1:
        return f"There is no answer: {next(iter(errors))}."
    commonest = errors.most_common(MAX_REASONS_SHOWN)
    reasons = "; ".join(f"{reason} ({count:,})" for reason, count in commonest)
    return f"{errors.total():,} of {total:,} have no answer: {reasons}."


def write_fixes(
    frames: "Iterable[pd.DataFrame]",
    view: TableView,
    output: str | None,
    output_format: OutputFormat,
    jobs: int | None,
) -> None:
    """Write tables with a row for each fix, formatted on `jobs` threads."""
    from procab.io.writers import write_frames

    batches = (
        frame.iloc[start : start + FIXES_PER_BATCH]
        for frame in frames
        for start in range(0, len(frame), FIXES_PER_BATCH)
    )
    # GPX has a track for each trip, so it needs the trips whole.
    write_frames(frames if output_format == "gpx" else batches, output_format, output, view, jobs)
