"""Held-out trips cut short, and the destination that each method predicts for them."""

from collections.abc import Callable, Iterator

import numpy as np

from procab._util import Floats, Ints, parallel_map, run_starts, take_groups
from procab.analysis.evaluate.task import TaskInput
from procab.analysis.evaluate.variants import PROCAB, PROCAB_NO_CONTEXT, Variant
from procab.context import TripContext
from procab.learn import leaves_map
from procab.matching import Matcher, Matches, to_observed_paths
from procab.predict.forecast import (
    GoalInference,
    PointEstimate,
    PositionColumns,
    TripLocator,
    geometric_median,
)

ROWS_PER_BATCH = 256


def trips_with_destination(task: TaskInput) -> Ints:
    """Find the held-out trips whose destination is known and lies on the map."""
    matches = task.matches
    network = task.model.network
    _, last_piece = matches.routable_end_pieces(network)
    left_map = leaves_map(matches, network, last_piece)
    return np.flatnonzero(~left_map & ~matches.trips.cut_off)


class PartialTrips:
    """The first `fix_counts[i]` fixes of trip `trip_ids[i]`, for each row `i`. Trips are in order.

    Each partial trip is matched on its own, because a cut of the whole trip's match would reveal
    its future. One that is not yet on the map has no position. Methods that need a position then
    predict the geometric median of all training destinations. Points are in the map's plane.

    Attributes:
        trip_ids: For each row, the index of the held-out trip that it was cut from.
        last_fix: For each row, the index of its last fix among all held-out fixes.
        true_destinations: For each row, the point of the whole trip's last fix.
    """

    def __init__(self, task: TaskInput, trip_ids: Ints, fix_counts: Ints) -> None:
        model = task.model
        trips = task.matches.trips
        self._task = task
        self._predictor = task.predictors.destinations
        self.trip_ids = trip_ids
        self.last_fix = trips.indptr[trip_ids] + fix_counts - 1
        xy = model.network.shapes.project(trips.column("lat"), trips.column("lon"))
        self.true_destinations = xy[trips.indptr[trip_ids + 1] - 1]
        self._last_fix_points = xy[self.last_fix]

        prefixes = trips.take(trip_ids).prefixes(fix_counts)
        matcher = Matcher(model.network, model.gps_calibration)
        # Without any rows, `stream` yields no batch.
        batches = list(matcher.stream(prefixes, task.jobs)) or [matcher.match(prefixes)]
        matches = Matches.join(batches)
        self._paths = to_observed_paths(matches, model.network)
        locator = TripLocator(matches, model, TripContext.from_trips(prefixes))
        self._positions, _ = locator.positions()

        goals = self._predictor.goals
        trips_ended = np.bincount(goals.of_end, minlength=len(goals)) + 1e-9
        self._fallback = geometric_median(goals.points[goals.on_map], trips_ended[goals.on_map])

    def __len__(self) -> int:
        return len(self.trip_ids)

    def blocks(self, variant: Variant) -> Iterator[tuple[Ints, GoalInference]]:
        """Yield blocks of the rows that have positions, with the model's inference for them."""
        located = np.array(list(self._positions), np.int64)
        for trips, walks in variant(np.unique(self.trip_ids)):
            for rows in self._predictor.blocks(located[np.isin(self.trip_ids[located], trips)]):
                positions = [self._positions[row] for row in rows.tolist()]
                yield rows, GoalInference(self._task.predictors, positions, walks)

    def predict_with_model(
        self, use_block: Callable[[Ints, GoalInference], None] | None = None
    ) -> dict[str, Floats]:
        """Predict each row's destination with each variant and kind of estimate, by method name.

        `use_block` is given each block of the main variant, on any thread.
        """
        task = self._task
        pooled = task.model.walks
        by_kind = {kind: self._fallback_points() for kind in PointEstimate}
        without_context = self._fallback_points()

        def predict(block: tuple[Ints, GoalInference]) -> None:
            rows, inference = block
            for kind, points in by_kind.items():
                points[rows] = self._predictor.estimates(inference.goal_probabilities, kind)
            if inference.walks is pooled:
                without_context[rows] = by_kind[PointEstimate.MEDIAN][rows]
            else:
                posteriors = self._predictor.predict(inference.positions, pooled)
                without_context[rows] = self._predictor.estimates(posteriors)
            if use_block:
                use_block(rows, inference)

        for _ in parallel_map(predict, self.blocks(task.variants[PROCAB]), task.jobs):
            pass
        return {
            PROCAB: by_kind.pop(PointEstimate.MEDIAN),
            PROCAB_NO_CONTEXT: without_context,
            **{f"procab_{kind}": points for kind, points in by_kind.items()},
        }

    def predict_with_baselines(self) -> dict[str, Floats]:
        """Predict each row's destination with every baseline, by method name."""
        baselines = self._task.baselines
        predictions = {"last_fix": self._last_fix_points, **self._predict_from_prior()}
        if baselines.nearest_trips:
            predictions["nearest_trips"] = points = self._fallback_points()
            if self._positions:
                positions = PositionColumns.of(list(self._positions.values()))
                points[list(self._positions)] = baselines.nearest_trips.estimates(positions)
        for name, markov in baselines.destination_models():
            predictions[name] = markov.destinations(self._paths, len(self))
        return predictions

    def _predict_from_prior(self) -> dict[str, Floats]:
        """Predict with the model's prior alone, and with Predestination, which also uses it."""
        goals = self._predictor.goals
        predictions = {"prior_alone": self._fallback_points()}
        predestinations = self._task.baselines.predestinations
        entered = {}
        for name, predestination in predestinations.items():
            entered[name] = predestination.cells_entered(self._paths, len(self))
            predictions[f"{name}_map"] = self._fallback_points()
            predictions[f"{name}_mean"] = self._fallback_points()

        located = np.array(list(self._positions), np.int64)
        for start in range(0, len(located), ROWS_PER_BATCH):
            rows = located[start : start + ROWS_PER_BATCH]
            # The prior depends on the origin alone, which consecutive rows mostly share.
            origins = np.array([self._positions[row].origin for row in rows.tolist()])
            is_new = run_starts(*origins.T)
            prior_rows = np.cumsum(is_new) - 1
            priors = self._predictor.prior.given_origins(origins[is_new])
            predictions["prior_alone"][rows] = self._predictor.estimates(priors)[prior_rows]
            for name, predestination in predestinations.items():
                cells, indptr = entered[name]
                entries, indptr = take_groups(indptr, rows)
                by_cell = predestination.cell_priors(
                    goals.state[goals.on_map], priors[:, goals.on_map]
                )
                modes, means = predestination.estimates(cells[entries], indptr, by_cell, prior_rows)
                predictions[f"{name}_map"][rows] = modes
                predictions[f"{name}_mean"][rows] = means
        return predictions

    def _fallback_points(self) -> Floats:
        return np.tile(self._fallback, (len(self), 1))
