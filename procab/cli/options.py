"""The arguments and options that several commands share. Each is a decorator."""

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import click

import procab
from procab._util import READING_OPTIONS, Ledger
from procab.io import STANDARD_STREAM
from procab.io.writers import SPATIAL_FORMATS, OutputFormat

Command = Callable[..., None]

# This type only makes the shell complete file names. The readers give better messages than click.
FILE = click.Path(readable=False)
# The key of `--verbose` in the `meta` of click's context.
VERBOSE_KEY = "procab.verbose"
MAP_HELP = (
    "The road map: an OpenStreetMap extract, a link table, a turn table, a GMNS folder or osmnx "
    "GraphML. Give it twice for a link table with a turn table."
)
ZONES_HELP = "The zones: a table with an id, and a polygon, lat and lon, a node or a link for each."


class LatLon(click.ParamType[tuple[float, float]]):
    """A point typed as latitude and longitude, such as `41.15,-8.61` or `(41.15, -8.61)`."""

    name = "LAT,LON"

    def convert(self, value: Any, param: Any, ctx: Any) -> tuple[float, float]:
        try:
            lat, lon = parse_pair(value)
        except ValueError:
            self.fail(f"{value!r} is not two numbers, as in 41.15,-8.61.")
        if not (abs(lat) <= 90 and abs(lon) <= 180):
            self.fail(f"{value!r} is not on the Earth. The latitude comes first.")
        return lat, lon


class End(click.ParamType[tuple[float, float] | str]):
    """An origin or a destination: a point, `link:ID`, `node:ID` or `zone:ID`."""

    name = "LAT,LON"

    def convert(self, value: Any, param: Any, ctx: Any) -> tuple[float, float] | str:
        is_named = re.match(r"(?i)\s*(link|node|zone)\s*:", value)
        if not is_named and re.fullmatch(r"\w+", value):
            self.fail(f"{value!r} is not two numbers, as in 41.15,-8.61. Write an id as link:ID.")
        return value if is_named else LatLon().convert(value, param, ctx)


def _parse_context(ctx: Any, param: Any, pairs: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in pair for pair in pairs):
        raise click.BadParameter("give NAME=VALUE, as in weather=rain.")
    entries = [pair.split("=", 1) for pair in pairs]
    return {name.strip(): value for name, value in entries}


def parse_pair(text: str) -> tuple[float, float]:
    """Parse two numbers, as in `1.5,2` or `(1.5, 2)`. Anything else raises ValueError."""
    first, second = map(float, re.split(r"\s*[,; ]\s*", text.strip("() ")))
    return first, second


def parse_columns(ctx: Any, param: Any, text: str | None) -> dict[str, str] | list[str] | None:
    """Parse `--columns`: ROLE=NAME pairs, or a role for each column."""
    if text is None:
        return None
    entries = [[word.strip() for word in entry.split("=", 1)] for entry in text.split(",")]
    if all(len(entry) == 2 for entry in entries):
        return {role.lower(): name for role, name in entries}
    if all(len(entry) == 1 for entry in entries):
        return [role for (role,) in entries]
    raise click.BadParameter("give either ROLE=NAME pairs, or one role for each column.")


def parse_numbers(ctx: Any, param: Any, given: tuple[str, ...]) -> dict[str, float]:
    """Parse NAME=NUMBER pairs, from an option that is repeated or has commas between them."""
    numbers: dict[str, float] = {}
    for pair in (pair for listed in given for pair in listed.split(",")):
        name, _, number = pair.rpartition("=")
        if name in numbers:
            raise click.BadParameter(f"{name!r} is given twice.")
        try:
            numbers[name] = float(number if name else "")
        except ValueError:
            raise click.BadParameter(f"{pair!r} is not a name and a number, as in a=2.5.") from None
    return numbers


def none_for_stdout(ctx: Any, param: Any, path: str | None) -> str | None:
    return None if path == STANDARD_STREAM else path


