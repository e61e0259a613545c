"""`procab walk` and its subcommands."""

import sys

import click

import procab
from procab.cli import options, plotting, views
from procab.cli.output_checks import Output, check_outputs
from procab.cli.progress import print_message, progress_and_summary
from procab.cli.results import write_answers
from procab.io import STANDARD_STREAM
from procab.io.writers import FileKind, OutputFormat, choose_format

Columns = dict[str, str] | list[str] | None

_tracks = click.argument("tracks", type=options.FILE, nargs=-1, required=True)
_columns = click.option(
    "--columns",
    metavar="ROLE=NAME,...",
    callback=options.parse_columns,
    help="Name the columns, as in track=person,time=stamp. For a file without a header, list the "
    "role of each column in order.",
)
PLAN_HELP = (
    "The floor plan: a ROS map_server YAML file, or a folder with SCENE.yaml for each scene."
)


@click.group("walk")
def command() -> None:
    """Learn how people walk on a floor plan, and forecast them.

    \b
      procab walk fit tracks.csv --plan office.yaml -o office.procab
      procab walk forecast office.procab under-way.csv --plot office.png
    """


@command.command("fit")
@_tracks
@click.option("--plan", type=options.FILE, metavar="PLAN", help=f"{PLAN_HELP}  [default: none]")
@click.option(
    "-o", "--output", type=options.FILE, metavar="MODEL", required=True, help="The file to write."
)
@click.option(
    "--cell",
    type=click.FloatRange(0.02, 2),
    metavar="METRES",
    default=0.2,
    show_default=True,
    help="The side of a cell of the grid. Doors must be three cells wide.",
)
@_columns
@options.jobs
@options.verbosity
def fit(
    tracks: tuple[str, ...],
    plan: str | None,
    output: str,
    cell: float,
    columns: Columns,
    jobs: int | None,
    quiet: bool,
) -> None:
    """Learn a walking model from tracks.

    TRACKS are tables with the columns track, time (seconds), x and y (metres), and optionally
    scene. A scene without a plan is open ground.

    \b
      procab walk fit tracks.csv --plan office.yaml -o office.procab
    """
    if output == STANDARD_STREAM and sys.stdout.isatty():
        raise click.UsageError("A model is a binary file. Name a file for it with -o.")
    check_outputs([Output(output, FileKind.WALKING_MODEL)], plan, *tracks)
    with progress_and_summary(quiet, log_stages=True) as ledger:
        people = procab.floorplan.read_tracks(tracks, columns=columns, ledger=ledger)
        model = procab.floorplan.fit(people, plan, cell=cell, jobs=jobs, ledger=ledger)
        model.save(output)
    if not quiet:
        costs = ", ".join(f"{label} {cost:.2f}" for label, cost in model.costs.items())
        print_message(
            f"Costs per cell: {costs}.", f"Fitted {len(people):,} tracks. Wrote {output}."
        )


@command.command("forecast", context_settings={"show_default": True})
@options.model
@_tracks
@click.option(
    "--plan",
    type=options.FILE,
    metavar="PLAN",
    help=f"{PLAN_HELP}  [default: the model's own for a scene that it knows, or else none]",
)
@click.option(
    "--horizon",
    type=click.FloatRange(0.01, 60),
    metavar="SECONDS",
    default=4.8,
    help="How far to look ahead of each track's last point.",
)
@click.option(
    "--step",
    type=click.FloatRange(0, min_open=True),
    metavar="SECONDS",
    default=0.4,
    help="The time between the points of a forecast.",
)
@click.option(
    "--samples",
    type=click.IntRange(1, 100),
    metavar="N",
    default=20,
    help="The number of representative futures.",
)
@click.option(
    "--occupancy",
    "occupancy_path",
    type=options.FILE,
    metavar="FILE",
    help="Also write each person's probability of each cell at each time, to this .npz file.",
)
@_columns
@plotting.option
@options.batch_output
def forecast(
    model_path: str,
    tracks: tuple[str, ...],
    plan: str | None,
    horizon: float,
    step: float,
    samples: int,
    occupancy_path: str | None,
    columns: Columns,
    plot: plotting.PlotCollector,
    output: str | None,
    output_format: str | None,
    strict: bool,
    jobs: int | None,
    quiet: bool,
) -> None:
    """Forecast where people will walk.

    TRACKS are tracks under way. Each gets one best guess, representative futures and its likely
    destinations.

    \b
      procab walk forecast office.procab under-way.csv --plot office.png
    """
    chosen_format = choose_format(output_format, output, OutputFormat.GEOJSONL)
    if chosen_format in (OutputFormat.GPX, OutputFormat.GEOPACKAGE):
        raise click.UsageError("A plan has no place on the Earth. Write GeoJSON, CSV or Parquet.")
    outputs = [Output(output, format=chosen_format), Output(occupancy_path, FileKind.OCCUPANCY)]
    check_outputs([*outputs, plot.output], model_path, plan, *tracks)
    with progress_and_summary(quiet) as ledger:
        model = procab.floorplan.load(model_path)
        people = procab.floorplan.read_tracks(tracks, columns=columns, ledger=ledger)
        if occupancy_path or plot.path:
            occupancy = model.occupancy(
                people, plan, horizon=horizon, step=step, jobs=jobs, ledger=ledger
            )
        answers = model.stream_forecasts(
            people, plan, horizon=horizon, step=step, samples=samples, jobs=jobs, ledger=ledger
        )
        frames = plot.collect_first(answers)
        write_answers(frames, views.WALKS, output, chosen_format, strict=strict, ledger=ledger)
        if occupancy_path:
            occupancy.save(occupancy_path)
        if plot.path:
            procab.plot_walks(plot.collected(ledger), occupancy, people, plot.path)


@command.command("simulate", context_settings={"show_default": True})
@click.option(
    "-o",
    "--output",
    type=options.FILE,
    metavar="FOLDER",
    required=True,
    help="The folder to write the files to.",
)
@click.option(
    "--tracks", type=click.IntRange(1), metavar="N", default=83, help="The tracks in each file."
)
@click.option("--seed", type=click.IntRange(0), metavar="N", default=0, help="The random seed.")
def simulate(output: str, tracks: int, seed: int) -> None:
    """Simulate an office and the people who walk in it.

    \b
      procab walk simulate -o office
    """
    written = procab.floorplan.simulate_office(output, tracks=tracks, seed=seed)
    print_message(f"Wrote an office to {output}: {', '.join(path.name for path in written)}.")
