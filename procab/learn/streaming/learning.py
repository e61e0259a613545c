"""Add trips to a history, which may be empty, and learn from its sample and its counts."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from procab._util import Bools, DroppedDataWarning, Ints, Ledger, Tally, distributed_map, option
from procab.context import Periods, TripContext
from procab.core.paths import Hierarchy, nested_dissection_rank
from procab.learn.counts import TripCounts
from procab.learn.fading import Fading
from procab.learn.fit import BeyondSample, find_context_columns, fit_model
from procab.learn.repairs import Rematcher, numbered_in_order, repair_map
from procab.learn.selection import require_usable_legs, require_usable_trips, select_legs
from procab.learn.streaming.history import History
from procab.learn.streaming.sampling import HASH_COLUMNS, choose_sample, describe_trips
from procab.learn.streaming.storage import pack_history
from procab.learn.weekend import learn_periods
from procab.matching import BATCH_FIXES, Matcher, Matches, TripSource
from procab.model import FittedModel
from procab.network import Network
from procab.traces import batch_slices

# Trips are counted in batches of about this many fixes, since each batch has a fixed cost.
COUNTED_FIXES = 200_000
# An update tunes the predictions again once this share of the sample is new since that was done.
# So over many updates, the time for tuning is proportional to the new logs.
MAX_UNTUNED_SHARE = 1 / 3


@dataclass(frozen=True, eq=False)
class _Counter:
    """Counts a batch of matches, and tells what became of its trips and fixes."""

    rematcher: Rematcher
    hierarchy: Hierarchy
    periods: Periods
    fading: Fading

    def __call__(self, matches: Matches) -> tuple[TripCounts, Ledger]:
        network = self.rematcher.network
        selection = Ledger()
        legs = select_legs(self.rematcher(matches), network, self.hierarchy, selection)
        return TripCounts.of(legs, network, self.hierarchy, self.periods, self.fading), selection


def learn_from_trips(
    source: TripSource,
    trips: pd.DataFrame,
    history: History,
    earlier: FittedModel | Network,
    ledger: Ledger,
) -> FittedModel:
    """Fit a model to the trips of a history and some new ones.

    Args:
        source: Holds the new trips.
        trips: The rows of `list_trips` for those that are to be learned from.
        history: The earlier trips, and the options.
        earlier: The model of the history; for a first fit, the map.
        ledger: Receives the notes, the progress, and what became of the new trips.
    """
    previous = earlier if isinstance(earlier, FittedModel) else None
    matched_on = numbered_in_order(earlier.network if isinstance(earlier, FittedModel) else earlier)
    options = history.options
    fading = history.fading.advanced(trips["start"].to_numpy())

    # 1. Draw the sample from the earlier sample and the new trips, and match its new trips.
    old = describe_trips(history.sample.trips, matched_on) if history.sample else trips[:0]
    is_sampled = choose_sample(pd.concat([old, trips]), fading, options.sample_fixes or math.inf)
    stays, enters = np.split(is_sampled, [len(old)])
    matcher = Matcher(matched_on)
    batches = list(_match(source, trips.index[enters].to_numpy(), matcher, ledger))
    leavers = history.sample and history.sample.take(np.flatnonzero(~stays))
    if history.sample:
        batches = [_with_known_context(batch, options.context_columns, ledger) for batch in batches]
        batches.insert(0, history.sample.take(np.flatnonzero(stays)))
    # A list holds the sample, so that `fit_model` can be given the only reference.
    sample = [Matches.join(batches)]
    del batches
    columns = find_context_columns(options.context_columns, TripContext.from_trips(sample[0].trips))
    options = replace(options, context_columns=tuple(columns))

    # 2. Repair the map where the sample contradicts it.
    network = matched_on if options.keep_map else repair_map(sample[0], matched_on, ledger)
    rematcher = Rematcher(network, matched_on)
    sample = [rematcher(sample[0], ledger)]
    ledger.progress("Ordering the network", 0, None)
    hierarchy = Hierarchy(network.turns, nested_dissection_rank(network.turns))

    # 3. Count the trips that are not in the sample, or are no longer.
    counts = history.counts.onto_repaired(network, matched_on)
    counts = counts.scaled(fading.weights(np.array([history.fading.present])).item())
    periods = previous.periods if previous and counts.trips else None
    selection = Ledger(progress=ledger.progress)
    if not is_sampled.all():
        periods = periods or _learn_periods(sample[0], network, hierarchy)
        counter = _Counter(rematcher, hierarchy, periods, fading)
        counts = counts.plus(_count_leavers(leavers, counter))
        counted = trips.index[~enters].to_numpy()
        counts = counts.plus(_count_new_trips(source, counted, matcher, counter, selection))
    del leavers
    if previous and len(trips):
        # The ledger of an update tells of the new trips alone, and those are what may be refused.
        entered = sample[0].take(np.arange(stays.sum(), len(sample[0])))
        legs = select_legs(entered, network, hierarchy, selection) if entered else entered
        require_usable_trips(Tally(len(trips), selection.trips.dropped), legs, selection)
    ledger.add_counts(selection)

    # 4. Learn from both.
    untuned_fixes = history.untuned_fixes + int(trips["fixes"][enters].sum())
    keeps_tuning = untuned_fixes <= MAX_UNTUNED_SHARE * len(sample[0].trips.fixes)
    packed = pack_history(History(options, fading, counts, sample[0], untuned_fixes * keeps_tuning))
    model = fit_model(
        sample.pop(),
        network,
        options.onto_repaired(network),
        Ledger(notes=ledger.notes, progress=ledger.progress) if previous else ledger,
        hierarchy=hierarchy,
        beyond=BeyondSample(counts, periods, fading),
        tuned=previous if keeps_tuning else None,
    )
    hashes = [model.training.fix_hashes, _hashes(old, ~stays), _hashes(trips, ~enters)]
    hashes += [previous.training.fix_hashes] if previous else []
    training = replace(model.training, fix_hashes=np.unique(np.concatenate(hashes)))
    if counts.trips:
        ledger.note(
            f"Costs and travel times come from all {training.all_trips:,} trips, and the rest from "
            f"a random sample of {training.whole_trips:,}; see {option('sample_fixes')}."
        )
    return replace(model, training=training, history=packed)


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


def _learn_periods(sample: Matches, network: Network, hierarchy: Hierarchy) -> Periods:
    return learn_periods(require_usable_legs(sample, network, hierarchy, Ledger()), network)


def _count_leavers(leavers: Matches | None, counter: _Counter) -> Iterator[TripCounts]:
    if leavers:
        slices = batch_slices(leavers.trips.sizes, COUNTED_FIXES)
        batches = (leavers.take(np.arange(each.start, each.stop)) for each in slices)
        yield from (counts for counts, _ in distributed_map(_Counter.__call__, (counter,), batches))


def _count_new_trips(
    source: TripSource, chosen: Ints, matcher: Matcher, counter: _Counter, ledger: Ledger
) -> Iterator[TripCounts]:
    done = 0
    for counts, selection in source.map_matches(counter, matcher, chosen, COUNTED_FIXES):
        yield counts
        ledger.add_counts(selection)
        done += counts.trips + selection.trips.dropped.total()
        ledger.progress("Counting trips", done, len(chosen))


def _hashes(trips: pd.DataFrame, is_chosen: Bools) -> Ints:
    return trips.loc[is_chosen, HASH_COLUMNS].to_numpy(np.int64).ravel()