model = click.argument("model_path", type=FILE, metavar="MODEL")
traces = click.argument("traces", type=FILE, nargs=-1, required=True)
profile = click.option(
    "--profile",
    type=click.Choice(["car", "taxi", "bicycle", "foot"], case_sensitive=False),
    help="The mode of travel. It sets the speeds and distances by which trips are cleaned and "
    "cut, and which roads of a map are open.  [default: a model's own, or else car]",
)
whole_map = click.option(
    "--whole-map",
    is_flag=True,
    help="Keep all of a large OSM extract. By default it is cropped to the area of the logs.",
)
half_life = click.option(
    "--half-life",
    type=float,
    metavar="DAYS",
    help="Let old trips fade: one of this age counts half. The model keeps this for its updates.",
)
cluster = click.option(
    "--cluster",
    metavar="ADDRESS",
    help="Run the heavy work on a Dask cluster. Give its scheduler, as in tcp://HOST:8786.",
)
jobs = click.option(
    "-j",
    "--jobs",
    type=click.IntRange(1, 1024),
    metavar="N",
    help="The number of threads.  [default: all cores]",
)
legal = click.option(
    "--legal",
    is_flag=True,
    help="Keep to the map as drawn: use none of the roads, directions and turns that fit repaired.",
)
zones = click.option("--zones", type=FILE, metavar="FILE", help=ZONES_HELP)
strict = click.option("--strict", is_flag=True, help="Exit with status 1 if any row has no answer.")
output = click.option(
    "-o",
    "--output",
    type=FILE,
    metavar="FILE",
    callback=none_for_stdout,
    help="Write to this file. Its suffix chooses the format.  [default: standard output]",
)
output_format = click.option(
    "--format",
    "output_format",
    type=click.Choice([member.value for member in SPATIAL_FORMATS], case_sensitive=False),
    help="The output format.  [default: a table on a terminal; in a pipe, GeoJSON lines, or CSV "
    "if the rows are fixes]",
)
figures_output = click.option(
    "-o",
    "--output",
    type=FILE,
    metavar="FILE",
    callback=none_for_stdout,
    help="Write to this file, as JSON unless --format is table.  [default: standard output]",
)
figures_format = click.option(
    "--format",
    "output_format",
    type=click.Choice(["table", "json"], case_sensitive=False),
    help="The output format.  [default: tables on a terminal, otherwise one JSON object]",
)
all_baselines = click.option(
    "--all-baselines", is_flag=True, help="Also train and evaluate the baselines that are slow."
)
predictions = click.option(
    "--predictions",
    type=FILE,
    metavar="FILE",
    help="Write each held-out trip's predicted route and accuracy to this file. Its suffix "
    "chooses the format.",
)


def table_format(formats: Sequence[OutputFormat]) -> Callable[[Command], Command]:
    """Make the `--format` of a result that has no geometry."""
    return click.option(
        "--format",
        "output_format",
        type=click.Choice([member.value for member in formats], case_sensitive=False),
        help="The output format.  [default: a table on a terminal, otherwise CSV]",
    )


def trip_context(command: Command) -> Command:
    """Add `--at`, `--vehicle` and `--context`."""
    at = click.option(
        "--at",
        metavar="TIME",
        help='The departure time, as in "2024-05-06 08:30". It is local unless it has a UTC '
        "offset.",
    )
    vehicle = click.option(
        "--vehicle", metavar="ID", help="The vehicle whose learned preferences apply."
    )
    context = click.option(
        "--context",
        metavar="NAME=VALUE",
        multiple=True,
        callback=_parse_context,
        help="The value of a column given to `fit --context`, as in weather=rain. Repeatable.",
    )
    return at(vehicle(context(command)))


def verbosity(command: Command) -> Command:
    """Add `--quiet` and `--verbose`.

    The command receives only `quiet`. `progress_and_summary` reads `--verbose` from the context.
    """
    quiet = click.option("-q", "--quiet", is_flag=True, help="Show no progress and no summary.")
    verbose = click.option(
        "-v",
        "--verbose",
        is_flag=True,
        expose_value=False,
        callback=lambda ctx, param, given: ctx.meta.update({VERBOSE_KEY: given}),
        help="Print a line as each stage begins, with the time elapsed.",
    )
    return quiet(verbose(command))


