"""`procab predict-destination`."""

from typing import Literal

import click

import procab
from procab.cli import options, plotting, views
from procab.cli.output_checks import Output, check_outputs
from procab.cli.progress import progress_and_summary
from procab.cli.results import write_answers
from procab.io.writers import OutputFormat, choose_format


@click.command("predict-destination")
@options.model
@options.traces
@click.option(
    "--estimate",
    type=click.Choice(["median", "map", "mean"], case_sensitive=False),
    default="median",
    help="The point estimate of the destination. median minimises the expected error, map is "
    "the most probable spot, and mean is the centre of mass.  [default: median]",
)
@options.legal
@options.incidents
@options.log_reading
@plotting.option
@options.batch_output
def command(
    model_path: str,
    traces: tuple[str, ...],
    estimate: Literal["median", "map", "mean"],
    legal: bool,
    incidents: options.IncidentOptions,
    reading: "procab.Reading",
    plot: plotting.PlotCollector,
    output: str | None,
    output_format: str | None,
    strict: bool,
    jobs: int | None,
    quiet: bool,
) -> None:
    """Predict where trips under way will end, and when.

    TRACES are GPS logs of trips that have not yet ended.

    \b
      procab predict-destination city.procab under-way.csv
    """
    chosen_format = choose_format(output_format, output, OutputFormat.GEOJSONL)
    outputs = [Output(output, format=chosen_format), plot.output]
    check_outputs(outputs, model_path, *incidents.files, *traces)
    with progress_and_summary(quiet) as ledger:
        model = options.load_model(model_path, incidents, reading, ledger)
        answers = model.stream_destinations(
            traces, estimate=estimate, legal=legal, reading=reading, jobs=jobs, ledger=ledger
        )
        write_answers(
            plot.collect_first(answers),
            views.DESTINATIONS,
            output,
            chosen_format,
            strict=strict,
            ledger=ledger,
        )
        plot.draw(model, ledger, traces, reading=reading)
