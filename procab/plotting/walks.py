"""Draw forecasts of pedestrians on their floor plan."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import shapely
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.transforms import Affine2D

from procab.plotting.style import BLUE, INK, ROAD_GREY, VERMILION, render_figure, styled_figure

if TYPE_CHECKING:
    from procab.floorplan import Occupancy, Tracks

WIDTH_INCHES = 8
MIN_SHOWN_SHARE = 1e-3
MIN_PLACE_PROBABILITY = 0.05


def plot_forecasts(
    forecasts: pd.DataFrame, occupancy: "Occupancy", tracks: "Tracks", image_format: str
) -> bytes:
    """Draw the plan, the occupancy over all times, and each track with its futures and places."""
    plan = occupancy.plan
    rows, columns = plan.cells.shape
    x, y, yaw = plan.origin
    placing = Affine2D().scale(plan.resolution).rotate(yaw).translate(x, y)
    corners = placing.transform([(0, 0), (columns, 0), (0, rows), (columns, rows)])
    width, height = np.ptp(corners, axis=0)
    seen = dict(zip(tracks.ids, np.split(tracks.points, tracks.indptr[1:-1]), strict=True))
    interval_s = occupancy.times[0]
    density = occupancy.probabilities.sum(axis=(0, 1)) * interval_s / plan.resolution**2
    lowest = MIN_SHOWN_SHARE * density.max()

    with styled_figure(WIDTH_INCHES, float(np.clip(6.6 * height / width, 2, 9)) + 0.7) as figure:
        axes = figure.subplots()
        layers = [
            axes.imshow(
                np.ma.masked_less(density, lowest),
                cmap="Oranges",
                norm=LogNorm(lowest, density.max()),
                alpha=0.7,
                origin="lower",
            ),
            axes.imshow(
                np.ma.masked_equal(np.sign(plan.cells), 0),
                cmap=ListedColormap([ROAD_GREY, INK]),
                vmin=-1,
                vmax=1,
                origin="lower",
            ),
        ]
        for layer in layers:
            layer.set(extent=(0, columns, 0, rows), transform=placing + axes.transData)
        for row in forecasts[forecasts["error"].isna()].to_dict("records"):
            past = seen[row["id"]]
            start = [[past[-1].real, past[-1].imag]]
            axes.plot(past.real, past.imag, ".-", color=INK, lw=1, ms=3, label="track so far")
            for sample in row["samples"]:
                axes.plot(*np.transpose(start + sample), color=BLUE, lw=0.4, label="futures")
            guess = np.vstack([start, shapely.get_coordinates(row["geometry"])])
            axes.plot(*guess.T, color=BLUE, lw=2.2, label="best guess")
            for place in row["places"]:
                if place["probability"] >= MIN_PLACE_PROBABILITY:
                    size = 20 + 200 * place["probability"]
                    axes.scatter(
                        place["x"], place["y"], size, VERMILION, marker="*", label="destinations"
                    )
        axes.set(xlabel="x (m)", ylabel="y (m)", aspect="equal")
        axes.set_xlim(corners[:, 0].min(), corners[:, 0].max())
        axes.set_ylim(corners[:, 1].min(), corners[:, 1].max())
        handles, labels = axes.get_legend_handles_labels()
        legend = dict(zip(labels, handles, strict=True))
        figure.legend(legend.values(), legend.keys(), loc="outside lower center", ncols=4)
        figure.colorbar(
            layers[0], ax=axes, shrink=0.7, format="%g", label="expected seconds per m²"
        )
        return render_figure(figure, image_format)
