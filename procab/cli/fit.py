"""`procab fit`."""

import sys

import click

import procab
from procab.cli import options
from procab.cli.report import check_output, reporting, say
from procab.files import STANDARD_STREAM


@click.command("fit")
@options.traces
@click.option("--map", "map_path", metavar="MAP", required=True, help="An OpenStreetMap extract.")
@click.option("-o", "--output", metavar="MODEL", required=True, help="The model file to write.")
@options.reading
@options.jobs
@options.quiet
def command(
    traces: tuple[str, ...],
    map_path: str,
    output: str,
    reading: "procab.Reading",
    jobs: int | None,
    quiet: bool,
) -> None:
    """Learn a model from GPS logs: clean, segment, match and fit.

    TRACES are CSV, Parquet or GPX files, folders of them, or the output of `procab match`.

    \b
      procab fit logs/ --map city.osm.pbf -o city.procab
    """
    if output == STANDARD_STREAM and sys.stdout.isatty():
        raise click.UsageError("A model is not text. Name a file with -o.")
    check_output(output, map_path, *traces)
    with reporting(quiet, stages=True) as ledger:
        model = procab.fit(traces, map_path, reading=reading, jobs=jobs, ledger=ledger)
        model.save(output)
    training = model.fitted.training
    outcome = "Converged" if training.converged else "Did not converge"
    if not (quiet and training.converged):
        say(
            f"{outcome} after {training.evaluations} steps; the log-likelihood is "
            f"{training.log_likelihood:.2f} a trip. Wrote {output}."
        )
