"""The methods of `Model` for trips under way: destinations, turns and the road ahead."""

from collections.abc import Iterator
from functools import partial
from typing import Literal

import procab
from procab._util import Ledger, check_choice
from procab.api.accounting import concat_batches
from procab.api.arguments import TableLike, Traces
from procab.api.model_base import ModelBase
from procab.api.points import Point
from procab.api.queries import locate_destination
from procab.io import gpd
from procab.traces import Reading


class ForecastMethods(ModelBase):
    """Forecasts partial trips and live fixes."""

    def predict_destination(
        self,
        traces: Traces,
        *,
        estimate: Literal["median", "map", "mean"] = "median",
        legal: bool = False,
        reading: Reading | None = None,
        jobs: int | None = None,
        ledger: Ledger | None = None,
    ) -> "gpd.GeoDataFrame":
        """Predict where and when each trip under way will end.

        Args:
            traces: The trips so far: files, DataFrames or trajectories, as for `procab.fit`.
            estimate: Which point stands for the posterior: "median" has the least expected distance
                to the true end, "map" is the likeliest spot, and "mean" is the centre of mass.
            legal: Keep to the map as drawn, and use none of the model's `repairs`.
            reading: How to read input that does not explain itself: columns, time zone, coordinate
                system.
            jobs: The number of threads. None or -1 uses all cores. The result is the same for any
                number.
            ledger: Receives the counts of what was used and dropped, the notes and the progress.

        Returns:
            A point for each trip, with `id`, `vehicle`, `places` (the likeliest first), `off_map`
            (the probability of ending beyond the map), `eta_s` with its 80% interval `eta_low_s`
            to `eta_high_s`, and `error`. With incidents there is also `hazards`.

        Raises:
            InputError: The traces cannot be read, or hold no trip.
            ArgumentError: An argument has the wrong type or is out of range.

        Examples:
            >>> trips = model.predict_destination("data/under-way.csv")
            >>> list(trips.loc[0, "places"][0])
            ['lat', 'lon', 'radius_m', 'probability', 'name']
        """
        return concat_batches(
            self.stream_destinations(
                traces, estimate=estimate, legal=legal, reading=reading, jobs=jobs, ledger=ledger
            )
        )

    def stream_destinations(
        self,
        traces: Traces,
        *,
        estimate: Literal["median", "map", "mean"] = "median",
        legal: bool = False,
        reading: Reading | None = None,
        jobs: int | None = None,
        ledger: Ledger | None = None,
    ) -> "Iterator[gpd.GeoDataFrame]":
        """Predict destinations like `predict_destination`, a batch of trips at a time.

        Args:
            traces: The trips so far: files, DataFrames or trajectories, as for `procab.fit`.
            estimate: Which point stands for the posterior: "median" has the least expected distance
                to the true end, "map" is the likeliest spot, and "mean" is the centre of mass.
            legal: Keep to the map as drawn, and use none of the model's `repairs`.
            reading: How to read input that does not explain itself: columns, time zone, coordinate
                system.
            jobs: The number of threads. None or -1 uses all cores. The result is the same for any
                number.
            ledger: Receives the counts of what was used and dropped, the notes and the progress.

        Returns:
            An iterator of GeoDataFrames, with the rows of `predict_destination` in order.

        Raises:
            InputError: The traces cannot be read, or hold no trip.
            ArgumentError: An argument has the wrong type or is out of range.

        Examples:
            >>> next(model.stream_destinations("data/under-way.csv")).geom_type[0]
            'Point'
        """
        from procab.predict.forecast import PointEstimate, destination_results

        check_choice("estimate", estimate, list(PointEstimate))
        model = self._for_roads(legal=legal)
        predict = partial(destination_results, model._forecaster, estimate=PointEstimate(estimate))
        return model._answer_trips(predict, model._matcher, traces, reading, jobs, ledger)

    def predict_turn(
        self,
        traces: Traces,
        to: Point | str | None = None,
        *,
        zones: TableLike | None = None,
        legal: bool = False,
        reading: Reading | None = None,
        jobs: int | None = None,
        ledger: Ledger | None = None,
    ) -> "gpd.GeoDataFrame":
        """Predict what each trip under way will do at its next junction.

        Args:
            traces: The trips so far: files, DataFrames or trajectories, as for `procab.fit`.
            to: The destination of all trips, given as for `predict_route`. By default it is read
                from the columns `to_lat` and `to_lon`, or else inferred.
            zones: Where the zones are, if `to` names one.
            legal: Keep to the map as drawn, and use none of the model's `repairs`.
            reading: How to read input that does not explain itself: columns, time zone, coordinate
                system.
            jobs: The number of threads. None or -1 uses all cores. The result is the same for any
                number.
            ledger: Receives the counts of what was used and dropped, the notes and the progress.

        Returns:
            The line of the likeliest next road for each trip, with `id`, `vehicle`, `options`
            (the likeliest first) and `error`. With incidents there is also `hazards`.

        Raises:
            InputError: The traces cannot be read, or hold no trip.
            ArgumentError: An argument has the wrong type or is out of range.

        Examples:
            >>> options = model.predict_turn("data/under-way.csv").loc[0, "options"]
            >>> list(options[0])
            ['turn', 'name', 'way', 'probability']
            >>> round(sum(option["probability"] for option in options), 3)
            1.0
        """
        batches = self.stream_turns(
            traces, to, zones=zones, legal=legal, reading=reading, jobs=jobs, ledger=ledger
        )
        return concat_batches(batches)

    def stream_turns(
        self,
        traces: Traces,
        to: Point | str | None = None,
        *,
        zones: TableLike | None = None,
        legal: bool = False,
        reading: Reading | None = None,
        jobs: int | None = None,
        ledger: Ledger | None = None,
    ) -> "Iterator[gpd.GeoDataFrame]":
        """Predict turns like `predict_turn`, a batch of trips at a time.

        Args:
            traces: The trips so far: files, DataFrames or trajectories, as for `procab.fit`.
            to: The destination of all trips, given as for `predict_route`. By default it is read
                from the columns `to_lat` and `to_lon`, or else inferred.
            zones: Where the zones are, if `to` names one.
            legal: Keep to the map as drawn, and use none of the model's `repairs`.
            reading: How to read input that does not explain itself: columns, time zone, coordinate
                system.
            jobs: The number of threads. None or -1 uses all cores. The result is the same for any
                number.
            ledger: Receives the counts of what was used and dropped, the notes and the progress.

        Returns:
            An iterator of GeoDataFrames, with the rows of `predict_turn` in order.

        Raises:
            InputError: The traces cannot be read, or hold no trip.
            ArgumentError: An argument has the wrong type or is out of range.

        Examples:
            >>> "options" in next(model.stream_turns("data/under-way.csv"))
            True
        """
        from procab.predict.forecast import turn_results

        model = self._for_roads(legal=legal)
        destination = locate_destination(model.fitted, to, zones, reading, ledger)
        predict = partial(turn_results, model._forecaster, to=destination)
        return model._answer_trips(predict, model._matcher, traces, reading, jobs, ledger)

    def predict_continuation(
        self,
        traces: Traces,
        to: Point | str | None = None,
        *,
        zones: TableLike | None = None,
        legal: bool = False,
        reading: Reading | None = None,
        jobs: int | None = None,
        ledger: Ledger | None = None,
    ) -> "gpd.GeoDataFrame":
        """Predict the rest of each trip under way, and the probability of each road ahead.

        Args:
            traces: The trips so far: files, DataFrames or trajectories, as for `procab.fit`.
            to: The destination of all trips, given as for `predict_route`. By default it is read
                from the columns `to_lat` and `to_lon`, or else inferred.
            zones: Where the zones are, if `to` names one.
            legal: Keep to the map as drawn, and use none of the model's `repairs`.
            reading: How to read input that does not explain itself: columns, time zone, coordinate
                system.
            jobs: The number of threads. None or -1 uses all cores. The result is the same for any
                number.
            ledger: Receives the counts of what was used and dropped, the notes and the progress.

        Returns:
            The line of the likeliest remaining route for each trip. It has the columns of a route
            and of a destination, `positions` (where the vehicle is expected after 60, 120 and 300
            seconds) and `ahead` (the segments that it may pass).

        Raises:
            InputError: The traces cannot be read, or hold no trip.
            ArgumentError: An argument has the wrong type or is out of range.

        Examples:
            >>> rest = model.predict_continuation("data/under-way.csv", to=(35.996, -39.994))
            >>> [position["in_s"] for position in rest.loc[0, "positions"]]
            [60, 120, 300]
        """
        batches = self.stream_continuations(
            traces, to, zones=zones, legal=legal, reading=reading, jobs=jobs, ledger=ledger
        )
        return concat_batches(batches)

    def stream_continuations(
        self,
        traces: Traces,
        to: Point | str | None = None,
        *,
        zones: TableLike | None = None,
        legal: bool = False,
        reading: Reading | None = None,
        jobs: int | None = None,
        ledger: Ledger | None = None,
    ) -> "Iterator[gpd.GeoDataFrame]":
        """Predict the rest of each trip like `predict_continuation`, a batch at a time.

        Args:
            traces: The trips so far: files, DataFrames or trajectories, as for `procab.fit`.
            to: The destination of all trips, given as for `predict_route`. By default it is read
                from the columns `to_lat` and `to_lon`, or else inferred.
            zones: Where the zones are, if `to` names one.
            legal: Keep to the map as drawn, and use none of the model's `repairs`.
            reading: How to read input that does not explain itself: columns, time zone, coordinate
                system.
            jobs: The number of threads. None or -1 uses all cores. The result is the same for any
                number.
            ledger: Receives the counts of what was used and dropped, the notes and the progress.

        Returns:
            An iterator of GeoDataFrames, with the rows of `predict_continuation` in order.

        Raises:
            InputError: The traces cannot be read, or hold no trip.
            ArgumentError: An argument has the wrong type or is out of range.

        Examples:
            >>> "ahead" in next(model.stream_continuations("data/under-way.csv"))
            True
        """
        from procab.predict.forecast import continuation_results

        model = self._for_roads(legal=legal)
        destination = locate_destination(model.fitted, to, zones, reading, ledger)
        predict = partial(continuation_results, model._forecaster, to=destination)
        return model._answer_trips(predict, model._matcher, traces, reading, jobs, ledger)

    def tracker(
        self,
        *,
        resume: "procab.Tracker | None" = None,
        legal: bool = False,
        reading: Reading | None = None,
        ledger: Ledger | None = None,
    ) -> "procab.Tracker":
        """Make a tracker, which follows many vehicles and gives a forecast for each live fix.

        Args:
            resume: A tracker of another model, or of this one under other incidents. It is moved to
                this model with its vehicles and their trips, and keeps its `reading` and `ledger`.
                That cannot be done if the mode of travel or the time zone differs.
            legal: Keep to the map as drawn, and use none of the model's `repairs`.
            reading: How to read the fixes, and the length of a stop that ends a trip.
            ledger: Receives a note on each assumption, and on unknown vehicles and context.

        Returns:
            The tracker `resume` if it was moved; or else a new one, which knows no vehicle yet.

        Raises:
            ArgumentError: The `columns` of `reading` name an unknown role.

        Examples:
            >>> tracker = model.tracker()
            >>> for fix in pd.read_csv("data/under-way.csv").to_dict("records"):
            ...     answer = tracker.update(fix)
            >>> answer["properties"]["status"]
            'under way'
        """
        from procab.predict.forecast import Tracker

        model = self._for_roads(legal=legal)
        if resume is not None and resume._move_to(model._forecaster, model._matcher):
            return resume
        return Tracker(model._forecaster, model._matcher, reading or Reading(), ledger or Ledger())
