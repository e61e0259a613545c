"""What a model keeps of its logs, so that it can be updated without them."""

from dataclasses import dataclass

import numpy as np

from procab._util import Ints
from procab.learn.counts import TripCounts
from procab.learn.fading import Fading
from procab.learn.options import FitOptions
from procab.matching import Matches
from procab.model import FittedModel, hash_training_trips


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

    def known_hashes(self, model: FittedModel) -> Ints:
        """List the hashes of all the trips that were given, those that were of no use included."""
        assert self.sample is not None
        return np.union1d(model.training.fix_hashes, hash_training_trips(self.sample.trips))
