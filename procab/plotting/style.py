"""The colours and the matplotlib settings of all plots and charts."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib.style
from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart. The report repeats them.
BLUE = "#0072b2"
VERMILION = "#d55e00"
GREEN = "#009e73"
ORANGE = "#e69f00"
PURPLE = "#cc79a7"

INK = "#1c2430"
ROAD_GREY = "#c9ced6"

RC_PARAMS = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "procab",
    "text.parse_math": False,
}


@contextmanager
def styled_figure(width_inches: float, height_inches: float) -> Iterator[Figure]:
    """Yield a new figure. Until the block ends, our style replaces the user's own settings."""
    with matplotlib.style.context(["default", RC_PARAMS]):
        yield Figure((width_inches, height_inches), dpi=150, layout="constrained")


def render_figure(figure: Figure, image_format: str) -> bytes:
    """Render a figure as "png" or "svg". The same figure always gives the same bytes."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format=image_format, metadata={"Date": None})
    return buffer.getvalue()
