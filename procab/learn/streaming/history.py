"""What a model keeps of its logs, so that it can be updated without them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from procab._util import Ints, Ledger
from procab.context import Incidents
from procab.io import MIN_UNIX_TIME_S
from procab.learn.counts import TripCounts
from procab.learn.fading import Fading
from procab.learn.options import FitOptions
from procab.matching import Matches
from procab.model import FittedModel, hash_training_trips, undated_log_hashes


@dataclass(frozen=True, eq=False)
class History:
    """The logs that a model has learned from, on that model's network.

    Attributes:
        options: The options of the fit. Their attributes and incidents are on the drawn map.
        fading: The weights of the trips.
        counts: The counts of the trips that are not in the sample.
        sample: A random sample of the matched trips, usable or not; None before the first fit.
        untuned_fixes: How many fixes have entered the sample since the predictions were tuned.
    """

    options: FitOptions
    fading: Fading
    counts: TripCounts
    sample: Matches | None = None
    untuned_fixes: int = 0

    @property
    def weight(self) -> float:
        """The total weight of the trips. Of those that are only counted, each piece counts."""
        start = self.sample.trips.first("time") if self.sample else np.zeros(0)
        return float(self.fading.weights(start).sum() + self.counts.paths.pairs.sum())

    def with_half_life(self, days: float | None, ledger: Ledger) -> Self:
        """Set the half-life, if it is given and new. The sample tells the first present."""
        assert self.sample is not None
        if days is None or days == self.fading.half_life_days:
            return self
        fading = replace(self.fading, half_life_days=days)
        if not self.fading.half_life_days:
            start = self.sample.trips.first("time")
            fading = Fading(days).advanced(start[start >= MIN_UNIX_TIME_S], 0, ledger)
        return replace(self, fading=fading)

    def with_incidents(self, incidents: Incidents) -> Self:
        """Add incidents on the drawn map. Without a new one, the result is this history."""
        known = self.options.incidents
        joined = Incidents.join([known, incidents]).distinct()
        if len(joined) == len(known.distinct()):
            return self
        return replace(self, options=replace(self.options, incidents=joined))

    def known_hashes(self, model: FittedModel) -> Ints:
        """List the hashes of all the trips that were given, those that were of no use included."""
        assert self.sample is not None
        trips = self.sample.trips
        of_sample = np.append(hash_training_trips(trips), undated_log_hashes(trips))
        return np.union1d(model.training.fix_hashes, of_sample)
