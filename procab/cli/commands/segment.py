"""`procab segment`."""

import click

import procab
from procab.cli import options, views
from procab.cli.output_checks import Output, check_outputs
from procab.cli.progress import progress_and_summary
from procab.cli.results import write_fixes
from procab.io.writers import FileKind, OutputFormat, choose_format


@click.command("segment")
@options.traces
@options.profile
@options.log_reading
@options.output
@options.output_format
@options.jobs
@options.verbosity
def command(
    traces: tuple[str, ...],
    profile: str | None,
    reading: "procab.Reading",
    output: str | None,
    output_format: str | None,
    jobs: int | None,
    quiet: bool,
) -> None:
    """Cut GPS logs into trips, and label each fix.

    TRACES are GPS logs, or folders of logs. If they have a `trip` or `occupied` column, it defines
    the trips. Otherwise a trip ends at a stop, or at a long gap in the log.

    \b
      procab segment logs/ > trips.csv
    """
    chosen_format = choose_format(output_format, output, OutputFormat.CSV)
    check_outputs([Output(output, FileKind.SEGMENTED, chosen_format)], *traces)
    with progress_and_summary(quiet) as ledger:
        fixes = procab.stream_segments(
            traces, profile=profile or "car", reading=reading, jobs=jobs, ledger=ledger
        )
        write_fixes(fixes, views.FIXES, output, chosen_format, jobs)
