"""`procab fit`."""

import sys
from typing import Any

import click

import procab
from procab.cli import options, views
from procab.cli.output_checks import Output, check_outputs
from procab.cli.progress import print_convergence, progress_and_summary
from procab.cli.results import write_figures
from procab.io import STANDARD_STREAM
from procab.io.writers import FileKind, OutputFormat, choose_format


@click.command("fit")
@options.traces
@click.option(
    "--map",
    "maps",
    type=options.FILE,
    metavar="MAP",
    required=True,
    multiple=True,
    help=options.MAP_HELP,
)
@options.profile
@options.whole_map
@click.option(
    "--keep-map",
    is_flag=True,
    help="Keep the map as drawn. By default, closed ways, directions and turns that several trips "
    "take are opened, and missing roads are added.",
)
@click.option(
    "-o",
    "--output",
    type=options.FILE,
    metavar="MODEL",
    help="The model file to write, which may be handed on. The trips and the vehicles go to "
    "MODEL.private, for you alone. Only a fit with --no-offsets can do without: it then prints "
    "its coefficients.",
)
@click.option(
    "--context",
    metavar="COLUMN",
    multiple=True,
    help="A column of the logs that may affect route choice, such as the weather. The time and "
    "the vehicle are always tried. Repeatable.",
)
@click.option(
    "--attributes",
    type=options.FILE,
    metavar="FILE",
    help="A table of road attributes, such as tolls, by way or link. Each becomes a feature.",
)
@click.option(
    "--incidents",
    type=options.FILE,
    metavar="FILE",
    multiple=True,
    help="A table of the incidents that occurred during the logs, to learn their costs. "
    "Repeatable.",
)
@click.option(
    "--features",
    metavar="NAME,...",
    multiple=True,
    help="The features of the cost function. Choose from class, speed, lanes, turns, signals, "
    "roundabouts, street, length, time, observed-time, link-constant and link-size, or name single "
    "features or columns of a link or turn table.  [default: class,speed,lanes,turns,signals]",
)
@click.option(
    "--offsets/--no-offsets",
    default=True,
    help="Learn an extra cost for each segment and turn. With --no-offsets, the model is a plain "
    "recursive logit.  [default: offsets]",
)
@click.option(
    "--fix",
    "fixed",
    metavar="NAME=VALUE",
    multiple=True,
    callback=options.parse_numbers,
    help="With --no-offsets, hold a feature's coefficient at this value, as in u-turn=20. "
    "Repeatable.",
)
@click.option(
    "--link-size-at",
    metavar="NAME=VALUE",
    multiple=True,
    callback=options.parse_numbers,
    help="Compute the link sizes with this coefficient, instead of its estimate without link size. "
    "Repeatable.",
)
@click.option(
    "--sample-fixes",
    type=int,
    metavar="N",
    help="Keep a random sample of trips with about this many fixes, and only count the others. It "
    "bounds the memory.  [default: 2000000]",
)
@options.half_life
@click.option(
    "--holdout",
    metavar="SHARE|DATE",
    help="Hold out the latest trips, as a share (0.2) or from a date (2024-05-06), and print "
    "the model's accuracy on them.",
)
@click.option(
    "--split",
    type=options.FILE,
    metavar="FILE",
    help="With --holdout, write a CSV file that says which trips were held out.",
)
@options.predictions
@options.all_baselines
@options.log_reading
@options.cluster
@options.jobs
@options.verbosity
def command(
    traces: tuple[str, ...],
    maps: tuple[str, ...],
    profile: str | None,
    output: str | None,
    context: tuple[str, ...],
    features: tuple[str, ...],
    split: str | None,
    predictions: str | None,
    quiet: bool,
    **settings: Any,
) -> None:
    """Learn a route choice model from GPS logs.

    The logs are cleaned, cut into trips and matched to the map. The map is repaired where they show
    it to be wrong, and the model is fitted to the matched routes. TRACES are GPS logs, folders of
    logs, the output of `procab match`, or routes given as sequences of links.

    \b
      procab fit logs/ --map city.osm.pbf -o city.procab
      procab fit logs/ --map city.osm.pbf -o city.procab --context weather --holdout 0.2
    """
    from procab.io.writers import write_frames
    from procab.model import private_path

    _check_usage(output, bool(split or predictions), settings)
    inputs = [*maps, settings["attributes"], *settings["incidents"], *traces]
    split_format = choose_format(None, split, OutputFormat.CSV)
    predictions_format = choose_format(None, predictions, OutputFormat.GEOJSONL)
    private = private_path(output) if output else None
    outputs = [
        Output(output, FileKind.MODEL) if output else Output(None),
        Output(str(private) if private else None, FileKind.PRIVATE),
        Output(split),
        Output(predictions, format=predictions_format),
    ]
    check_outputs(outputs, *inputs)
    if settings["holdout"]:
        check_outputs([Output(None)], *inputs)  # The accuracy goes to standard output.
    if split and split_format not in (OutputFormat.CSV, OutputFormat.TABLE):
        raise click.UsageError("--split has no geometry, and writes CSV. Name a .csv file.")

    with progress_and_summary(quiet, log_stages=True) as ledger:
        model = procab.fit(
            traces,
            maps,
            profile=profile or "car",
            context=",".join(context),
            features=",".join(features) if features else None,
            ledger=ledger,
            **settings,
        )
        if output:
            model.save(output, ledger=ledger)
    if not output:
        write_figures(model.explain(), views.format_explanation)
    if held_out := model.held_out:
        if split:
            write_frames([held_out.split], split_format, split, views.SPLIT)
        if predictions:
            trips = [held_out.figures.predictions]
            write_frames(trips, predictions_format, predictions, views.PREDICTIONS)
        write_figures(held_out.figures, views.format_evaluation)
    print_convergence(model.fitted.training, output, quiet)


def _check_usage(output: str | None, writes_held_out: bool, settings: dict[str, Any]) -> None:
    if output is None and (settings["offsets"] or settings["holdout"]):
        raise click.UsageError("Missing option '-o' / '--output'. Name the model file to write.")
    if settings["holdout"] is None and (writes_held_out or settings["all_baselines"]):
        raise click.UsageError("--split, --predictions and --all-baselines need --holdout.")
    if output == STANDARD_STREAM and (sys.stdout.isatty() or settings["holdout"]):
        raise click.UsageError("A model is a binary file. Name a file for it with -o.")
