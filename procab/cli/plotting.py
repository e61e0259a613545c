"""The `--plot` option, which draws a command's answers on the map."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import procab
from procab._util import Ledger, ProcabError
from procab.cli.options import FILE
from procab.cli.output_checks import Output
from procab.io import STANDARD_STREAM
from procab.io.writers import FileKind, image_format

if TYPE_CHECKING:
    import pandas as pd

    from procab.io import Batch

MAX_PLOTTED_ANSWERS = 1000


class PlotCollector:
    """Collects answers while they are written, and draws them afterwards.

    If `--plot` was not given, `path` is None and nothing is collected or drawn.
    """

    def __init__(self, path: str | None) -> None:
        self.path = path
        self._kept: list[pd.DataFrame] = []
        self._total = 0

    @property
    def output(self) -> Output:
        """The plot's file, for `check_outputs`."""
        return Output(self.path, FileKind.PLOT)

    def check(self, model: "procab.Model") -> None:
        """Refuse a plot of a map without coordinates, before any answer is written."""
        if self.path:
            model.fitted.network.require_coordinates("they cannot be drawn", "Leave out --plot.")

    def collect_first(self, frames: "Iterable[Batch]") -> "Iterator[Batch]":
        """Yield the frames unchanged, and keep their first rows for the plot."""
        from procab.io import as_frame

        for frame in frames:
            if self.path and self._total < MAX_PLOTTED_ANSWERS:
                self._kept.append(as_frame(frame).head(MAX_PLOTTED_ANSWERS - self._total))
            self._total += len(frame)
            yield frame

    def collect_all(self, frame: "pd.DataFrame") -> "pd.DataFrame":
        """Return the frame unchanged, and keep all its rows for the plot."""
        if self.path:
            self._kept.append(frame)
        return frame

    def draw(
        self,
        map_or_model: "Sequence[str] | procab.Model",
        ledger: Ledger,
        traces: Sequence[str] = (),
        **options: Any,
    ) -> None:
        """Draw the collected answers, with the trips under way in `traces`.

        The traces have to be read a second time, so they are not drawn if any is a pipe.
        """
        if self.path is None:
            return
        rereadable = traces if traces and not any(map(is_stream, traces)) else None
        procab.plot(self.collected(ledger), map_or_model, self.path, traces=rereadable, **options)

    def collected(self, ledger: Ledger) -> "pd.DataFrame":
        """Return the answers to draw, and note if they are not all."""
        import pandas as pd

        ledger.progress("Plotting", 0, None)
        if self._total > MAX_PLOTTED_ANSWERS:
            ledger.note(
                f"The plot shows the first {MAX_PLOTTED_ANSWERS:,} of {self._total:,} answers."
            )
        return pd.concat(self._kept, ignore_index=True)


def is_stream(path: str) -> bool:
    """Tell whether the path is `-` or a named pipe."""
    return path == STANDARD_STREAM or Path(path).is_fifo()


def _parse_plot(ctx: Any, param: Any, path: str | None) -> PlotCollector:
    try:
        if path is not None:
            image_format(path)
    except ProcabError as error:
        raise click.BadParameter(str(error)) from error
    return PlotCollector(path)


option = click.option(
    "--plot",
    type=FILE,
    metavar="FILE",
    callback=_parse_plot,
    help="Also draw the results on the map, in this .png or .svg file.",
)
