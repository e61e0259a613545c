"""Matplotlib axes that show a road map, and draw on it in longitudes and latitudes."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import shapely
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from matplotlib.ticker import MaxNLocator
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from procab._util import Floats
from procab.io.writers import printable
from procab.network import ROAD_CLASSES, Network
from procab.plotting.attribution import map_attribution
from procab.plotting.style import INK, ROAD_GREY

MIN_VIEW_M = 600.0
# The space on each side of what is drawn, as a share of its extent.
VIEW_MARGIN = 0.07
# A point further than this beyond the roads is not drawn, or it would shrink the map to a dot.
MAX_BEYOND_MAP_M = 600.0
LABEL_WIDTH_CHARS = 22
# More points than this are rasterised, even in an SVG.
MAX_VECTOR_POINTS = 20_000


class MapCanvas:
    """A map whose view fits whatever is drawn on it. Call `finish` after the last drawing.

    `style` holds matplotlib's own keywords. A `label` that is used twice has one legend entry.
    """

    def __init__(self, figure: Figure, network: Network) -> None:
        self.figure = figure
        self.axes = figure.add_subplot()
        self._network = network
        # The points that the view must include, in the map's plane.
        self._in_view: list[Floats] = []

    def draw_lines(self, geometries: Iterable[Any], **style: Any) -> LineCollection:
        parts = shapely.get_parts(np.array(list(geometries), object))
        projected = [self._project(shapely.get_coordinates(part)) for part in parts]
        self._in_view += projected
        lines = LineCollection(projected, **style)
        lines.set_capstyle("round" if "linestyle" not in style else "butt")
        if len(parts):
            self.axes.add_collection(lines)
        return lines

    def draw_points(self, lonlat: Sequence[Sequence[float]] | Floats, **style: Any) -> None:
        """Draw markers at the points that are on or near the map."""
        road_xy = self._network.shapes.xy
        south_west = road_xy.min(axis=0) - MAX_BEYOND_MAP_M
        north_east = road_xy.max(axis=0) + MAX_BEYOND_MAP_M
        xy = self._project(lonlat)
        xy = xy[((south_west < xy) & (xy < north_east)).all(axis=1)]
        if len(xy):
            self._in_view.append(xy)
            defaults = {"zorder": 3, "linewidths": 0, "rasterized": len(xy) > MAX_VECTOR_POINTS}
            style = defaults | style
            self.axes.scatter(xy[:, 0], xy[:, 1], **style)

    def draw_disc(self, lonlat: Sequence[float], radius_m: float, **style: Any) -> None:
        x, y = self._project([lonlat])[0]
        self._in_view.append(np.array([[x - radius_m, y - radius_m], [x + radius_m, y + radius_m]]))
        self.axes.add_patch(Circle((x, y), radius_m, **style))

    def draw_label(self, lonlat: Sequence[float], *lines: str) -> None:
        """Write some lines of text above a point."""
        x, y = self._project([lonlat])[0]
        wrapped = (textwrap.fill(printable(line), LABEL_WIDTH_CHARS, max_lines=3) for line in lines)
        self.axes.annotate(
            "\n".join(wrapped),
            (x, y),
            xytext=(0, 6),
            textcoords="offset points",
            horizontalalignment="center",
            fontsize=7,
            bbox={"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 1},
            in_layout=False,
            zorder=2.5,
        )

    def finish(self, title: str) -> None:
        """Set the view, and add the roads, the title, a scale bar, the legend and the copyright."""
        axes = self.axes
        centre, half_size = self._fit_view()
        west, south = south_west = centre - half_size
        east, north = north_east = centre + half_size
        self._draw_roads(south_west, north_east)
        axes.set(xlim=(west, east), ylim=(south, north), aspect="equal")
        axes.set_axis_off()
        axes.set_title(title, loc="left")
        self._draw_scale_bar(view_width_m=2 * half_size[0])
        handles, labels = axes.get_legend_handles_labels()
        if entries := dict(zip(labels, handles, strict=True)):
            self.figure.legend(entries.values(), entries, loc="outside lower left", ncols=6)
        credit = map_attribution(self._network)
        axes.text(1, 0, credit, transform=axes.transAxes, ha="right", va="top", size=7, color=INK)

    def _fit_view(self) -> tuple[Floats, Floats]:
        """Fit a view of the figure's shape round the drawing. Return its centre and half size."""
        points = np.concatenate(self._in_view or [self._network.shapes.xy])
        south_west = points.min(axis=0)
        north_east = points.max(axis=0)
        inches = self.figure.get_size_inches()
        metres_per_inch = (np.maximum(north_east - south_west, MIN_VIEW_M) / inches).max()
        return (south_west + north_east) / 2, inches * (0.5 + VIEW_MARGIN) * metres_per_inch

    def _draw_scale_bar(self, view_width_m: float) -> None:
        ticks = MaxNLocator(9, steps=[1, 2, 5, 10]).tick_values(0, view_width_m)
        length_m = ticks[1] - ticks[0]
        text = f"{length_m:g} m" if length_m < 1000 else f"{length_m / 1000:g} km"
        bar = AnchoredSizeBar(self.axes.transData, length_m, text, "lower left", frameon=False)
        self.axes.add_artist(bar)

    def _draw_roads(self, south_west: Floats, north_east: Floats) -> None:
        """Draw the roads in this box beneath everything else."""
        xy = self._network.shapes.xy
        indptr = self._network.shapes.indptr
        in_view = (np.maximum.reduceat(xy, indptr[:-1]) > south_west).all(axis=1)
        in_view &= (np.minimum.reduceat(xy, indptr[:-1]) < north_east).all(axis=1)
        is_main = self._network.roads.road_class <= ROAD_CLASSES.index("secondary")
        for is_drawn, width in ((in_view & ~is_main, 0.5), (in_view & is_main, 1.2)):
            # One line that is broken by NaNs is far smaller in an SVG than a line for each road.
            points = np.where(is_drawn.repeat(np.diff(indptr))[:, None], xy, np.nan)
            broken_line = np.insert(points, indptr[1:], np.nan, axis=0)
            self.axes.plot(*broken_line.T, color=ROAD_GREY, linewidth=width, zorder=0)

    def _project(self, lonlat: Sequence[Sequence[float]] | Floats) -> Floats:
        lon, lat = np.asarray(lonlat, np.float64).reshape(-1, 2).T
        return self._network.shapes.project(lat, lon)
