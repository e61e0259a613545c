"""Accuracy and speed of the walking model, beside constant velocity.

python benchmarks/walking.py TRAIN TEST --plan PLAN [--test-plan PLAN] [--horizon S] [--step S]

Test tracks are cut at random points with 2.8 s before them and the horizon after. With TEST the
same as TRAIN, the later half of the tracks is the test, or else those of --test-scene.
"""

import argparse
import time

import numpy as np
import pandas as pd
import shapely

from procab import floorplan
from procab.floorplan.plans import nearest_cells, to_metres
from procab.floorplan.tracks import Runs, take_tracks

SEEN_S = 2.8
VELOCITY_S = 0.8
# Every forecast gives this share to the whole floor, so that one surprise does not decide.
FLOOR_SHARE = 0.001


def cut(tracks, times, count):
    """Return the beginnings of tracks, their true futures and those at constant velocity."""
    runs = Runs(tracks)
    has_past = tracks.times - tracks.times[runs.first] >= SEEN_S - 1e-6
    has_future = tracks.times[runs.last] - tracks.times >= times[-1] - 1e-6
    anchors = np.random.default_rng(0).permutation(np.flatnonzero(has_past & has_future))[:count]
    rows = [np.arange(runs.first[anchor], anchor + 1) for anchor in anchors]
    points = np.concatenate(rows)
    seen = floorplan.Tracks(
        list(map(str, anchors)),
        [tracks.scenes[track] for track in runs.track[anchors]],
        np.cumsum([0, *map(len, rows)]),
        tracks.times[points],
        tracks.points[points],
    )
    present = tracks.points[anchors, None]
    velocity = (present - runs.positions(anchors, np.array([-VELOCITY_S]))) / VELOCITY_S
    return seen, runs.positions(anchors, times), present + velocity * times


def report_errors(name, paths, truth):
    errors = np.abs(paths.reshape(len(truth), -1, truth.shape[1]) - truth[:, None])
    print(
        f"{name}: ADE {errors.mean(2).min(1).mean():.3f}, FDE {errors[..., -1].min(1).mean():.3f}"
    )


def log_density(probabilities, plan, truth):
    """The mean log density per square metre at the true positions."""
    rows, columns = nearest_cells(plan, truth)
    found = probabilities[np.arange(len(truth))[:, None], np.arange(truth.shape[1]), rows, columns]
    return np.log(
        (found * (1 - FLOOR_SHARE) + FLOOR_SHARE / plan.cells.size) / plan.resolution**2
    ).mean()


def gaussian_occupancy(plan, centres, truth):
    """Spread each point by a normal law whose variance is the best for these very tracks."""
    rows, columns = np.indices(plan.cells.shape)
    cells = to_metres(plan, columns + 0.5 + 1j * (rows + 0.5))
    variances = np.mean(np.abs(centres - truth) ** 2, axis=0)[:, None, None]
    odds = np.array([np.exp(-(np.abs(cells - c[:, None, None]) ** 2) / variances) for c in centres])
    return odds / np.maximum(odds.sum(axis=(2, 3), keepdims=True), 1e-300)


def split(arguments):
    train = floorplan.read_tracks(arguments.train)
    if arguments.test != arguments.train:
        return train, floorplan.read_tracks(arguments.test)
    is_test = np.arange(len(train)) >= len(train) / 2
    if arguments.test_scene:
        is_test = pd.Index(train.scenes) == arguments.test_scene
    return take_tracks(train, np.flatnonzero(~is_test)), take_tracks(train, np.flatnonzero(is_test))


def report_speed(name, function):
    start = time.process_time()
    for _ in range(10):
        function()
    print(f"{name} of ten people: {(time.process_time() - start) * 100:.0f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train")
    parser.add_argument("test")
    parser.add_argument("--plan", required=True)
    parser.add_argument("--test-plan")
    parser.add_argument("--test-scene")
    parser.add_argument("--horizon", type=float, default=4.8)
    parser.add_argument("--step", type=float, default=0.4)
    parser.add_argument("--cell", type=float, default=0.2)
    parser.add_argument("--cuts", type=int, default=1000)
    parser.add_argument("--occupancy-cuts", type=int, default=200)
    arguments = parser.parse_args()
    train, test = split(arguments)
    start = time.process_time()
    model = floorplan.fit(train, arguments.plan, cell=arguments.cell, jobs=1)
    print(f"Fitted {len(train)} tracks in {time.process_time() - start:.1f} CPU s")

    options = {"horizon": arguments.horizon, "step": arguments.step, "jobs": 1}
    times = arguments.step * np.arange(1, round(arguments.horizon / arguments.step) + 1)
    seen, truth, straight = cut(test, times, arguments.cuts)
    few = np.arange(min(len(seen), arguments.occupancy_cuts))
    report_errors(f"Constant velocity, {len(seen)} cuts", straight, truth)
    for path in filter(None, [arguments.plan, arguments.test_plan]):
        plan = floorplan.read_plan(path)
        forecasts = model.forecast(seen, plan, **options)
        print(f"With {path}")
        report_errors("One guess", shapely.get_coordinates(forecasts.geometry) @ [1, 1j], truth)
        report_errors("Best of 20", np.array(forecasts["samples"].tolist()) @ [1, 1j], truth)
        occupancy = model.occupancy(take_tracks(seen, few), plan, **options)
        grid = occupancy.plan
        baseline = gaussian_occupancy(grid, straight[few], truth[few])
        print(
            f"Log density: {log_density(occupancy.probabilities, grid, truth[few]):.3f}; "
            f"constant velocity {log_density(baseline, grid, truth[few]):.3f}"
        )
    ten = take_tracks(seen, few[:10])
    report_speed("Forecast", lambda: model.forecast(ten, plan, **options))
    report_speed("Occupancy", lambda: model.occupancy(ten, plan, **options))


if __name__ == "__main__":
    main()
