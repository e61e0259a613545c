"""The cost of `fit` for a year of a large fleet, and of an `update` by one more week.

python benchmarks/large_fit.py DATA FOLDER [--days N] [--cluster ADDRESS]

DATA holds porto/. The trips are simulated, with the size of the full Porto data set: the drivers
follow the model of the real training trips, on its repaired map. FOLDER keeps the daily logs for
the next run. They take 5 GB, and the fit needs 15 GB more in the temporary folder.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from measuring import procab_command

import procab
from procab._util import concat_ranges, group_ids, indptr_from_sizes, parallel_map
from procab.simulate.gps import GpsLogger

TRIPS_PER_DAY = 4690
VEHICLES = 442
LOGGER = GpsLogger(interval_s=15, noise_m=5)
FIRST_DAY_S = 1_372_636_800
DAY_S = 86_400
# The trips end where the real ones did, or with this probability anywhere along them.
ELSEWHERE_SHARE = 0.5
# This gives a trip as many fixes as a real one has, which is 49.
MEAN_SLOWDOWN = 1.16


def draw_routes(fitted, rng):
    """Draw a day's routes. Return their segments, and their indptr."""
    ends = fitted.trip_ends
    turns = fitted.network.turns
    driven = turns.target[fitted.training.paths.arcs]

    def draw_ends(real):
        is_elsewhere = rng.random(2 * TRIPS_PER_DAY) < ELSEWHERE_SHARE
        return np.where(is_elsewhere, *(rng.choice(s, 2 * TRIPS_PER_DAY) for s in (driven, real)))

    origins, destinations = draw_ends(ends.first_state), draw_ends(ends.last_state)
    is_connected = np.isfinite(fitted.walks.log_pairs(origins, destinations))
    rows = np.flatnonzero(is_connected & (origins != destinations))[:TRIPS_PER_DAY]
    arcs, indptr = fitted.walks.draw(origins[rows], destinations[rows], int(rng.integers(2**30)))
    states, indptr = turns.states_along(origins[rows], arcs, indptr)
    return fitted.network.state_segment[states], indptr


def simulate_day(fitted, folder, day):
    """Write one day's log, unless the folder has it."""
    path = folder / f"{day:03}.csv"
    if path.exists():
        return
    rng = np.random.default_rng(day)
    shapes = fitted.network.shapes
    segment, indptr = draw_routes(fitted, rng)
    seconds = fitted.travel_times[-1, segment] * MEAN_SLOWDOWN * rng.uniform(0.6, 1.4, len(segment))
    entered = np.append(0, np.cumsum(seconds))
    sizes = (np.diff(entered[indptr]) // LOGGER.interval_s).astype(int) + 1
    trip = group_ids(indptr_from_sizes(sizes))
    elapsed = LOGGER.interval_s * concat_ranges(0 * sizes, sizes)
    at = entered[indptr[trip]] + elapsed
    piece = np.minimum(np.searchsorted(entered, at, "right"), indptr[trip + 1]) - 1
    offset = (at - entered[piece]) / seconds[piece] * shapes.length[segment[piece]]
    xy = shapes.point_at(segment[piece], offset) + LOGGER.draw_errors(len(at), rng)
    lon, lat = shapes.unproject(xy).round(6).T
    start = FIRST_DAY_S + day * DAY_S + np.sort(rng.integers(DAY_S, size=len(sizes)))
    columns = {
        "vehicle": 20_000_000 + rng.integers(VEHICLES, size=len(sizes))[trip],
        "trip": day * TRIPS_PER_DAY + trip,
        "time": pa.array(start[trip] + elapsed, pa.timestamp("s", "UTC")),
        "lat": lat,
        "lon": lon,
    }
    pyarrow.csv.write_csv(pa.table(columns), path)


def describe(name, cost, path):
    training = procab.load(path).fitted.training
    megabytes = Path(f"{path}.private").stat().st_size / 1e6
    print(
        f"{name}: {cost}. The model has {training.all_trips:,} trips and {training.fixes:,} fixes, "
        f"with a sample of {training.whole_trips:,} trips; its private file has {megabytes:.0f} MB",
        flush=True,
    )


def main(data, folder, days, cluster):
    roads = data / "porto" / "map.osm.pbf"
    truth = procab.fit(data / "porto" / "train.csv.gz", roads).fitted
    folder.mkdir(parents=True, exist_ok=True)
    list(parallel_map(partial(simulate_day, truth, folder), range(days + 7)))
    logs = [folder / f"{day:03}.csv" for day in range(days + 7)]
    model = folder / "fleet.procab"
    options = ["-q", *(["--cluster", cluster] if cluster else [])]
    cost = procab_command("fit", *logs[:days], "--map", roads, "-o", model, *options)
    describe(f"fit, {days} simulated days", cost, model)
    describe("update by a week", procab_command("update", model, *logs[days:], *options), model)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--cluster")
    main(**vars(parser.parse_args()))
