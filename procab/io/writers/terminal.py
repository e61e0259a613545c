"""Tables for a terminal. Whatever came from a user's file is shown as text, never as markup."""

import io
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from procab.io.results import Batch

# For each heading, a function that gives the text of its cell from a row of results.
TableView = Mapping[str, Callable[[Mapping[Any, Any]], str]]

MAX_SCREEN_ROWS = 200
GUTTER_WIDTH = 2
NUMERIC_CELL = re.compile(r"[<+-]?[\d,]*(\.\d+)?%?")
CONTROL_CHARACTERS = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: object) -> str:
    """Replace the characters that would command a terminal, or that XML forbids."""
    return CONTROL_CHARACTERS.sub("\N{REPLACEMENT CHARACTER}", str(text))


def printable_lines(block: bytes) -> bytes:
    return "\n".join(map(printable, block.decode().split("\n"))).encode()


def render_table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], *, for_file: bool = False
) -> str:
    """Lay out a table as text, within the width of the terminal or 120 columns for a file."""
    from rich.box import SIMPLE_HEAD
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    # A file is in UTF-8, whatever the encoding of standard output.
    console = (
        Console(file=io.StringIO(), width=120, force_terminal=False) if for_file else Console()
    )
    cells = [list(map(printable, row)) for row in rows]
    columns = list(zip(headings, *cells, strict=True))
    room = console.width - GUTTER_WIDTH * (len(columns) - 1)
    widths = _column_widths(columns, room)
    styled = (
        Column(heading, overflow="fold", width=width, justify=_alignment(column))
        for (heading, *column), width in zip(columns, widths, strict=True)
    )
    table = Table(*styled, box=SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0), pad_edge=False)
    for row in cells:
        table.add_row(*map(Text, row))
    with console.capture() as capture:
        console.print(table)
    return "".join(line.rstrip() + "\n" for line in capture.get().splitlines())


def encode_table(frames: "Iterable[Batch]", view: TableView, *, for_file: bool) -> Iterator[bytes]:
    """Encode results as a table. A screen gets only the first rows, and a count of the rest."""
    from procab.io.results import Results

    rows: list[list[str]] = []
    total = 0
    has_rendered = False
    for frame in frames:
        total += len(frame)
        room = len(frame) if for_file else MAX_SCREEN_ROWS - len(rows)
        shown: Iterable[Mapping[Any, Any]] = (
            frame.rows() if isinstance(frame, Results) else frame.head(room).to_dict("records")
        )
        rows += (_row_cells(row, view) for row in itertools.islice(shown, room))
        if isinstance(frame, Results) and frame.ends_part and not for_file:
            yield _render_rows(view, rows, total, for_file=for_file)
            rows = []
            total = 0
            has_rendered = True
    if total or not has_rendered:
        yield _render_rows(view, rows, total, for_file=for_file)


def _render_rows(view: TableView, rows: list[list[str]], total: int, *, for_file: bool) -> bytes:
    text = render_table(list(view), rows, for_file=for_file)
    if total > len(rows):
        text += f"... and {total - len(rows):,} more rows. Use -o or a pipe for all.\n"
    return text.encode()


def _column_widths(columns: Sequence[Sequence[str]], room: int) -> list[int]:
    """Narrow the widest columns until all fit in `room` characters.

    Sentences are wrapped before any word is broken, so that ids and coordinates can be copied.
    """
    from rich.cells import cell_len

    word_widths = [max(map(cell_len, " ".join(column).split()), default=1) for column in columns]
    widths = [min(room, max(1, *map(cell_len, column))) for column in columns]
    for min_widths in (word_widths, [1] * len(columns)):
        while sum(widths) > room:
            shrinkable = [i for i, width in enumerate(widths) if width > min_widths[i]]
            if not shrinkable:
                break
            widths[max(shrinkable, key=widths.__getitem__)] -= 1
    return widths


def _alignment(cells: Iterable[str]) -> Literal["left", "right"]:
    return "right" if all(map(NUMERIC_CELL.fullmatch, cells)) else "left"


def _row_cells(row: Mapping[Any, Any], view: TableView) -> list[str]:
    if "geometry" in row and isinstance(row.get("error"), str):
        return [row["id"], *[""] * (len(view) - 2), f"No answer: {row['error']}."]
    return [cell(row) for cell in view.values()]
