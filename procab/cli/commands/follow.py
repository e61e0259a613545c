"""`procab follow`."""

import itertools
import sys
from collections import Counter
from collections.abc import Iterator

import click

import procab
from procab._util import InputError, Ledger, write_standard_output
from procab.cli import options, views
from procab.cli.output_checks import Output, check_outputs
from procab.cli.progress import print_message, progress_and_summary
from procab.cli.results import describe_unanswered
from procab.io import STANDARD_STREAM

# Lines that have already arrived are answered as one batch, which is quicker than one by one.
MAX_READ_BYTES = 65_536
# Answers with hazards are long, and fresh memory for a whole batch of them would be slow.
LINES_PER_WRITE = 64
MAX_CHARACTER_BYTES = 4  # in UTF-8


@click.command("follow")
@options.model
@options.legal
@options.incidents
@options.log_reading
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["table", "geojsonl"], case_sensitive=False),
    help="The output format.  [default: readable lines on a terminal, GeoJSON lines in a pipe]",
)
@options.strict
@options.verbosity
def command(
    model_path: str,
    legal: bool,
    incidents: options.IncidentOptions,
    reading: "procab.Reading",
    output_format: str | None,
    strict: bool,
    quiet: bool,
) -> None:
    """Predict from a live stream of GPS fixes.

    Standard input is CSV with a header, or JSON lines, and may mix any number of vehicles. Each fix
    is answered at once with the next turn, the likeliest destinations and the time of arrival.

    \b
      tail -n +1 -f fleet.csv | procab follow city.procab
    """
    from procab.io.writers import to_json

    check_outputs([Output(None)], model_path, *incidents.files, STANDARD_STREAM)
    is_table = output_format == "table" or (output_format is None and sys.stdout.isatty())
    with progress_and_summary(quiet) as ledger:
        # A feed may never end, so these notes cannot wait for the summary.
        live = Ledger()
        model = options.load_model(model_path, incidents, reading, live)
        tracker = model.tracker(legal=legal, reading=reading, ledger=live)
        notes_shown = 0
        for lines in _read_line_batches():
            answers = tracker.update_many(lines, for_orjson=True)
            if not quiet:
                print_message(*live.notes[notes_shown:])
                notes_shown = len(live.notes)
            encoded = (
                views.format_live_answer(answer).encode() if is_table else to_json(answer)
                for answer in answers
            )
            while block := list(itertools.islice(encoded, LINES_PER_WRITE)):
                write_standard_output(b"\n".join([*block, b""]))
            ledger.fixes.read += len(answers)
            errors = Counter(answer["properties"].get("error") for answer in answers)
            for reason, count in errors.items():
                ledger.fixes.drop(reason, count if reason else 0)
        if not ledger.fixes.read:
            raise InputError("There was no fix on standard input.")
        if not ledger.fixes.used or (strict and ledger.fixes.dropped):
            raise InputError(describe_unanswered(ledger.fixes.dropped, ledger.fixes.read))


def _read_line_batches() -> Iterator[list[str]]:
    """Yield the complete lines of standard input as soon as they arrive.

    An overlong line is truncated, but stays long enough for the tracker to refuse it.
    """
    from procab.io import Arrivals
    from procab.io.readers import line_blocks
    from procab.traces import MAX_LINE_LENGTH

    blocks = Arrivals(MAX_READ_BYTES)
    for lines in line_blocks(blocks, "The stream", MAX_CHARACTER_BYTES * (MAX_LINE_LENGTH + 1)):
        yield lines.decode().split("\n")[:-1]
