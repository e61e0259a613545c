"""The span of days that the training trips cover, as far as it passes the disclosure rule."""

import numpy as np

from procab._util import Ints
from procab.io import local_days
from procab.model.disclosure import DisclosureRule


def allowed_day_span(rule: DisclosureRule) -> Ints:
    """Find the first and the last local day whose trips pass the rule. It is empty if none do."""
    model = rule.model
    if model.is_shared:
        return model.training.day_span
    ends = model.trip_ends
    day = local_days(ends.arrival_time, model.timezone)
    is_dated = day >= 0
    days, cells = np.unique(day[is_dated], return_inverse=True)
    trips = ends.trip[np.flatnonzero(is_dated)]
    allowed = days[rule.allows_cells(cells, trips, len(days))]
    return allowed[[0, -1]] if len(allowed) else allowed
