"""`procab evaluate`."""

import sys

import click

import procab
from procab.cli import options
from procab.cli.report import check_output, reporting
from procab.output import views


@click.command("evaluate")
@options.model
@options.traces
@options.reading
@options.output
@click.option(
    "--format",
    "form",
    type=click.Choice(["table", "json"], case_sensitive=False),
    help="By default tables on a terminal, and one JSON object elsewhere.",
)
@options.jobs
@options.quiet
def command(
    model_path: str,
    traces: tuple[str, ...],
    reading: "procab.Reading",
    output: str | None,
    form: str | None,
    jobs: int | None,
    quiet: bool,
) -> None:
    """Measure the model's accuracy on held-out trips, beside the baselines.

    Trips that the model was trained on are recognised, left out and counted.

    \b
      procab evaluate city.procab test.csv
    """
    from procab.output.text import to_json
    from procab.output.write import write_blocks

    check_output(output, model_path, *traces)
    with reporting(quiet, stages=True) as ledger:
        figures = procab.load(model_path).evaluate(
            traces, reading=reading, jobs=jobs, ledger=ledger
        )
    if form == "table" or (form is None and output is None and sys.stdout.isatty()):
        write_blocks([views.evaluation(figures, for_file=output is not None).encode()], output)
    else:
        write_blocks([to_json(figures) + b"\n"], output)
