"""Exponential forgetting: a trip's weight halves with each half-life of its age."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from procab._util import AssumptionWarning, Floats, InputError, Ledger, option
from procab.io import DAY_S, MIN_UNIX_TIME_S, iso_times

# Ages count from this quantile of the trips' times, so that a few wrong dates do no harm.
PRESENT_QUANTILE = 0.99
# After so many half-lives, a thousandth of a trip's weight is left.
MAX_HALF_LIVES_AT_ONCE = 10
# Trips after a silence move the present only if, with them, this share of the weight is left.
MIN_WEIGHT_LEFT = 1 / 4


@dataclass(frozen=True)
class Fading:
    """The weights of trips by their age.

    Attributes:
        half_life_days: The age at which a trip counts half; 0 if none fades.
        present: The Unix time from which ages count; 0 until there is a half-life and a date.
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

    def advanced(self, start: Floats, earlier_weight: float, ledger: Ledger) -> Self:
        """Move the present on to that of some new trips, if theirs is later.

        Args:
            start: When the new trips began.
            earlier_weight: The total weight of the earlier trips, at the earlier present.
            ledger: Receives a warning about trips whose dates may be wrong.

        Raises:
            InputError: If trips are to fade, but these have no dates, or would leave next to
                nothing of the earlier ones.
        """
        if not (self.half_life_days and len(start)):
            return self
        if not (start >= MIN_UNIX_TIME_S).all():
            raise InputError(f"Some trips have no date, so {option('half_life')} cannot apply.")
        is_outlier = start > self._last_credible_time(start, earlier_weight)
        are_most_outliers = is_outlier.mean() > 0.5
        latest = float(np.quantile(start[are_most_outliers | ~is_outlier], PRESENT_QUANTILE))
        max_step_s = MAX_HALF_LIVES_AT_ONCE * self.half_life_days * DAY_S
        if are_most_outliers or (self.present and latest > self.present + max_step_s):
            raise InputError(
                f"The model's trips end on {_date(self.present)} and these on {_date(latest)}, by "
                "when most of what it has learned would have faded. Check the dates. If they are "
                f"right, give more logs at once or a longer {option('half_life')}, or fit again."
            )
        present = max(self.present, latest)
        if is_outlier.any():
            ledger.warn(
                f"Ages count from {_date(present)}, although {is_outlier.sum():,} of the trips "
                f"are dated long after, up to {_date(start.max())}. Check their dates.",
                AssumptionWarning,
            )
        return replace(self, present=present)

    def _last_credible_time(self, start: Floats, earlier_weight: float) -> float:
        """Find the first silence after which too few trips follow to make up for what fades."""
        time = np.append(self.present, np.sort(start[start > self.present]))
        weight = np.ones(len(time))
        weight[0] = earlier_weight + self.weights(start[start <= self.present]).sum()
        kept_share = np.exp2(-np.diff(time) / DAY_S / self.half_life_days)
        for last in np.flatnonzero(kept_share < MIN_WEIGHT_LEFT):
            at_last = replace(self, present=time[last])
            before = (weight[: last + 1] * at_last.weights(time[: last + 1])).sum()
            after = kept_share[last] * before + weight[last + 1 :].sum()
            if after < MIN_WEIGHT_LEFT * before:
                return float(time[last])
        return math.inf


def _date(time: float) -> str:
    return str(iso_times(np.array([time]))[0][:10])
