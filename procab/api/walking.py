"""The public function that draws forecasts of pedestrians."""

import pandas as pd

from procab._util import ArgumentError, PathLike, atomic_write
from procab.floorplan import Occupancy, Tracks
from procab.io.writers import FileKind, check_replaceable, image_format


def plot_walks(
    forecasts: pd.DataFrame, occupancy: Occupancy, tracks: Tracks, path: PathLike
) -> None:
    """Draw forecasts of pedestrians on their floor plan, as a PNG or SVG file.

    Args:
        forecasts: Any rows of the result of `WalkingModel.forecast`.
        occupancy: The result of `WalkingModel.occupancy`, which also holds the plan.
        tracks: The tracks that were forecast, from `procab.floorplan.read_tracks`.
        path: The file to write, named `.png` or `.svg`.

    Raises:
        ArgumentError: The path has another suffix, or the forecasts are of other tracks.
        OutputError: The file cannot be written, or exists and is not a plot.

    Examples:
        >>> people = procab.floorplan.read_tracks("office/under-way.csv")
        >>> forecasts = walking.forecast(people)
        >>> procab.plot_walks(forecasts, walking.occupancy(people), people, "office.png")
    """
    from procab.plotting import plot_forecasts

    form = image_format(path)
    check_replaceable(path, FileKind.PLOT)
    if not forecasts["id"].isin(tracks.ids).all():
        raise ArgumentError("The forecasts are not of these tracks. Give those that were forecast.")
    content = plot_forecasts(forecasts, occupancy, tracks, form)
    with atomic_write(path) as draft:
        draft.write_bytes(content)
