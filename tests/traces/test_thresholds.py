"""Walks and rides are cut by their own thresholds. Most cases also show that a car's would fail."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sketch import log

import procab
from procab import Ledger
from procab.matching import TraceInputs
from procab.network import PROFILES
from procab.traces import (
    CAR_THRESHOLDS,
    BadFixError,
    FixReader,
    OnlineSegmenter,
    Reading,
    VehicleStatus,
    read_trips,
)

BUS_RIDE = [(60, 13), (20, 0)] * 6


def travel(*legs, every=5, noise=5, seed=0, spike=0):
    """A log of legs of (seconds, speed) due east, with a GPS error that persists for 30 s."""
    durations, speeds = np.array([(0, 0), *legs]).T
    seconds = np.arange(0, durations.sum() + 1, every)
    east = np.interp(seconds, durations.cumsum(), (durations * speeds).cumsum())
    memory = np.exp(-every / 30)
    shocks = np.random.default_rng(seed).normal(0, noise, (len(seconds), 2))
    xy = lfilter([np.sqrt(1 - memory**2)], [1, -memory], shocks, axis=0)
    xy[:, 0] += east
    xy[len(xy) // 2, 1] += spike
    return log(xy, seconds=seconds)


def with_silence(frame, start, stop):
    seconds = (frame["time"] - frame["time"][0]).dt.total_seconds()
    return frame[~seconds.between(start, stop, inclusive="neither")]


def segment(frame, profile):
    (part,) = TraceInputs(frame, None, Ledger()).segment(profile)
    return part


def endings(frame, profile):
    return segment(frame, profile).trips.table["ended"].tolist()


def jumps(frame, profile):
    return np.flatnonzero(segment(frame, profile).to_fix_table()["dropped"] == "impossible jump")


def live_statuses(frame, profile):
    """The status at each fix after the first; None where the fix is refused."""
    reader = FixReader(Reading(), "UTC", Ledger())
    first, *later = (fix for [fix] in reader.read(frame.to_dict("records")))
    segmenter = OnlineSegmenter(first, 240, PROFILES[profile].thresholds)
    statuses = []
    for fix in later:
        try:
            segmenter.add(fix)
            statuses.append(segmenter.status)
        except BadFixError:
            statuses.append(None)
    return statuses


def test_cars_and_taxis_share_the_default_thresholds():
    assert PROFILES["car"].thresholds is PROFILES["taxi"].thresholds is CAR_THRESHOLDS
    with pytest.raises(procab.ArgumentError, match="no profile 'horse'"):
        segment(travel((60, 1)), "horse")


@pytest.mark.parametrize("every", [1, 10])
def test_a_slow_stroll_is_no_stop(every):
    stroll = travel((1500, 0.4), every=every)
    assert read_trips(stroll, None, Ledger(), PROFILES["foot"].thresholds).sizes == len(stroll)
    assert (segment(stroll, "car").to_fix_table()["dropped"] == "parked").mean() > 0.5


@pytest.mark.parametrize(("profile", "speed", "metres"), [("foot", 1.3, 200), ("bicycle", 4, 145)])
def test_a_short_way_between_two_stops_is_a_trip(profile, speed, metres):
    legs = (600, 0), (metres / speed, speed), (600, 0)
    logs = [travel(*legs, seed=seed) for seed in range(12)]
    assert all(endings(frame, profile) == ["stop"] for frame in logs)
    assert any(endings(frame, "car") == [] for frame in logs)


@pytest.mark.parametrize("profile", ["foot", "bicycle"])
@pytest.mark.parametrize("seed", range(3))
def test_a_rest_ends_a_trip_and_a_wait_or_drift_does_not(profile, seed):
    legs = (400, 1.4), (120, 0), (400, 1.4), (7200, 0), (400, 1.4)
    assert endings(travel(*legs, noise=10, seed=seed), profile) == ["stop", "end of log"]


@pytest.mark.parametrize(("profile", "speed", "spike"), [("foot", 1.4, 100), ("bicycle", 4.5, 200)])
def test_a_spike_is_dropped(profile, speed, spike):
    frame = travel((600, speed), spike=spike)
    assert jumps(frame, profile).tolist() == [len(frame) // 2]
    assert not len(jumps(frame, "car"))


def test_a_silence_in_mid_walk_is_no_arrival():
    long_silence = with_silence(travel((2000, 1.2)), 600, 1300)
    assert endings(long_silence, "foot") == ["silence", "end of log"]
    assert endings(long_silence, "car") == ["stop", "stop"]
    short_silence = with_silence(travel((1500, 0.6), noise=2), 600, 900)
    assert endings(short_silence, "foot") == ["end of log"]


def test_a_walker_who_stands_or_switches_off_has_arrived():
    assert endings(travel((600, 1.4), (90, 0)), "foot") == ["stop"]
    indoors = with_silence(travel((600, 1.4), (3600, 0), (600, 1.4)), 600, 4240)
    assert endings(indoors, "foot") == ["stop", "end of log"]


@pytest.mark.parametrize("every", [1, 10, 60])
@pytest.mark.parametrize("ride", [BUS_RIDE, [(1200, 40)]], ids=["bus", "train"])
def test_a_ride_does_not_cost_a_walker_any_fix(ride, every):
    frame = travel((300, 1.4), *ride, (300, 1.4), every=every)
    assert (segment(frame, "foot").to_fix_table()["dropped"] == "").all()


def test_interleaved_walkers_are_refused():
    walk = travel((300, 1.4))
    other = walk.assign(lat=walk["lat"] + 0.05, time=walk["time"] + pd.Timedelta(seconds=2))
    with pytest.raises(procab.InputError, match="several vehicles"):
        segment(pd.concat([walk, other]), "foot")


def test_live_a_short_walk_begins_a_trip():
    frame = travel((300, 0), (100, 1.3), (400, 0), noise=2)
    assert live_statuses(frame, "foot").count(VehicleStatus.BEGINS) == 1
    assert VehicleStatus.BEGINS not in live_statuses(frame, "car")


def test_live_a_very_slow_stroll_goes_on():
    frame = travel((1500, 0.19), noise=1)
    assert set(live_statuses(frame, "foot")) == {VehicleStatus.UNDER_WAY}
    assert VehicleStatus.ENDS in live_statuses(frame, "car")


def test_live_a_spike_is_refused_and_a_bus_ride_is_not():
    frame = travel((600, 1.4), spike=250)
    assert live_statuses(frame, "foot").count(None) == 1
    assert None not in live_statuses(frame, "car")
    assert None not in live_statuses(travel((300, 1.4), *BUS_RIDE, (300, 1.4), every=10), "foot")
