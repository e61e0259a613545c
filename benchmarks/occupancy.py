"""What a cab log loses without its column `occupied`, when its shifts must be cut into legs.

    python benchmarks/occupancy.py CABS.parquet MAP --holdout DATE [--cabs N]

One model is fitted with the column and one without, on the days before DATE. Both are tested on
the later fares that are matched from end to end. Forecasts are made at some of those fares' fixes,
from the fare so far and from all that the cab has driven since its last stop.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
import shapely

import procab
from procab import Ledger
from procab._util import distances, group_ids, to_earth_centred
from procab.learn import select_trips
from procab.matching import Matcher, Matches
from procab.network import read_network
from procab.traces import read_trips

MOMENTS = 1500
OVERLAP_TOLERANCE_DEGREES = 2e-5


def whole_fares(log, network):
    matches = Matches.join(list(Matcher(network).stream(read_trips(log, None, Ledger()))))
    matches = select_trips(matches, network, Ledger())
    return matches.take(np.flatnonzero(matches.is_complete() & ~matches.trips.cut_off))


def fix_keys(trips):
    vehicle = trips.table["vehicle"].to_numpy()[group_ids(trips.indptr)]
    return pd.MultiIndex.from_arrays([vehicle, trips.column("time")])


def trips_so_far(trips, fixes):
    """Make a log with a trip for each of these fixes, which ends there."""
    trip = group_ids(trips.indptr)[fixes]
    prefixes = trips.take(trip).prefixes(fixes - trips.indptr[trip] + 1)
    log = prefixes.to_fix_table()[["vehicle", "time", "lat", "lon"]]
    return log.assign(trip=group_ids(prefixes.indptr))


def report_routes(model, fares, network):
    trips = fares.trips
    queries = pd.DataFrame(
        {
            "from_lat": trips.first("lat"),
            "from_lon": trips.first("lon"),
            "to_lat": trips.last("lat"),
            "to_lon": trips.last("lon"),
            "time": pd.to_datetime(trips.first("time"), unit="s", utc=True),
        }
    )
    routes = model.predict_routes(queries)
    predicted = routes.geometry.to_numpy()
    driven = fares.geometry(network)
    shared = shapely.intersection(predicted, shapely.buffer(driven, OVERLAP_TOLERANCE_DEGREES))
    precision, recall = (
        np.nan_to_num(shapely.length(shared) / shapely.length(lines)).clip(0, 1).mean()
        for lines in (predicted, driven)
    )
    error_s = routes["duration_s"] - (trips.last("time") - trips.first("time"))
    print(
        f"  routes: precision {precision:.1%}, recall {recall:.1%}; "
        f"duration: bias {error_s.mean():+.0f} s, error {error_s.abs().mean():.0f} s"
    )


def report_forecasts(name, model, log, truth):
    answers = model.predict_destination(log)
    answers = answers.set_index(answers["id"].astype(int))
    both = truth.join(answers[answers["eta_s"].notna()], how="inner")
    points = both["geometry"].to_numpy()
    error_m = distances(
        to_earth_centred(both["lat"].to_numpy(), both["lon"].to_numpy()),
        to_earth_centred(shapely.get_y(points), shapely.get_x(points)),
    )
    error_s = both["eta_s"] - both["remaining_s"]
    is_covered = both["remaining_s"].between(both["eta_low_s"], both["eta_high_s"])
    print(
        f"  from {name}: arrival: bias {error_s.mean():+.0f} s, error "
        f"{error_s.abs().mean():.0f} s, {is_covered.mean():.0%} in the interval; "
        f"destination: {error_m.mean():,.0f} m"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log")
    parser.add_argument("map")
    parser.add_argument("--holdout", required=True, help="Test from this UTC date on.")
    parser.add_argument("--cabs", type=int, help="Use only the first so many cabs.")
    options = parser.parse_args()
    warnings.simplefilter("ignore", procab.DroppedDataWarning)
    log = pd.read_parquet(options.log)
    log = log[log["vehicle"].isin(sorted(log["vehicle"].unique())[: options.cabs])]
    is_test = log["time"] >= pd.Timestamp(options.holdout, tz="UTC")
    network = read_network(options.map)
    fares = whole_fares(log[is_test], network)
    shifts = read_trips(log[is_test].drop(columns="occupied"), None, Ledger())

    trips = fares.trips
    fix_in_shifts = fix_keys(shifts).get_indexer(fix_keys(trips))
    fixes = np.flatnonzero(fix_in_shifts >= 0)
    fixes = np.setdiff1d(fixes, [trips.indptr[:-1], trips.indptr[1:] - 1])
    fixes = fixes[:: len(fixes) // MOMENTS + 1]
    fare = group_ids(trips.indptr)[fixes]
    truth = pd.DataFrame({name: trips.last(name)[fare] for name in ("lat", "lon")})
    truth["remaining_s"] = trips.last("time")[fare] - trips.column("time")[fixes]
    print(f"{len(fares):,} fares, {len(fixes):,} forecasts")

    training = log[~is_test]
    for name, logs in {"With": training, "Without": training.drop(columns="occupied")}.items():
        model = procab.fit(logs, options.map)
        print(f"{name} `occupied`:")
        report_routes(model, fares, network)
        report_forecasts("the fare", model, trips_so_far(trips, fixes), truth)
        report_forecasts("the shift", model, trips_so_far(shifts, fix_in_shifts[fixes]), truth)


if __name__ == "__main__":
    main()
