"""Learn from any amount of logs, at once or bit by bit: from a bounded sample, and from counts."""

from procab.learn.streaming.history import History
from procab.learn.streaming.learning import gather_trips, learn_from_trips
from procab.learn.streaming.sample_matching import match_sample
from procab.learn.streaming.sampling import list_trips
from procab.learn.streaming.storage import read_history

__all__ = [
    "History",
    "gather_trips",
    "learn_from_trips",
    "list_trips",
    "match_sample",
    "read_history",
]
