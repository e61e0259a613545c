"""Match the trips that enter the sample, and join them to those that stay in it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from procab._util import DroppedDataWarning, Ints, Ledger
from procab.context import TripContext
from procab.learn.fading import Fading
from procab.learn.repairs import Rematcher
from procab.learn.streaming.history import History
from procab.learn.streaming.sampling import Draw, choose_sample
from procab.matching import BATCH_FIXES, Matcher, Matches, TripSource
from procab.network import Network
from procab.traces import unique_ids


def renew_sample(
    history: History, draw: Draw, source: TripSource, matcher: Matcher, ledger: Ledger
) -> Matches:
    """Put together the sample that was drawn: the trips that stay, and then the new ones."""
    batches = _match(source, draw.entering, matcher, ledger)
    if history.sample is None:
        return Matches.join(list(batches))
    columns = history.options.context_columns
    entering = [_with_known_context(batch, columns, ledger) for batch in batches]
    return _with_paths_apart(Matches.join([history.sample.take(draw.staying), *entering]))


def match_sample(
    source: TripSource, trips: pd.DataFrame, network: Network, max_fixes: int | None, ledger: Ledger
) -> Matches:
    """Match a bounded sample of these rows of `list_trips`, as a fit on the drawn map would."""
    chosen = trips[choose_sample(trips, Fading(), max_fixes or math.inf)]
    batches = _match(source, chosen.index.to_numpy(), Matcher(network.drawn), ledger)
    matches = Rematcher(network, network.drawn)(Matches.join(list(batches)), ledger)
    table = matches.trips.table.assign(id=chosen["id"].array)
    return replace(matches, trips=replace(matches.trips, table=table))


def _match(source: TripSource, chosen: Ints, matcher: Matcher, ledger: Ledger) -> Iterator[Matches]:
    done = 0
    for batch in source.map_matches(_unchanged, matcher, chosen, BATCH_FIXES):
        yield batch
        done += len(batch)
        ledger.progress("Matching trips", done, len(chosen))


def _unchanged(matches: Matches) -> Matches:
    return matches


def _with_known_context(matches: Matches, columns: Sequence[str], ledger: Ledger) -> Matches:
    """Give new trips the model's context columns, under the names that the sample has for them."""
    if not columns:
        return matches
    context = TripContext.from_trips(matches.trips)
    for name in columns:
        if context.find_column(name) is None:
            sentence = f"Some new logs have no column {name!r}, so its effect ignores their trips."
            ledger.warn(sentence, DroppedDataWarning)
    labels = pd.DataFrame({name: context.labels(name) for name in columns})
    table = matches.trips.table.assign(context=np.array(labels.to_dict("records"), object))
    return replace(matches, trips=replace(matches.trips, table=table))


def _with_paths_apart(matches: Matches) -> Matches:
    """Give each path without a vehicle one of its own, though a new one has an old one's number."""
    table = matches.trips.table
    labels = table["trip"][matches.trips.are_paths & ~table["vehicle_given"]]
    vehicle = table["vehicle"].copy()
    vehicle[labels.index] = unique_ids(labels, labels)
    return replace(matches, trips=replace(matches.trips, table=table.assign(vehicle=vehicle)))
