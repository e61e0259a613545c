"""Add trips to a history, which may be empty, and learn from its sample and its counts."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from procab._util import DroppedDataWarning, Ledger, Tally, option, release_memory
from procab.context import TripContext
from procab.core.paths import Hierarchy, nested_dissection_rank
from procab.learn.fit import BeyondSample, fit_training_set
from procab.learn.options import FitOptions
from procab.learn.repairs import Rematcher, numbered_in_order, repair_map
from procab.learn.selection import require_usable_trips, select_legs
from procab.learn.streaming.counting import TripCounter
from procab.learn.streaming.history import History
from procab.learn.streaming.sample_matching import renew_sample
from procab.learn.streaming.sampling import Draw
from procab.learn.streaming.storage import pack_history
from procab.learn.training_set import TrainingSet, find_context_columns, select_training_set
from procab.learn.weekend import learn_periods
from procab.matching import Matcher, Matches, TripSource
from procab.model import FittedModel
from procab.network import Network

# An update tunes the predictions again once this share of the sample is new since that was done.
# So over many updates, the time for tuning is proportional to the new logs.
MAX_UNTUNED_SHARE = 1 / 3


@dataclass(frozen=True, eq=False)
class GatheredTrips:
    """All that is needed to learn, so that the logs and the unselected sample can be freed.

    Attributes:
        network: The repaired network. The attributes and incidents of `options` are on it.
        packed_history: The history with the new trips, as the model will store it.
        previous: The model that is being updated, if any.
        keeps_tuning: Whether that model's penalty and refining weights still serve.
    """

    training: TrainingSet
    beyond: BeyondSample
    network: Network
    hierarchy: Hierarchy
    options: FitOptions
    draw: Draw
    packed_history: NDArray[np.uint8]
    previous: FittedModel | None
    keeps_tuning: bool


def gather_trips(
    source: TripSource,
    trips: pd.DataFrame,
    history: History,
    earlier: FittedModel | Network,
    ledger: Ledger,
) -> GatheredTrips:
    """Add new trips to a history: sample and match them, repair the map, and count the others.

    Args:
        source: Holds the new trips.
        trips: The rows of `list_trips` for those that are to be learned from.
        history: The earlier trips, and the options.
        earlier: The model of the history; for a first fit, the map.
        ledger: Receives the notes, the progress, and what became of the new trips.
    """
    previous = earlier if isinstance(earlier, FittedModel) else None
    matched_on = numbered_in_order(earlier.network if isinstance(earlier, FittedModel) else earlier)
    matcher = Matcher(matched_on)

    # 1. Draw the sample from the earlier sample and the new trips, and match its new trips.
    fading = history.fading.advanced(trips["start"].to_numpy(), history.weight, ledger)
    draw = Draw.of(history, trips, fading, matched_on)
    release_memory()
    sample = renew_sample(history, draw, source, matcher, ledger)
    release_memory()
    options = _with_columns_as_spelled(history.options, sample)

    # 2. Repair the map where the sample contradicts it.
    network = matched_on if options.keep_map else repair_map(sample, matched_on, ledger)
    rematcher = Rematcher(network, matched_on)
    release_memory()
    sample = rematcher(sample, ledger)
    release_memory()
    ledger.progress("Ordering the network", 0, None)
    hierarchy = Hierarchy(network.turns, nested_dissection_rank(network.turns))

    # 3. Select from the sample. The ledger of an update has the counts of the new trips alone.
    of_sample = Ledger(notes=ledger.notes) if previous else ledger
    training = select_training_set(sample, network, hierarchy, options, of_sample)
    release_memory()

    # 4. Count the trips that are not in the sample, or are no longer.
    faded_by = fading.weights(np.array([history.fading.present])).item()
    counts = history.counts.onto_repaired(network, matched_on).scaled(faded_by)
    periods = previous.periods if previous and counts.trips else None
    selection = Ledger(progress=ledger.progress)
    if len(draw.leaving) or len(draw.counted):
        periods = periods or learn_periods(training.matches, network)
        counter = TripCounter(rematcher, hierarchy, periods, fading)
        if history.sample:
            counts = counts.plus(counter.count_rows(history.sample, draw.leaving))
        counts = counts.plus(counter.match_and_count(source, draw.counted, matcher, selection))
    if previous and len(trips):
        _require_usable_new_trips(sample, draw, network, hierarchy, selection)
    ledger.add_counts(selection)

    release_memory()
    untuned_fixes = history.untuned_fixes + draw.entering_fixes
    keeps_tuning = untuned_fixes <= MAX_UNTUNED_SHARE * len(sample.trips.fixes)
    packed = pack_history(History(options, fading, counts, sample, untuned_fixes * keeps_tuning))
    return GatheredTrips(
        training=training,
        beyond=BeyondSample(counts, periods, fading),
        network=network,
        hierarchy=hierarchy,
        options=options.onto_repaired(network),
        draw=draw,
        packed_history=packed,
        previous=previous,
        keeps_tuning=keeps_tuning,
    )


def learn_from_trips(gathered: GatheredTrips, ledger: Ledger) -> FittedModel:
    """Fit a model to the sample and the counts, and give it its history."""
    release_memory()
    model = fit_training_set(
        gathered.training,
        gathered.network,
        gathered.hierarchy,
        gathered.beyond,
        gathered.options,
        ledger,
        tuned=gathered.previous if gathered.keeps_tuning else None,
    )
    model = replace(model, history=gathered.packed_history)
    model = _knowing_all_trips(model, gathered.draw, gathered.previous)
    _note_what_is_kept(model, ledger)
    return model


def _with_columns_as_spelled(options: FitOptions, sample: Matches) -> FitOptions:
    columns = find_context_columns(options.context_columns, TripContext.from_trips(sample.trips))
    return replace(options, context_columns=tuple(columns))


def _require_usable_new_trips(
    sample: Matches, draw: Draw, network: Network, hierarchy: Hierarchy, selection: Ledger
) -> None:
    """Add the sample's new trips to the selection, and refuse logs that a first fit would."""
    entered = sample.take(np.arange(len(draw.staying), len(sample)))
    legs = select_legs(entered, network, hierarchy, selection) if entered else entered
    new_trips = Tally(len(draw.entering) + len(draw.counted), selection.trips.dropped)
    require_usable_trips(new_trips, legs, selection)


def _knowing_all_trips(model: FittedModel, draw: Draw, previous: FittedModel | None) -> FittedModel:
    """Add the hashes of the trips outside the sample, by which the model recognises them."""
    hashes = [model.training.fix_hashes, draw.other_hashes]
    if previous:
        hashes.append(previous.training.fix_hashes)
    training = replace(model.training, fix_hashes=np.unique(np.concatenate(hashes)))
    return replace(model, training=training)


def _note_what_is_kept(model: FittedModel, ledger: Ledger) -> None:
    training = model.training
    if training.counted_trips:
        ledger.note(
            f"Costs and travel times come from all {training.all_trips:,} trips, and the rest from "
            f"a random sample of {training.whole_trips:,}; see {option('sample_fixes')}."
        )
    if not len(model.history):
        ledger.warn(
            "The sample and the counts are too large for a file, so this model cannot be updated.",
            DroppedDataWarning,
        )
