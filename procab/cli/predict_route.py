"""`procab predict-route`."""

import click

import procab
from procab.cli import options
from procab.cli.report import check_output, deliver, reporting
from procab.output import views


@click.command("predict-route")
@options.model
@click.argument("queries", required=False)
@click.option("--from", "origin", type=options.LatLon(), help="Where the route begins.")
@click.option("--to", "destination", type=options.LatLon(), help="Where it ends.")
@click.option("--at", metavar="TIME", help="Passed through; costs do not depend on the time.")
@click.option("--vehicle", metavar="ID", help="Passed through; all vehicles share their costs.")
@options.columns
@options.answers
def command(
    model_path: str,
    queries: str | None,
    origin: tuple[float, float] | None,
    destination: tuple[float, float] | None,
    at: str | None,
    vehicle: str | None,
    columns: dict[str, str] | list[str] | None,
    output: str | None,
    form: str | None,
    strict: bool,
    jobs: int | None,
    quiet: bool,
) -> None:
    """Predict the route between two points, or for each row of a table.

    QUERIES has the columns from_lat, from_lon, to_lat and to_lon, and optionally id and
    from_heading. Its other columns are passed through.

    \b
      procab predict-route city.procab --from 41.15,-8.61 --to 41.16,-8.63
      procab predict-route city.procab queries.csv -o routes.gpkg
    """
    if any([origin, destination, at, vehicle]) if queries else not (origin and destination):
        raise click.UsageError("Give either a file of QUERIES, or --from and --to.")
    check_output(output, model_path, queries)
    with reporting(quiet) as ledger:
        model = procab.load(model_path)
        if origin and destination:
            routes = iter([model.predict_route(origin, destination, time=at, vehicle=vehicle)])
        else:
            routes = model.stream_routes(str(queries), columns=columns, jobs=jobs)
        deliver(routes, views.ROUTES, output, form, strict=strict, ledger=ledger)
