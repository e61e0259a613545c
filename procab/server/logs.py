"""The server's log, which never holds any part of a request."""

import asyncio
import logging
import traceback
from typing import Any

from procab.server.responses import RefusalError

LOG = logging.getLogger("procab.server")


def log_failure(subject: str, error: BaseException) -> None:
    """Log the kind of an error and where it arose. Its message might quote coordinates."""
    stack = "".join(traceback.format_tb(error.__traceback__))
    LOG.error("%s failed with %s, at:\n%s", subject, type(error).__name__, stack.rstrip())


def log_loop_failure(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """Stand in for the event loop's own report, which quotes tasks and messages."""
    error = context.get("exception")
    if isinstance(error, Exception) and not isinstance(error, ConnectionError | RefusalError):
        log_failure("A connection", error)


def silent_logger() -> logging.Logger:
    """Make a logger for aiohttp, whose own messages quote the requests that it cannot parse."""
    logger = logging.Logger("aiohttp")
    logger.disabled = True
    return logger
