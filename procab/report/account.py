"""The account of the input: what became of every fix and trip, with the reasons in plain words."""

from typing import NamedTuple

from procab._util import Ledger, Tally

EMPTY_NOTE = "The model's file does not say what was dropped. Fit it again for that."
PARTIAL_NOTE = (
    "The model is from an earlier release, so these counts begin after cleaning. It does not know "
    "how many rows were dropped before that, as unreadable, repeated or parked. Fit it again for a "
    "full account."
)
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
MEANINGS = {
    "fixes": FIX_REASONS | {f"in trips {reason}": words for reason, words in TRIP_REASONS.items()},
    "trips": TRIP_REASONS,
}


class Account(NamedTuple):
    """The tallies of some input's "fixes" and "trips", and sentences on what they leave out."""

    tallies: dict[str, Tally]
    notes: list[str]


def describe_input(ledger: Ledger) -> Account:
    """Give the account in a ledger. That of an older model is partial, or empty."""
    tallies = {"fixes": ledger.fixes, "trips": ledger.trips}
    if not ledger.inputs:
        return Account(tallies, [PARTIAL_NOTE]) if ledger.fixes.read else Account({}, [EMPTY_NOTE])
    if set(+ledger.inputs) == {"paths"}:
        note = "The trips came as paths of links, which have no fixes."
        return Account({"trips": ledger.trips}, [note])
    notes = []
    if records := ledger.inputs["records"]:
        notes.append(
            f"Of the trips, {records:,} came as trip records, which were cleaned and matched "
            "before. The rows that were dropped then are not counted here."
        )
    if paths := ledger.inputs["paths"]:
        notes.append(
            f"Of the trips, {paths:,} came as paths of links. The count of fixes includes the "
            "points that stand in for those."
        )
    return Account(tallies, notes)
