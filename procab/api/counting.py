"""The public function that counts the trips between zones."""

import itertools
from collections.abc import Iterable
from typing import Literal

import pandas as pd

from procab._util import Ledger, check_choice, thread_limit
from procab.analysis.demand import GROUPINGS, count_demand
from procab.api.accounting import Account
from procab.api.arguments import TableLike, Traces, as_tables
from procab.api.matching import choose_network
from procab.api.model import Model
from procab.api.queries import read_zones
from procab.context import Periods
from procab.matching import Matches, TraceInputs
from procab.network import Map
from procab.traces import Reading, Trips, no_trips_error


def demand(
    traces: Traces,
    zones: TableLike,
    *,
    by: Literal["period", "hour"] | None = None,
    map: Map | Model | None = None,
    profile: str | None = None,
    reading: Reading | None = None,
    jobs: int | None = None,
    ledger: Ledger | None = None,
) -> pd.DataFrame:
    """Count the trips between each pair of zones, as a table that `Model.flows` reads.

    A trip's end belongs to the smallest polygon that covers it, or else to the nearest of the zones
    that have no polygon. A trip with an end in no zone is dropped.

    Args:
        traces: GPS logs, as for `procab.fit`. With `map`, they may be paths of links.
        zones: A file or DataFrame with `id`, and polygons, `lat` and `lon`, `node` or `link`.
        by: Divide the trips by the period of the week, or the hour of the day, of their departure.
        map: A map or a model, for zones that are nodes or links. A model also gives the periods.
        profile: The mode of travel, which sets how trips are cut. By default it is the model's, or
            else "car".
        reading: How to read input that does not explain itself: columns, time zone, coordinate
            system. Only its `crs` applies to the zones.
        jobs: The number of threads. None or -1 uses all cores. The result is the same for any
            number.
        ledger: Receives the counts of what was used and dropped, the notes and the progress.

    Returns:
        A row for each pair of zones with trips: `from_zone`, `to_zone`, `trips`, the column that
        `by` names, and where the two zones are, as in `from_lat` and `from_lon`.

    Raises:
        InputError: The traces or the zones cannot be read, or no trip runs between zones.
        ArgumentError: An argument has the wrong type or is out of range.

    Examples:
        >>> zones = pd.DataFrame({"id": ["west", "east"], "lat": 36.0, "lon": [-40.01, -39.99]})
        >>> trips = procab.demand("data/test.csv", zones)
        >>> trips["to_zone"].tolist()
        ['west', 'east', 'west', 'east']
    """
    if by is not None:
        check_choice("by", by, GROUPINGS)
    with Account(ledger) as ledger, thread_limit(jobs):
        inputs = TraceInputs(as_tables(traces, reading), reading, ledger)
        places = read_zones(zones, reading, ledger)
        periods = map.fitted.periods if isinstance(map, Model) else Periods.default()
        parts: Iterable[Trips | Matches]
        if map is None:
            network = None
            logs = inputs.segment(profile or "car")
            logs.require_times()
            if not logs.trip_count:
                raise no_trips_error(ledger)
            parts = (part.trips for part in logs)
        else:
            network = choose_network(inputs, map, profile, whole_map=True)
            prepared = inputs.prepare(network, max_shifted_share=1)
            parts = itertools.chain(prepared.matched, prepared.trips)
        return count_demand(parts, places, network, periods, by, ledger)
