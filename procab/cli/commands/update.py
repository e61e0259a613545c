"""`procab update`."""

from typing import Any

import click

import procab
from procab.cli import options
from procab.cli.output_checks import Output, check_outputs
from procab.cli.progress import print_convergence, progress_and_summary
from procab.io import STANDARD_STREAM
from procab.io.writers import FileKind


@click.command("update")
@options.model
@options.traces
@click.option(
    "-o",
    "--output",
    type=options.FILE,
    metavar="MODEL",
    help="The model file to write, with its private file beside it.  [default: MODEL itself]",
)
@options.half_life
@click.option(
    "--incidents",
    type=options.FILE,
    metavar="FILE",
    multiple=True,
    help="A table of the incidents that occurred during the new logs. Repeatable.",
)
@options.log_reading
@options.cluster
@options.jobs
@options.verbosity
def command(
    model_path: str, traces: tuple[str, ...], output: str | None, quiet: bool, **settings: Any
) -> None:
    """Add new logs to a model, without the earlier logs.

    The result is about as accurate as a fit to all the logs, with the same map and options.
    A trip that the model has had already is passed over. MODEL needs its private file.

    \b
      procab update city.procab logs/last-week/
      procab update city.procab logs/ --half-life 90 -o new.procab
    """
    from procab.model import lock_private, private_path

    output = output or model_path
    private = private_path(output)
    if output == STANDARD_STREAM or private is None:
        raise click.UsageError("An update needs its private file beside it. Name a file with -o.")
    outputs = [Output(output, FileKind.MODEL), Output(str(private), FileKind.PRIVATE)]
    check_outputs(outputs, *settings["incidents"], *traces)
    # Two updates at once would each save the model without the other's trips. The lock is the root
    # context's, since the files are replaced only after this function returns.
    click.get_current_context().find_root().with_resource(lock_private(private))
    with progress_and_summary(quiet, log_stages=True) as ledger:
        model = procab.update(procab.load(model_path), traces, ledger=ledger, **settings)
        model.save(output, ledger=ledger)
    print_convergence(model.fitted.training, output, quiet)
