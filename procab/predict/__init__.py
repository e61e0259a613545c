"""Predictions from a fitted model. This level holds what routing and forecasting share."""

from procab.predict.answers import Answer
from procab.predict.errors import UnanswerableError
from procab.predict.frames import answer_frame
from procab.predict.route import Route, Routes
from procab.predict.unknown_context import ContextCheck

__all__ = ["Answer", "ContextCheck", "Route", "Routes", "UnanswerableError", "answer_frame"]
