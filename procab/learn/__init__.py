"""Fit a model to matched trips. `fit.py` lists the steps, and each step has its own module."""

from procab.learn.counts import TripCounts
from procab.learn.fading import Fading
from procab.learn.fit import fit_model
from procab.learn.gaps import bridgeable_gaps
from procab.learn.logit import fit_without_offsets
from procab.learn.options import DEFAULT_SAMPLE_FIXES, FitOptions
from procab.learn.repairs import Rematcher, repair_map
from procab.learn.selection import MIN_CONFIDENCE, select_trips
from procab.learn.streaming import (
    History,
    gather_trips,
    learn_from_trips,
    list_trips,
    match_sample,
    read_history,
)
from procab.learn.travel_times import GROUP_PRIOR_S, MAX_EXCESS_KMH, PRIOR_WAIT_S
from procab.learn.trip_ends import leaves_map

__all__ = [
    "DEFAULT_SAMPLE_FIXES",
    "GROUP_PRIOR_S",
    "MAX_EXCESS_KMH",
    "MIN_CONFIDENCE",
    "PRIOR_WAIT_S",
    "Fading",
    "FitOptions",
    "History",
    "Rematcher",
    "TripCounts",
    "bridgeable_gaps",
    "fit_model",
    "fit_without_offsets",
    "gather_trips",
    "learn_from_trips",
    "leaves_map",
    "list_trips",
    "match_sample",
    "read_history",
    "repair_map",
    "select_trips",
]
