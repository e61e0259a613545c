"""How a message names an option: as a keyword in Python, and as a flag on the command line."""

import math
import shlex
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral, Real

from procab._util.errors import ArgumentError

# In Python these are arguments of `procab.Reading`.
READING_OPTIONS = ("columns", "timezone", "time_format", "crs", "swap_axes", "min_stop")
# The flags that are not simply the keyword with hyphens.
IRREGULAR_FLAGS = {
    "coefficients": "--coefficient",
    "values": "--set",
    "fixed": "--fix",
    "ratios": "--ratio",
    "rules": "--rule",
}

# A global and not a context variable, because worker threads compose messages too.
_on_command_line = False


def option(keyword: str, value: object = ...) -> str:
    """Spell an option, with an example value if one is given, as the user would type it.

    `option("columns", {"time": "ts"})` is `Reading(columns={'time': 'ts'})` in Python, and
    `--columns time=ts` on the command line. Call it when the message is composed, not on import.
    """
    if _on_command_line:
        return _as_flag(keyword, value)
    argument = f"{keyword}={'...' if value is ... else repr(value)}"
    return f"`Reading({argument})`" if keyword in READING_OPTIONS else f"`{argument}`"


def check_range(keyword: str, value: float, lowest: float, highest: float = math.inf) -> None:
    """Raise ArgumentError unless the option's value is a number within these limits."""
    if not (isinstance(value, Real) and lowest <= value <= highest):
        limits = (
            f"at least {lowest:,}" if highest == math.inf else f"from {lowest:,} to {highest:,}"
        )
        raise ArgumentError(f"{option(keyword, value)} is not allowed. It must be {limits}.")


def check_integer(keyword: str, value: int, lowest: int, highest: float = math.inf) -> None:
    """Raise ArgumentError unless the option's value is an integer within these limits."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise ArgumentError(f"{option(keyword, value)} is not allowed. It must be an integer.")
    check_range(keyword, value, lowest, highest)


def check_choice(keyword: str, value: object, choices: Collection[str]) -> None:
    """Raise ArgumentError unless the option's value is one of these words."""
    if not (isinstance(value, str) and value in choices):
        raise ArgumentError(f"{option(keyword)} is one of {', '.join(choices)}.")


@contextmanager
def options_as_flags() -> Iterator[None]:
    """Make `option` spell command-line flags while a command runs."""
    before = spells_flags()
    spell_flags(True)
    try:
        yield
    finally:
        spell_flags(before)


def spells_flags() -> bool:
    return _on_command_line


def spell_flags(as_flags: bool) -> None:
    global _on_command_line
    _on_command_line = as_flags


def _as_flag(keyword: str, value: object) -> str:
    flag = IRREGULAR_FLAGS.get(keyword, "--" + keyword.replace("_", "-"))
    if value is ... or value is True:
        return flag
    if value is False:
        return flag.replace("--", "--no-")
    if isinstance(value, Mapping):
        value = ",".join(f"{key}={item}" for key, item in value.items())
    elif isinstance(value, list):
        value = ",".join(value)
    return f"{flag} {shlex.quote(str(value))}"
