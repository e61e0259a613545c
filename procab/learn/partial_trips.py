"""Cut validation trips at evenly spaced fixes, so that a long trip counts more, as in live use."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from procab._util import Floats, Ints, group_ids, parallel_map
from procab.context import TripContext
from procab.core.paths import Walks
from procab.learn.trip_ends import leaves_map
from procab.matching import Matcher, Matches
from procab.model import ContextKey, CostCache
from procab.predict.forecast import TripLocator, TripPosition

MAX_PARTIAL_TRIPS = 3000
# Each partial trip is matched on its own, so dense logs get fewer of them, down to this minimum.
MAX_FIXES_TO_MATCH = 400_000
MIN_PARTIAL_TRIPS = 300
# A thread takes this many consecutive partial trips, because those of one trip share work.
BATCH_SIZE = 64
# With fewer states and trips than this the arrays are short, and threads only fight for the GIL.
MIN_MODEL_SIZE_FOR_THREADS = 60_000

Result = TypeVar("Result")


class PartialTrip(NamedTuple):
    """A trip that is cut at a fix, and how the whole trip ended.

    Attributes:
        trip: The index of the whole trip.
        cut_fix: The last fix before the cut, as an index into the fixes of all trips.
        position: Where the vehicle is at that fix.
        context_key: The context that the trip was driven in.
        end_state: The state on which the whole trip ended.
        end_offset: The metres along that state's segment.
        left_map: Whether the trip drove off the map there.
        remaining_s: The time from the cut to the trip's last fix; NaN without times.
    """

    trip: int
    cut_fix: int
    position: TripPosition
    context_key: ContextKey
    end_state: int
    end_offset: float
    left_map: bool
    remaining_s: float


def sample_partial_trips(cost_cache: CostCache, matches: Matches) -> Iterator[PartialTrip]:
    """Cut the trips and match each prefix. Yield those on the map, grouped by context key."""
    model = cost_cache.model
    network = model.network
    trips = matches.trips
    trip_of_cut, cut_fix = _choose_cuts(matches)
    if not len(cut_fix):
        return
    prefixes = trips.take(trip_of_cut).prefixes(cut_fix - trips.indptr[trip_of_cut] + 1)
    matcher = Matcher(network, model.gps_calibration, model.route_prior)
    trip_context = TripContext.from_trips(prefixes)
    locator = TripLocator(Matches.join(list(matcher.stream(prefixes))), model, trip_context)

    positions, _ = locator.positions()
    _, last_piece = matches.routable_end_pieces(network)
    left_map = leaves_map(matches, network, last_piece)
    end_state = matches.states(network)[last_piece]
    end_offset = matches.piece("end")[last_piece]
    remaining_s: Floats = trips.last("time")[trip_of_cut] - trips.column("time")[cut_fix]
    for context_key, cuts in cost_cache.largest_groups(trip_context).items():
        for cut, trip in zip(cuts, trip_of_cut[cuts], strict=True):
            position = positions.get(cut)
            if position and not position.off_map:
                yield PartialTrip(
                    trip=trip,
                    cut_fix=cut_fix[cut],
                    position=position,
                    context_key=context_key,
                    end_state=end_state[trip],
                    end_offset=end_offset[trip],
                    left_map=left_map[trip],
                    remaining_s=remaining_s[cut],
                )


def map_partial_trips(
    function: Callable[[Walks, list[PartialTrip]], list[Result]],
    cost_cache: CostCache,
    partial_trips: list[PartialTrip],
) -> list[Result]:
    """Call the function on each context's walks and each batch of its trips. Join the results."""
    model = cost_cache.model
    model_size = model.network.turns.size + model.training.trips
    jobs = 1 if model_size < MIN_MODEL_SIZE_FOR_THREADS else None
    results: list[Result] = []
    for context_key, group in itertools.groupby(partial_trips, lambda trip: trip.context_key):
        map_in_context = partial(function, cost_cache.costs_for(context_key).walks)
        # The first call fills the caches that all threads then share.
        first, *rest = group
        results += map_in_context([first])
        batches = (rest[start : start + BATCH_SIZE] for start in range(0, len(rest), BATCH_SIZE))
        results += itertools.chain(*parallel_map(map_in_context, batches, jobs))
    return results


def _choose_cuts(matches: Matches) -> tuple[Ints, Ints]:
    """Choose evenly spaced fixes to cut at; return the trip of each, and the fix.

    A trip that its log cuts off has no known end, so it is not used.
    """
    trips = matches.trips
    trip_of_fix = group_ids(trips.indptr)
    is_last = np.arange(len(trip_of_fix)) == trips.indptr[trip_of_fix + 1] - 1
    fixes = np.flatnonzero(~trips.cut_off[trip_of_fix] & ~is_last)
    if len(fixes):
        mean_prefix_size = (fixes - trips.indptr[trip_of_fix[fixes]] + 1).mean()
        affordable = max(int(MAX_FIXES_TO_MATCH / mean_prefix_size), MIN_PARTIAL_TRIPS)
        count = min(MAX_PARTIAL_TRIPS, affordable, len(fixes))
        midpoints = (np.arange(count) * 2 + 1) * len(fixes) // (2 * count)
        fixes = fixes[midpoints]
    return trip_of_fix[fixes], fixes
