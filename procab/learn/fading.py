"""Exponential forgetting: a trip's weight halves with each half-life of its age."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from procab._util import Floats, InputError, option
from procab.io import MIN_UNIX_TIME_S, iso_times

DAY_S = 86_400
# Ages count from this quantile of the trips' times, so that a few wrong dates do no harm.
PRESENT_QUANTILE = 0.99
# After so many half-lives, a thousandth of a trip's weight is left.
MAX_HALF_LIVES_AT_ONCE = 10


@dataclass(frozen=True)
class Fading:
    """The weights of trips by their age.

    Attributes:
        half_life_days: The age at which a trip counts half; 0 if none fades.
        present: The Unix time from which ages count; 0 if no trip has had a date.
    """

    half_life_days: float = 0.0
    present: float = 0.0

    def weights(self, time: Floats) -> Floats:
        """Compute the weight of a trip that began at each of these times."""
        if not self.half_life_days:
            return np.ones(len(time))
        # A trip without a date can only be an earlier one, from before the half-life was set.
        age_days = np.where(time >= MIN_UNIX_TIME_S, self.present - time, 0).clip(0) / DAY_S
        weights: Floats = np.exp2(-age_days / self.half_life_days)
        return weights

    def advanced(self, start: Floats) -> Self:
        """Move the present on to that of some new trips, if theirs is later.

        Raises:
            InputError: If trips are to fade, but these have no dates, or would leave next to
                nothing of the earlier ones.
        """
        is_dated = start >= MIN_UNIX_TIME_S
        if self.half_life_days and not is_dated.all():
            raise InputError(f"Some trips have no date, so {option('half_life')} cannot apply.")
        if not is_dated.any():
            return self
        latest = float(np.quantile(start[is_dated], PRESENT_QUANTILE))
        max_step_s = MAX_HALF_LIVES_AT_ONCE * self.half_life_days * DAY_S
        if self.half_life_days and self.present and latest > self.present + max_step_s:
            before, after = (text[:10] for text in iso_times(np.array([self.present, latest])))
            raise InputError(
                f"The model's trips end on {before} and these on {after}, by when all that it has "
                "learned would have faded. Check the dates, or fit a new model."
            )
        return replace(self, present=max(self.present, latest))
