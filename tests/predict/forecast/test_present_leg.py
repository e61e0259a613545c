import numpy as np
import pandas as pd
import pytest
import shapely
from sketch import along, grid, log, metres, write_map

import procab
from procab.predict.forecast import present_leg

WEST, EAST = (100, 0), (3100, 0)
THERE = along(WEST, EAST)
BACK = along(EAST, WEST)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Trips that begin in the west end in the east, and the other way round."""
    logs = [
        log(xy, trip=f"{name}{n}") for n in range(8) for name, xy in (("a", THERE), ("b", BACK))
    ]
    return procab.fit(pd.concat(logs), write_map(tmp_path_factory.mktemp("town"), grid(17, 3)))


def forecast(model, fixes, mode):
    """Give the x of the likeliest place, its probability, and the seconds until the arrival."""
    if mode == "live":
        answer = model.tracker().update_many(fixes.to_dict("records"))[-1]["properties"]
    else:
        answer = model.predict_destination(fixes).iloc[0]
    place = answer["places"][0]
    ((x, _),) = metres(shapely.Point(place["lon"], place["lat"]))
    return x, place["probability"], answer["eta_s"]


@pytest.mark.parametrize("mode", ["batch", "live"])
def test_a_trip_that_has_looped_is_forecast_from_its_present_leg(model, mode):
    # Seen from the shift's start, a vehicle in the middle is on its way east.
    shift = log(THERE, BACK[1:], THERE[1:], BACK[1:16], vehicle="cab")
    leg = shift.tail(16)
    x, probability, eta_s = forecast(model, shift, mode)
    assert x == pytest.approx(WEST[0], abs=100)
    assert eta_s == pytest.approx(150, rel=0.2)
    assert probability == pytest.approx(forecast(model, leg, mode)[1], abs=0.05)


@pytest.mark.parametrize("mode", ["batch", "live"])
def test_a_small_loop_or_a_long_wait_leaves_the_start_as_it_is(model, mode, monkeypatch):
    lap = along((1100, 0), (1200, 0), (1200, 200), (1000, 200), (1000, 0), (1100, 0))
    wait = np.tile((1100, 0), (100, 1))
    fixes = log(THERE[:10], lap, wait, THERE[11:16], every=10, noise=12, trip="one")
    answer = forecast(model, fixes, mode)
    monkeypatch.setattr(present_leg, "LOOP_CIRCUITY", 1e9)
    assert answer == forecast(model, fixes, mode)
