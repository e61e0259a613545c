"""The period and the area that a model covers, as far as they pass the disclosure rule."""

from datetime import date
from typing import NamedTuple

import numpy as np

from procab.io import local_date
from procab.report.privacy import PrivacyFilter


class Coverage(NamedTuple):
    """What the training trips cover, in words. Either is empty if nothing of it may be shown."""

    period: str
    area: str


def describe_coverage(privacy: PrivacyFilter) -> Coverage:
    """Describe the span of the days that pass the rule, and the extent of the roads that do."""
    days = dict.fromkeys(_format_date(local_date(day)) for day in privacy.day_span.tolist())
    return Coverage(" to ".join(days), _describe_area(privacy))


def _format_date(day: date) -> str:
    return f"{day.day} {day:%B %Y}"


def _describe_area(privacy: PrivacyFilter) -> str:
    network = privacy.model.network
    shapes = network.shapes
    is_shown = privacy.is_segment_shown.reshape(-1, 2).any(axis=1)
    if not is_shown.any():
        return ""
    is_open = (network.segment_state >= 0).reshape(-1, 2).any(axis=1)
    road_km = shapes.length[::2] / 1000
    points = shapes.xy[is_shown.repeat(np.diff(shapes.indptr))]
    corners = np.array([points.min(axis=0), points.max(axis=0)])
    width_km, height_km = (corners[1] - corners[0]) / 1000
    lon, lat = shapes.unproject(corners.mean(axis=0)[None])[0]
    centre = f"{abs(lat):.2f}° {'S' if lat < 0 else 'N'}, {abs(lon):.2f}° {'W' if lon < 0 else 'E'}"
    return (
        f"{road_km[is_shown].sum():,.1f} of the map's {road_km[is_open].sum():,.1f} km of road, "
        f"within {width_km:,.1f} by {height_km:,.1f} km round {centre}"
    )
