"""Fit a model to matched trips. `fit.py` lists the steps, and each step has its own module."""

from procab.learn.fit import FitOptions, fit_model
from procab.learn.gaps import bridgeable_gaps
from procab.learn.logit import fit_without_offsets
from procab.learn.repairs import match_again, repair_map
from procab.learn.selection import select_trips
from procab.learn.trip_ends import leaves_map

__all__ = [
    "FitOptions",
    "bridgeable_gaps",
    "fit_model",
    "fit_without_offsets",
    "leaves_map",
    "match_again",
    "repair_map",
    "select_trips",
]
