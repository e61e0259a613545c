"""The account of what was read and what became of it."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from procab._util.errors import ProcabWarning, warn


@dataclass
class Tally:
    """How many fixes or trips were read, and how many were dropped for each reason.

    Attributes:
        read: The number that were read.
        dropped: The number that were dropped, by reason.

    Examples:
        >>> ledger = procab.Ledger()
        >>> fixes = procab.segment("data/test.csv", ledger=ledger)
        >>> ledger.fixes.read == len(fixes)
        True
        >>> "parked" in ledger.fixes.dropped
        True
    """

    read: int = 0
    dropped: Counter[str] = field(default_factory=Counter)

    @property
    def used(self) -> int:
        """The number that were read and not dropped."""
        return self.read - self.dropped.total()

    @property
    def reasons(self) -> str:
        """The reasons and their counts in words, the commonest first."""
        return ", ".join(f"{count:,} {reason}" for reason, count in self.dropped.most_common())

    def drop(self, reason: str, count: int) -> None:
        """Count some as dropped.

        Args:
            reason: Why they were dropped.
            count: How many. Zero leaves no entry.

        Examples:
            >>> tally = procab.Tally(read=10)
            >>> tally.drop("too short", 3)
            >>> tally.used
            7
        """
        if count:
            self.dropped[str(reason)] += int(count)


def _ignore_progress(stage: str, done: int, total: int | None) -> None:
    pass


@dataclass
class Ledger:
    """The account of a call: what it read, dropped and assumed. It also reports progress.

    Pass one as `ledger=` to any function that reads input, and it is filled in as the work goes
    on. A ledger that is passed to several calls adds up their counts.

    Attributes:
        fixes: The count of GPS fixes.
        trips: The count of trips.
        notes: Sentences for the user, such as which column was taken for what.
        progress: Called with a stage's name, the steps done, and their total or None.
        has_only_paths: Whether the trips were all paths of links, whose fixes are made up.
        inputs: How much input came in each form: "fixes" of logs, trip "records", and "paths".

    Examples:
        >>> ledger = procab.Ledger()
        >>> trips = procab.match("data/test.csv", "data/map.osm.pbf", ledger=ledger)
        >>> ledger.trips.used == len(trips)
        True
        >>> ledger.notes[0].startswith("Columns taken")
        True
    """

    fixes: Tally = field(default_factory=Tally)
    trips: Tally = field(default_factory=Tally)
    notes: list[str] = field(default_factory=list)
    progress: Callable[[str, int, int | None], None] = field(default=_ignore_progress, repr=False)
    has_only_paths: bool = field(default=False, repr=False)
    inputs: Counter[str] = field(default_factory=Counter, repr=False)

    def add_counts(self, other: "Ledger") -> None:
        """Add the fixes and trips of another ledger to this one.

        Args:
            other: The ledger to add. Its notes are not copied.

        Examples:
            >>> total = procab.Ledger()
            >>> total.add_counts(procab.Ledger(trips=procab.Tally(read=5)))
            >>> total.trips.read
            5
        """
        for tally, more in ((self.fixes, other.fixes), (self.trips, other.trips)):
            tally.read += more.read
            tally.dropped.update(more.dropped)
        self.inputs.update(other.inputs)

    def note(self, sentence: str) -> None:
        """Record a note, unless the ledger has it already.

        Args:
            sentence: The note.

        Examples:
            >>> ledger = procab.Ledger()
            >>> ledger.note("The logs are from May.")
            >>> ledger.notes
            ['The logs are from May.']
        """
        if sentence not in self.notes:
            self.notes.append(sentence)

    def warn(self, sentence: str, category: type[ProcabWarning]) -> None:
        """Record a note and issue it as a Python warning, unless the ledger has it already.

        Args:
            sentence: The note.
            category: The class of the warning.

        Examples:
            >>> ledger = procab.Ledger()
            >>> ledger.warn("Speeds are taken as km/h.", procab.AssumptionWarning)
            >>> ledger.notes
            ['Speeds are taken as km/h.']
        """
        if sentence not in self.notes:
            self.note(sentence)
            warn(sentence, category)


@dataclass
class DeferredLedger(Ledger):
    """A ledger that holds its warnings back, for work that is done in another process."""

    _categories: dict[str, type[ProcabWarning]] = field(default_factory=dict)

    def warn(self, sentence: str, category: type[ProcabWarning]) -> None:
        self.note(sentence)
        self._categories[sentence] = category

    def pass_on(self, ledger: Ledger) -> None:
        """Give another ledger the counts, the notes and the warnings."""
        ledger.add_counts(self)
        for sentence in self.notes:
            if sentence in self._categories:
                ledger.warn(sentence, self._categories[sentence])
            else:
                ledger.note(sentence)


def short_list(items: Iterable[str]) -> str:
    """List the first three names, and say how many more there are."""
    names = list(items)
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")
