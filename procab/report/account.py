"""The account of the input: what became of every fix and trip, with the reasons in plain words."""

from collections.abc import Mapping
from typing import NamedTuple

from procab._util import Ledger
from procab.model import TrainingSummary

# These go by the ledger's words for them.
FIX_REASONS = {
    "no position": "The position is missing, unreadable or out of range.",
    "no fix": "The receiver reported that it had no fix.",
    "no time": "The time is missing or unreadable.",
    "repeated": "Another row has the same time and position.",
    "same time as another fix": "Of several positions with one time, only one is kept.",
    "impossible jump": "It is too far from the fixes before and after it for any vehicle.",
    "outside any trip": "The log labels its trips, and gives this row no label.",
    "vacant": "The taxi had no passenger.",
    "parked": "The vehicle stood still between trips, or moved too little to make one.",
    "off the map": "It lies beyond the map. A larger map would keep it.",
    "no road nearby": "No road of the map is near, as in a car park or where a road is missing.",
    "outlier": "It does not fit the route that the trip's other fixes show.",
    "between legs": "It is in a part of a looping trip that heads nowhere, such as cruising.",
}
TRIP_REASONS = {
    "repeated": "Another input holds the same trip.",
    "not a path on the links": "A link is unknown, or does not connect to the next.",
    "given before": "The model had already been given the trip, in an earlier fit or update.",
    "held out": "The trip was set aside to test the model on.",
    "used in training": "The model learned from the trip, so it is no fair test.",
    "off the map": "None of the trip is on a road of the map.",
    "too short": "The trip has too few roads to show a choice of route.",
    "too noisy": "Many of the trip's fixes are far from the best route through them.",
    "not along the roads": "No route on the map explains the trip's fixes well.",
    "too cyclic": "The trip loops, or goes far round, so it is no route to one destination.",
    "without a permitted turn": "The trip makes no turn that the map allows.",
}


class Dropped(NamedTuple):
    """The fixes or trips that were dropped for one reason, and what that reason means."""

    reason: str
    meaning: str
    number: int


class Counts(NamedTuple):
    """What became of some `things`, which are "fixes" or "trips". The commonest reason is first."""

    things: str
    used: int
    dropped: list[Dropped]

    @property
    def read(self) -> int:
        return self.used + sum(each.number for each in self.dropped)


class Account(NamedTuple):
    """The counts of some input, and sentences on what they leave out."""

    counts: list[Counts]
    notes: list[str]


def training_account(training: TrainingSummary) -> Account:
    """Give the account that the model stores. Older formats have a part of it, or none."""
    fixes = _count_fixes(training.fixes, training.dropped_fixes)
    trips = _count_trips(training.all_trips, training.dropped_trips)
    if training.inputs:
        return _account(fixes, trips, training.inputs)
    if not training.fixes:
        return Account(
            [], ["The model's file does not say what was dropped. Fit it again for that."]
        )
    note = (
        "The model is from an earlier release, so these counts begin after cleaning. It does not "
        "know how many rows were dropped before that, as unreadable, repeated or parked. Fit it "
        "again for a full account."
    )
    return Account([fixes, trips], [note])


def held_out_account(ledger: Ledger) -> Account:
    """Give the account of the logs that the report's accuracy is measured on."""
    fixes = _count_fixes(ledger.fixes.used, ledger.fixes.dropped)
    trips = _count_trips(ledger.trips.used, ledger.trips.dropped)
    return _account(fixes, trips, ledger.inputs)


def _account(fixes: Counts, trips: Counts, inputs: Mapping[str, int]) -> Account:
    if set(inputs) == {"paths"}:
        return Account([trips], ["The trips came as paths of links, which have no fixes."])
    notes = []
    if records := inputs.get("records"):
        notes.append(
            f"Of the trips, {records:,} came as trip records, which were cleaned and matched "
            "before. The rows that were dropped then are not counted here."
        )
    if paths := inputs.get("paths"):
        notes.append(
            f"Of the trips, {paths:,} came as paths of links. The count of fixes includes the "
            "points that stand in for those."
        )
    return Account([fixes, trips], notes)


def _count_fixes(used: int, dropped: Mapping[str, int]) -> Counts:
    in_trips = {f"in trips {reason}": meaning for reason, meaning in TRIP_REASONS.items()}
    return _counts("fixes", used, dropped, in_trips | FIX_REASONS)


def _count_trips(used: int, dropped: Mapping[str, int]) -> Counts:
    return _counts("trips", used, dropped, TRIP_REASONS)


def _counts(
    things: str, used: int, dropped: Mapping[str, int], meanings: Mapping[str, str]
) -> Counts:
    rows = [Dropped(reason, meanings.get(reason, ""), number) for reason, number in dropped.items()]
    return Counts(things, used, sorted(rows, key=lambda row: (-row.number, row.reason)))
