"""Show a command's progress, messages and summary on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

import click

from procab._util import Ledger
from procab.cli.options import VERBOSE_KEY
from procab.cli.views import format_ledger
from procab.io.writers import printable

if TYPE_CHECKING:
    from procab.model import TrainingSummary


def print_message(*lines: str) -> None:
    """Print lines on standard error, with any control characters replaced."""
    for line in lines:
        click.echo(printable(line), err=True)


class _PrintingLedger(Ledger):
    """A ledger that prints each note as it is made."""

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            print_message(sentence)
        super().note(sentence)


@contextmanager
def progress_and_summary(
    quiet: bool, *, log_stages: bool = False, notes_at_once: bool = False
) -> Iterator[Ledger]:
    """Yield a ledger whose progress is shown while the block runs, and print its summary after.

    Args:
        quiet: Show nothing.
        log_stages: If standard error is not a terminal, print a line as each stage begins.
        notes_at_once: Do not keep the notes for the summary, since the input may never end.
    """
    ledger = _PrintingLedger() if notes_at_once and not quiet else Ledger()
    verbose = click.get_current_context().meta.get(VERBOSE_KEY, False)
    if quiet and verbose:
        raise click.UsageError("Give either --quiet or --verbose.")
    with ExitStack() as display:
        if sys.stderr.isatty() and not (quiet or verbose):
            display.enter_context(progress_bar(ledger))
        elif verbose or (log_stages and not quiet):
            display.enter_context(stage_lines(ledger, timed=verbose))
        yield ledger
    if not quiet:
        print_message(*format_ledger(ledger)[len(ledger.notes) if notes_at_once else 0 :])


@contextmanager
def stage_lines(ledger: Ledger, *, timed: bool) -> Iterator[None]:
    """Print a line as each stage begins. If `timed`, it starts with the seconds elapsed."""
    begun: set[str] = set()
    start = time.monotonic()

    def elapsed() -> str:
        return f"{time.monotonic() - start:6.1f} s  " if timed else ""

    def show(stage: str, done: int, total: int | None) -> None:
        if stage not in begun:
            begun.add(stage)
            print_message(f"{elapsed()}{stage}...")

    ledger.progress = show
    yield
    if timed:
        print_message(f"{elapsed()}Done.")


@contextmanager
def progress_bar(ledger: Ledger) -> Iterator[None]:
    """Show a bar with the time elapsed and, if the stage has a known size, the time remaining."""
    from rich.console import Console
    from rich.progress import (
        BarColumn,
        Progress,
        TextColumn,
        TimeElapsedColumn,
        TimeRemainingColumn,
    )

    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[count]}"),
        TimeElapsedColumn(),
        TextColumn("{task.fields[remaining_label]}"),
        TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    tasks = {}

    def show(stage: str, done: int, total: int | None) -> None:
        if stage not in tasks:
            label = "remaining" if total else ""
            tasks[stage] = bar.add_task(
                printable(stage), total=total, visible=False, count="", remaining_label=label
            )
        for name, task in tasks.items():
            bar.update(task, visible=name == stage)
        step = f"step {done}" if done else ""
        count = f"{done:,} of {total:,}" if total else step
        bar.update(tasks[stage], completed=done, count=count)
        # The bar must be gone before a table appears on the same screen.
        if done == total:
            bar.stop()
        else:
            bar.start()
        bar.console.show_cursor()  # An abrupt end would leave the cursor hidden.

    ledger.progress = show
    try:
        yield
    finally:
        bar.stop()


def print_convergence(training: "TrainingSummary", output: str | None, quiet: bool) -> None:
    """Say whether the fit converged. A failure to converge is reported even with `--quiet`."""
    outcome = "Converged" if training.converged else "Did not converge"
    written = f"Wrote {output}." if output else "To keep the model, give -o."
    if not (quiet and training.converged):
        print_message(
            f"{outcome} after {training.evaluations} steps; the log-likelihood is "
            f"{training.log_likelihood:.2f} per trip. {written}"
        )
