from .answers import plot_answers
from .attribution import map_attribution
from .style import BLUE, GREEN, INK, ORANGE, PURPLE, VERMILION, render_figure, styled_figure
from .walks import plot_forecasts, plot_robot

__all__ = [
    "BLUE",
    "GREEN",
    "INK",
    "ORANGE",
    "PURPLE",
    "VERMILION",
    "map_attribution",
    "plot_answers",
    "plot_forecasts",
    "plot_robot",
    "render_figure",
    "styled_figure",
]
