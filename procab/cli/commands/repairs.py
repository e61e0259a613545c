"""`procab repairs`."""

import click

import procab
from procab.cli import options, plotting, views
from procab.cli.output_checks import Output, check_outputs
from procab.cli.progress import progress_and_summary
from procab.io.writers import OutputFormat, choose_format


@click.command("repairs")
@options.model
@plotting.option
@options.output
@options.output_format
@options.verbosity
def command(
    model_path: str,
    plot: plotting.PlotCollector,
    output: str | None,
    output_format: str | None,
    quiet: bool,
) -> None:
    """List where the trips showed the map to be wrong.

    Each row is a change that fit made to the map: a closed way or a direction that was opened, a
    turn that was allowed, or a road that was added. It has the numbers of trips and vehicles that
    drove there, and a link to the place. Those with the most trips come first.

    \b
      procab repairs city.procab
      procab repairs city.procab -o repairs.gpkg --plot repairs.png
    """
    from procab.io.writers import write_frames

    chosen_format = choose_format(output_format, output, OutputFormat.GEOJSONL)
    check_outputs([Output(output, format=chosen_format), plot.output], model_path)
    with progress_and_summary(quiet) as ledger:
        model = procab.load(model_path, ledger=ledger)
        repairs = model.repairs(ledger=ledger)
        write_frames([plot.collect_all(repairs)], chosen_format, output, views.REPAIRS)
        plot.draw(model, ledger)
