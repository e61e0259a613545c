"""Choose a bounded random sample of trips, by priority sampling (Duffield, Lund and Thorup 2007).

A trip's random number is a hash of its fixes. So the sample is the same whether the logs come at
once or week by week, in any order.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from procab._util import Bools, Ints
from procab.learn.fading import Fading
from procab.learn.streaming.history import History
from procab.matching import TripSource, are_on_map
from procab.model import find_training_trips, inner_fix_hashes, undated_log_hashes
from procab.network import Network
from procab.traces import Trips, hash_rows

HASH_COLUMNS = ["hash_1", "hash_2", "hash_3", "hash_4"]


@dataclass(frozen=True, eq=False)
class Draw:
    """Where the trips of an earlier sample and some new trips go, when the sample is drawn again.

    Attributes:
        staying: The rows of the earlier sample that are drawn again.
        leaving: Its other rows, which are counted.
        entering: The numbers of the new trips that are drawn.
        counted: The numbers of the other new trips.
        entering_fixes: How many fixes the entering trips have.
        other_hashes: The hashes of the trips that leave or are counted.
    """

    staying: Ints
    leaving: Ints
    entering: Ints
    counted: Ints
    entering_fixes: int
    other_hashes: Ints

    @classmethod
    def of(cls, history: History, trips: pd.DataFrame, fading: Fading, network: Network) -> Self:
        """Draw from a history's sample and these rows of `list_trips`."""
        old = describe_trips(history.sample.trips, network) if history.sample else trips[:0]
        both = pd.concat([old, trips])
        is_drawn = choose_sample(both, fading, history.options.sample_fixes or math.inf)
        stays, enters = np.split(is_drawn, [len(old)])
        hashes = both[[*HASH_COLUMNS, "undated_hash"]].to_numpy(np.int64)[~is_drawn]
        return cls(
            staying=np.flatnonzero(stays),
            leaving=np.flatnonzero(~stays),
            entering=trips.index[enters].to_numpy(),
            counted=trips.index[~enters].to_numpy(),
            entering_fixes=int(trips["fixes"][enters].sum()),
            other_hashes=hashes[hashes != 0],
        )


def list_trips(
    source: TripSource, network: Network, known_hashes: Ints | None = None
) -> pd.DataFrame:
    """Apply `describe_trips` to all the trips of a source. The index is their number."""
    known_hashes = np.zeros(0, np.int64) if known_hashes is None else known_hashes
    return pd.concat(
        source.map_trips(_describe_new_trips, network, known_hashes), ignore_index=True
    )


def describe_trips(trips: Trips, network: Network) -> pd.DataFrame:
    """Make a row for each trip, with its labels, times and size, and what sampling needs."""
    hashes = inner_fix_hashes(trips)
    middle = (trips.indptr[:-1] + trips.indptr[1:]) // 2
    is_on_map = trips.are_paths.copy()
    for fix in trips.indptr[:-1], middle, trips.indptr[1:] - 1:
        open_rows = np.flatnonzero(~is_on_map)
        if not len(open_rows):
            break
        lat, lon = (trips.column(name)[fix[open_rows]] for name in ("lat", "lon"))
        is_on_map[open_rows] = are_on_map(network.shapes.project(lat, lon), network)
    return trips.table[["id", "vehicle", "trip"]].assign(
        start=trips.first("time"),
        end=trips.last("time"),
        fixes=trips.sizes,
        is_on_map=is_on_map,
        undated_hash=undated_log_hashes(trips),
        **dict(zip(HASH_COLUMNS, hashes, strict=True)),
    )


def choose_sample(trips: pd.DataFrame, fading: Fading, max_fixes: float) -> Bools:
    """Mark the trips of the sample, among rows of `describe_trips`.

    A trip's chance is proportional to its weight, and at most that weight. Trips that are off the
    map get only the room that the others leave.
    """
    hashes = hash_rows(*(trips[name].to_numpy() for name in HASH_COLUMNS))
    uniform = (hashes.view(np.uint64) >> np.uint64(11)) / 2**53
    weight = fading.weights(trips["start"].to_numpy())
    eligible = np.flatnonzero(uniform < weight)
    priority = uniform[eligible] / weight[eligible] + ~trips["is_on_map"].to_numpy()[eligible]
    order = eligible[np.argsort(priority, kind="stable")]
    sizes = trips["fixes"].to_numpy()[order]
    is_chosen = np.zeros(len(trips), bool)
    is_chosen[order[np.cumsum(sizes) - sizes < max_fixes]] = True
    return is_chosen


def _describe_new_trips(network: Network, known_hashes: Ints, trips: Trips) -> pd.DataFrame:
    rows = describe_trips(trips, network)
    is_known = find_training_trips(known_hashes, trips)
    is_undated = rows["undated_hash"].to_numpy() != 0
    if is_undated.any():
        is_known[is_undated] = np.isin(rows["undated_hash"][is_undated], known_hashes)
    return rows.assign(is_known=is_known)