def query_reading(command: Command) -> Command:
    """Add the options for reading a table. The command receives them as one `reading`."""

    @click.option(
        "--columns",
        metavar="ROLE=NAME,...",
        callback=parse_columns,
        help="Name the columns, as in time=Zeit,vehicle=Wagen; ROLE=- says that there is none. "
        "For a file without a header, list the role of each column in order.",
    )
    @click.option(
        "--timezone",
        metavar="ZONE",
        help="The time zone of times that have no UTC offset, as in Europe/Lisbon.  "
        "[default: the local zone of the data]",
    )
    @click.option(
        "--time-format",
        metavar="PATTERN",
        help='The strptime pattern of the times, as in "%d/%m/%Y %H:%M:%S", or the unit of '
        "numbers: ns, us, ms, s, min, h or days.",
    )
    @click.option(
        "--crs",
        metavar="EPSG:CODE",
        help="The coordinate system of files that do not declare one.  [default: WGS 84]",
    )
    @click.option(
        "--swap-axes",
        is_flag=True,
        help="Exchange latitude and longitude, as for a POINT that has the latitude first.",
    )
    @functools.wraps(command)
    def with_reading(**options: Any) -> None:
        values = {name: options.pop(name, None) for name in READING_OPTIONS}
        given = {name: value for name, value in values.items() if value is not None}
        command(reading=procab.Reading(**given), **options)

    return with_reading


def log_reading(command: Command) -> Command:
    """Add the options for reading GPS logs: those of `query_reading`, and `--min-stop`."""
    min_stop = click.option(
        "--min-stop",
        type=click.FloatRange(0, min_open=True),
        metavar="SECONDS",
        help="End a trip when the vehicle stays in one place for this long.  [default: 240]",
    )
    return query_reading(min_stop(command))


class IncidentOptions(NamedTuple):
    """What was given to `--incidents`, `--close`, `--changes`, `--set` and `--coefficient`."""

    incident_files: tuple[str, ...]
    closures: list[str]
    change_files: tuple[str, ...]
    values: tuple[str, ...]
    coefficients: tuple[str, ...]

    @property
    def files(self) -> tuple[str, ...]:
        return self.incident_files + self.change_files


def closures(command: Command) -> Command:
    """Add `--incidents` and `--close`."""
    tables = click.option(
        "--incidents",
        type=FILE,
        metavar="FILE",
        multiple=True,
        help="A table of accidents, road works and closures to take into account. Repeatable.",
    )
    ways = click.option(
        "--close",
        metavar="WAY[:FROM:TO]",
        multiple=True,
        callback=lambda ctx, param, given: [way for listed in given for way in listed.split(",")],
        help="Close an OSM way or a link, or only its part from junction node FROM to junction "
        "node TO. Predictions avoid it; for trips that were driven, it has its learned cost. "
        "Repeatable.",
    )
    return tables(ways(command))


def incidents(command: Command) -> Command:
    """Add the options of incidents and scenarios. The command receives them as `incidents`."""

    @closures
    @click.option(
        "--set",
        "values",
        metavar="NAME=VALUE[@WAY,...]",
        multiple=True,
        help="Change an attribute on some ways or links, or on all, as in toll=2.5@17. Also takes "
        "+=, -= and *=. Repeatable.",
    )
    @click.option(
        "--changes",
        type=FILE,
        metavar="FILE",
        multiple=True,
        help="A table of new values of attributes, by way, link or turn. Repeatable.",
    )
    @click.option(
        "--coefficient",
        "coefficients",
        metavar="NAME=VALUE",
        multiple=True,
        help="Change what one unit of a feature costs, or price a new attribute. Also takes +=, -= "
        "and *=. Repeatable.",
    )
    @functools.wraps(command)
    def with_incidents(incidents: tuple[str, ...], close: list[str], **options: Any) -> None:
        scenario = map(options.pop, ("changes", "values", "coefficients"))
        given = IncidentOptions(incidents, close, *scenario)
        command(incidents=given, **options)

    return with_incidents


def load_model(
    path: str, incidents: IncidentOptions, reading: "procab.Reading", ledger: Ledger
) -> "procab.Model":
    """Load a model, and apply the changes, incidents and closures that the options name."""
    loaded = procab.load(path, ledger=ledger)
    if incidents.change_files or incidents.values or incidents.coefficients:
        loaded = loaded.with_changes(
            incidents.change_files,
            values=incidents.values,
            coefficients=incidents.coefficients,
            ledger=ledger,
        )
    if not (incidents.incident_files or incidents.closures):
        return loaded
    return loaded.with_incidents(
        incidents.incident_files or None, close=incidents.closures, reading=reading, ledger=ledger
    )


def batch_output(command: Command) -> Command:
    """Add `-o`, `--format`, `--strict`, `-j`, `-q` and `-v`, for a command that answers by row."""
    for option in (verbosity, jobs, strict, output_format, output):
        command = option(command)
    return command
