"""`procab predict-route`."""

from typing import Any

import click

import procab
from procab.cli import options, plotting, views
from procab.cli.output_checks import Output, check_outputs
from procab.cli.progress import progress_and_summary
from procab.cli.results import write_answers
from procab.io.writers import OutputFormat, choose_format


def _parse_context(ctx: Any, param: Any, pairs: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in pair for pair in pairs):
        raise click.BadParameter("give NAME=VALUE, as in weather=rain.")
    entries = [pair.split("=", 1) for pair in pairs]
    return {name.strip(): value for name, value in entries}


@click.command("predict-route")
@options.model
@click.argument("files", type=options.FILE, metavar="[QUERIES | --partial TRACES...]", nargs=-1)
@click.option(
    "--partial",
    is_flag=True,
    help="Read the files as GPS logs of trips under way, and predict the rest of each route.",
)
@click.option("--from", "origin", type=options.LatLon(), help="The origin.")
@click.option(
    "--to",
    "destination",
    type=options.LatLon(),
    help="The destination. With --partial, that of all the trips.",
)
@click.option(
    "--at",
    metavar="TIME",
    help='The departure time, as in "2024-05-06 08:30". It is local unless it has a UTC offset.',
)
@click.option("--vehicle", metavar="ID", help="The vehicle whose learned preferences apply.")
@click.option(
    "--context",
    metavar="NAME=VALUE",
    multiple=True,
    callback=_parse_context,
    help="The value of a column given to `fit --context`, as in weather=rain. Repeatable.",
)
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
    origin: tuple[float, float] | None,
    destination: tuple[float, float] | None,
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

    QUERIES has the columns from_lat, from_lon, to_lat and to_lon. It may also have id, time,
    vehicle, from_heading and the model's context columns. Other columns are copied to the output.

    \b
      procab predict-route city.procab --from 41.15,-8.61 --to 41.16,-8.63
      procab predict-route city.procab queries.csv -o routes.gpkg
      procab predict-route city.procab --partial under-way.csv
    """
    has_query_options = any([origin, at, vehicle, context])
    if partial and (has_query_options or alternatives or not files):
        raise click.UsageError(
            "--partial needs TRACES. It can be combined with --to, but not with --from, --at, "
            "--vehicle, --context or --alternatives."
        )
    is_one_query = origin and destination and not files
    is_query_table = len(files) == 1 and not has_query_options and not destination
    if not (partial or is_one_query or is_query_table):
        raise click.UsageError("Give either a file of QUERIES, or --from and --to.")
    chosen_format = choose_format(output_format, output, OutputFormat.GEOJSONL)
    outputs = [Output(output, format=chosen_format), plot.output]
    check_outputs(outputs, model_path, *incidents.files, *files)
    with progress_and_summary(quiet) as ledger:
        model = options.load_model(model_path, incidents, reading, ledger)
        settings: dict[str, Any] = {
            "alternatives": alternatives,
            "legal": legal,
            "reading": reading,
            "ledger": ledger,
        }
        if partial:
            routes = model.stream_continuations(
                files, destination, legal=legal, reading=reading, jobs=jobs, ledger=ledger
            )
        elif origin and destination:
            route = model.predict_route(
                origin, destination, time=at, vehicle=vehicle, context=context, **settings
            )
            routes = iter([route])
        else:
            routes = model.stream_routes(files[0], jobs=jobs, **settings)
        write_answers(
            plot.collect_first(routes),
            views.CONTINUATIONS if partial else views.ROUTES,
            output,
            chosen_format,
            strict=strict,
            ledger=ledger,
        )
        plot.draw(model, ledger, files if partial else (), reading=reading)
