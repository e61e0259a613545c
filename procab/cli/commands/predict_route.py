"""`procab predict-route`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import click

import procab
from procab import api
from procab.cli import options, plotting, views
from procab.cli.output_checks import Output, check_outputs
from procab.cli.progress import progress_and_summary
from procab.cli.results import write_answers
from procab.io import STANDARD_STREAM, is_input_live
from procab.io.writers import OutputFormat, choose_format

if TYPE_CHECKING:
    from procab.io import Batch


@click.command("predict-route")
@options.model
@click.argument("files", type=options.FILE, metavar="[QUERIES | --partial TRACES...]", nargs=-1)
@click.option(
    "--partial",
    is_flag=True,
    help="Read the files as GPS logs of trips under way, and predict the rest of each route.",
)
@click.option(
    "--from",
    "origin",
    type=options.End(),
    help="The origin: a point, or link:ID, node:ID or zone:ID.",
)
@click.option(
    "--to",
    "destination",
    type=options.End(),
    help="The destination, given like the origin. With --partial, where all trips end.",
)
@options.zones
@options.trip_context
@click.option(
    "--alternatives",
    type=click.IntRange(0, 20),
    default=0,
    metavar="N",
    help="Also give up to N alternative routes that differ substantially.",
)
@options.legal
@options.incidents
@options.log_reading
@plotting.option
@options.batch_output
def command(
    model_path: str,
    files: tuple[str, ...],
    partial: bool,
    origin: tuple[float, float] | str | None,
    destination: tuple[float, float] | str | None,
    zones: str | None,
    at: str | None,
    vehicle: str | None,
    context: dict[str, str],
    alternatives: int,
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
    """Predict the route that a driver will take.

    Give --from and --to for one route, a table of QUERIES for many, or --partial with GPS logs for
    the rest of each trip under way.

    QUERIES has the columns from_lat, from_lon, to_lat and to_lon. An end may be from_link,
    from_node or from_zone instead, and likewise to_. It may also have id, time, vehicle,
    from_heading and the model's context columns. Other columns are copied to the output.
    With - for QUERIES, each line of standard input is answered as it arrives.

    \b
      procab predict-route city.procab --from 41.15,-8.61 --to 41.16,-8.63
      procab predict-route city.procab --from link:4781367 --to node:25620743
      procab predict-route city.procab queries.csv -o routes.gpkg
      procab predict-route city.procab --partial under-way.csv
    """
    has_query_options = any([origin, at, vehicle, context])
    if partial and (has_query_options or alternatives or not files):
        raise click.UsageError(
            "--partial needs TRACES. It can be combined with --to, but not with --from, "
            "--at, --vehicle, --context or --alternatives."
        )
    is_one_query = origin and destination and not files
    is_query_table = len(files) == 1 and not has_query_options and not destination
    if not (partial or is_one_query or is_query_table):
        raise click.UsageError("Give either a file of QUERIES, or --from and --to.")
    chosen_format = choose_format(output_format, output, OutputFormat.GEOJSONL)
    outputs = [Output(output, format=chosen_format), plot.output]
    check_outputs(outputs, model_path, *incidents.files, zones, *files)
    # A file is put in place only at the end, so it gains nothing from early answers.
    is_live = not (partial or output) and files == (STANDARD_STREAM,) and is_input_live()
    with progress_and_summary(quiet, notes_at_once=is_live) as ledger:
        model = options.load_model(model_path, incidents, reading, ledger)
        plot.check(model)
        if chosen_format is OutputFormat.GPX:
            model.fitted.network.require_coordinates(
                "GPX has nothing to hold", "Write CSV instead."
            )
        settings: dict[str, Any] = {
            "zones": zones,
            "legal": legal,
            "reading": reading,
            "ledger": ledger,
        }
        routes: Iterable[Batch]
        if partial:
            routes = model.stream_continuations(files, destination, jobs=jobs, **settings)
        elif origin and destination:
            route = api.answer_query(
                model,
                origin,
                destination,
                time=at,
                vehicle=vehicle,
                context=context,
                alternatives=alternatives,
                **settings,
            )
            routes = [route]
        else:
            routes = api.answer_table(
                model, files[0], alternatives=alternatives, jobs=jobs, live=is_live, **settings
            )
        write_answers(
            plot.collect_first(routes),
            views.CONTINUATIONS if partial else views.ROUTES,
            output,
            chosen_format,
            strict=strict,
            ledger=ledger,
        )
        plot.draw(model, ledger, files if partial else (), reading=reading)
