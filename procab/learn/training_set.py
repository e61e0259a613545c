"""Select the training and the validation trips, and summarise them for the model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from procab._util import ArgumentError, Bools, Ints, Ledger, option
from procab.context import TripContext
from procab.core.maxent import ObservedPaths
from procab.core.paths import Hierarchy
from procab.io import local_days
from procab.learn.costs import PooledFit
from procab.learn.feature_choice import are_mostly_timed
from procab.learn.map_errors import find_map_errors
from procab.learn.options import FitOptions
from procab.learn.selection import require_usable_legs
from procab.learn.validation import choose_validation_trips
from procab.matching import Matches, to_observed_paths
from procab.model import TrainingSummary, inner_fix_hashes
from procab.network import Network


@dataclass(eq=False)
class TrainingSet:
    """The selected trips, in the forms that the steps need. Each leg of a cut trip is a row.

    Attributes:
        context: The context of each trip.
        is_validation: Marks the trips that are held out wherever a step needs unseen ones.
        fix_hashes: The hashes by which the whole trips are recognised.
    """

    matches: Matches
    paths: ObservedPaths
    context: TripContext
    is_validation: Bools
    fix_hashes: Ints

    def pop_validation(self) -> Matches:
        """Return the validation trips, and give up `matches`, which may be hundreds of MB."""
        validation = self.matches.take(np.flatnonzero(self.is_validation))
        del self.matches
        return validation


def select_training_set(
    matches: Matches, network: Network, hierarchy: Hierarchy, options: FitOptions, ledger: Ledger
) -> TrainingSet:
    """Select the legs to learn from, and among them those of the validation trips."""
    selected = require_usable_legs(matches, network, hierarchy, ledger)
    paths = to_observed_paths(selected, network)
    kept, first_leg, trip_of_leg = np.unique(
        selected.whole_trip, return_index=True, return_inverse=True
    )
    context = TripContext.from_trips(selected.trips)
    if options.offsets:
        day = local_days(context.time[first_leg], network.timezone)
        is_validation = choose_validation_trips(day)[trip_of_leg]
    else:
        is_validation = np.zeros(len(selected), bool)
    fix_hashes = np.unique(inner_fix_hashes(matches.trips)[:, kept])
    return TrainingSet(selected, paths, context, is_validation, fix_hashes)


def find_context_columns(names: Sequence[str], context: TripContext) -> dict[str, list[str]]:
    """List the values of each named column, under its name as the logs spell it."""
    values = {}
    for name in names:
        column = context.find_column(name)
        if column is None:
            available = ", ".join(map(str, context.extra_columns)) or "none"
            raise ArgumentError(
                f"The logs have no column {name!r} to use for {option('context')}. The time and "
                f"the vehicle need not be named; the other columns are: {available}."
            )
        values[column] = sorted(set(context.labels(column)) - {""})
    return values


def summarise_training(
    training: TrainingSet,
    pooled: PooledFit,
    network: Network,
    context_columns: Mapping[str, list[str]],
) -> TrainingSummary:
    """Record what a model keeps of its trips, and of the fit of its costs."""
    matches = training.matches
    table = matches.trips.table
    vehicle, vehicle_ids = pd.factorize(table["vehicle"])
    first_leg = matches.first_leg
    is_later_leg = first_leg < np.arange(len(matches))
    return TrainingSummary(
        trips=len(matches),
        later_legs=int(is_later_leg.sum()),
        first_legs=first_leg,
        converged=pooled.converged,
        evaluations=pooled.evaluations,
        log_likelihood=pooled.log_likelihood / len(matches),
        turn_counts=np.bincount(training.paths.arcs, minlength=network.turns.arc_count),
        segment_counts=np.bincount(matches.piece("segment"), minlength=network.segment_count),
        fix_hashes=training.fix_hashes,
        paths=training.paths,
        vehicles=tuple(vehicle_ids),
        vehicle=vehicle,
        vehicles_given=table["vehicle_given"].groupby(vehicle).all().to_numpy(),
        context_values=training.context.value_indices(context_columns),
        validation_trips=int((training.is_validation & ~is_later_leg).sum()),
        offset_penalty=pooled.offset_penalty,
        losses=pooled.losses,
        mostly_timed=are_mostly_timed(matches),
        map_errors=find_map_errors(matches, network),
    )
