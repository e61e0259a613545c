"""How well a few trips of one simulated commuter predict the next ones, from their first two fixes.

python benchmarks/commuter_habits.py [TRAINING_TRIPS ...]
"""

import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from pyproj import Geod

import procab

COMMUTERS = 8
TRIPS = 320


def probability_of(places, lon, lat):
    """Add up the probabilities of the places that hold a point."""
    table = pd.DataFrame(places)
    point = np.full(len(table), lon), np.full(len(table), lat)
    distance_m = Geod(ellps="WGS84").inv(table["lon"], table["lat"], *point)[2]
    return table["probability"][distance_m <= table["radius_m"]].sum()


def answers(folder, training_trips):
    """Tabulate for each test trip what was said of its likeliest place, and of the workplace."""
    log = procab.segment(folder / "train.csv").query("trip != ''")
    log = log[pd.factorize(log["trip"])[0] < training_trips]
    model = procab.fit(log[["vehicle", "trip", "time", "lat", "lon"]], folder / "map.osm.pbf")
    ends = log.groupby("trip").last()
    starts = log.groupby("trip")["time"].first().dt.tz_convert(model.fitted.timezone)
    work = ends.loc[starts.dt.hour.between(6, 9), ["lon", "lat"]].median()

    test = procab.segment(folder / "test.csv").query("trip != ''").groupby("trip", sort=False)
    places = model.predict_destination(test.head(2))["places"]
    start = test["time"].first().dt.tz_convert(model.fitted.timezone)
    rows = zip(places, test["lon"].last(), test["lat"].last(), start, strict=True)
    return pd.DataFrame(
        {
            "said": found[0]["probability"],
            "hit": probability_of(found[:1], lon, lat) > 0,
            "work": probability_of(found, *work),
            "is_weekend_morning": time.day_of_week >= 5 and time.hour < 13,
        }
        for found, lon, lat, time in rows
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", procab.ProcabWarning)
    with tempfile.TemporaryDirectory() as name:
        folders = [Path(name, str(seed)) for seed in range(1, COMMUTERS + 1)]
        for seed, folder in enumerate(folders, 1):
            procab.simulate_town(folder, vehicles=1, trips=TRIPS, commuters=True, seed=seed)
        for count in map(int, sys.argv[1:] or (12, 48, 300)):
            table = pd.concat(answers(folder, count) for folder in folders)
            print(
                f"{count} trips: the likeliest place is given {table['said'].mean():.0%} and is "
                f"right in {table['hit'].mean():.0%}; on weekend mornings, work is given "
                f"{table.query('is_weekend_morning')['work'].mean():.0%}"
            )
