from .answers import Answer
from .errors import UnanswerableError
from .frames import answer_frame
from .route import Route, Routes
from .unknown_context import ContextCheck

__all__ = ["Answer", "ContextCheck", "Route", "Routes", "UnanswerableError", "answer_frame"]
