"""The methods of `Model` that analyse a fleet: detours, speeds, places and rules."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Literal

from procab._util import Ledger, check_choice
from procab.api.accounting import Account, concat_batches
from procab.api.arguments import TableLike, Traces, as_tables
from procab.api.model_base import ModelBase
from procab.io import gpd, pd
from procab.traces import Reading

# A route query needs none of these packages, so the methods import them when they are called.
if TYPE_CHECKING:
    from procab.analysis.score import DetourMeter
    from procab.matching import Matches


class FleetMethods(ModelBase):
    """Describes how the fleet and its vehicles drive."""

    def score(
        self,
        traces: Traces,
        *,
        by: Literal["trip", "vehicle"] = "trip",
        reading: Reading | None = None,
        jobs: int | None = None,
        ledger: Ledger | None = None,
    ) -> "gpd.GeoDataFrame":
        """Measure how surprising each trip's route was, or find the vehicles that take detours.

        Args:
            traces: Whole trips: files, DataFrames or trajectories, as for `procab.fit`.
            by: Whether a row is a "trip" or a "vehicle".
            reading: How to read input that does not explain itself: columns, time zone, coordinate
                system.
            jobs: The number of threads. None or -1 uses all cores. The result is the same for any
                number.
            ledger: Receives the counts of what was used and dropped, the notes and the progress.

        Returns:
            The matched line of each trip, with `id`, `vehicle`, `log_probability`, `percentile`
            (near 0 is surprising), `length_m`, `expected_m`, `extra_m`, `left_at` (where it left
            the likeliest route), `detour_percent` (over the fleet's mean length), `excluded` (why
            that is not held against the vehicle) and `error`.

            By vehicle, the line of each one's `worst_trip`, with `takes_detours`, its shrunk mean
            `detour_percent`, the 95% interval `low_percent` to `high_percent`, `observed_percent`,
            and the counts `trips`, `round_trips`, `trips_with_gaps` and `unscored_trips`.

        Raises:
            InputError: The traces cannot be read, or hold no trip.
            ArgumentError: An argument has the wrong type or is out of range.

        Examples:
            >>> strangest = model.score("data/test.csv").nsmallest(1, "percentile").iloc[0]
            >>> bool(strangest.percentile < 5)
            True
            >>> int(model.score("data/test.csv", by="vehicle")["takes_detours"].sum())
            0
        """
        from procab.analysis.score import measure_trips, score_trips, score_vehicles

        check_choice("by", by, ("trip", "vehicle"))
        if by == "trip":
            return concat_batches(self._judge_trips(score_trips, traces, reading, jobs, ledger))
        trips = self._judge_trips(measure_trips, traces, reading, jobs, ledger)
        return score_vehicles(trips, ledger or Ledger())

    def stream_scores(
        self,
        traces: Traces,
        *,
        reading: Reading | None = None,
        jobs: int | None = None,
        ledger: Ledger | None = None,
    ) -> "Iterator[gpd.GeoDataFrame]":
        """Score trips like `score`, a batch at a time.

        Args:
            traces: Whole trips: files, DataFrames or trajectories, as for `procab.fit`.
            reading: How to read input that does not explain itself: columns, time zone, coordinate
                system.
            jobs: The number of threads. None or -1 uses all cores. The result is the same for any
                number.
            ledger: Receives the counts of what was used and dropped, the notes and the progress.

        Returns:
            An iterator of GeoDataFrames, with the rows of `score` in order.

        Raises:
            InputError: The traces cannot be read, or hold no trip.
            ArgumentError: An argument has the wrong type or is out of range.

        Examples:
            >>> "percentile" in next(model.stream_scores("data/test.csv"))
            True
        """
        from procab.analysis.score import score_trips

        return self._judge_trips(score_trips, traces, reading, jobs, ledger)

    def speeds(
        self,
        *,
        by: Literal["period", "hour", "segment"] = "period",
        at: str | datetime | None = None,
        ledger: Ledger | None = None,
    ) -> "gpd.GeoDataFrame":
        """List the speed and the number of passes of each directed segment.

        Args:
            by: Whether a segment has a row for each "period" of the week, for each "hour", or one
                for all times: "segment".
            at: A time, which is local unless it has an offset. Only its period or hour is listed.
            ledger: Receives a note on what a model without its private file withholds.

        Returns:
            A line for each segment and time with a pass: `id`, `period`, `hour`, `speed_kmh` (as
            observed), `passes`, `smoothed_kmh` (the better guess where passes are few),
            `free_flow_kmh`, `way`, `from_node`, `to_node`, `name` and `length_m`.

        Raises:
            InputError: The model holds no timed passes.
            ArgumentError: `by` is unknown, or `at` is no date and time.

        Examples:
            >>> busiest = model.speeds(by="segment").nlargest(1, "passes").iloc[0]
            >>> bool(10 < busiest.speed_kmh < busiest.free_flow_kmh)
            True
        """
        from procab.analysis.speeds import speed_table

        return speed_table(self.fitted, by, at, ledger or Ledger())

    def osrm_speeds(self, *, at: str | datetime | None = None) -> "pd.DataFrame":
        """List the smoothed speed of every open road, as OSRM takes it for traffic updates.

        Args:
            at: A time, which is local unless it has an offset. None gives the speeds at any time.

        Returns:
            `from_node`, `to_node` and `speed_kmh`, for each pair of adjacent OSM nodes. Write them
            as CSV without a header or an index.

        Raises:
            InputError: The model has no times, or no ids of OSM nodes.
            ArgumentError: `at` is no date and time.

        Examples:
            >>> steps = model.osrm_speeds(at="2024-05-06 08:30")
            >>> steps.to_csv("traffic.csv", header=False, index=False)
        """
        from procab.analysis.speeds import osrm_speeds

        return osrm_speeds(self.fitted, at)

    def places(
        self,
        vehicle: str | None = None,
        *,
        radius: float = 150,
        min_visits: int = 3,
        ledger: Ledger | None = None,
    ) -> "gpd.GeoDataFrame":
        """List the usual destinations of the training trips, and when they are visited.

        Args:
            vehicle: The id of one vehicle. None stands for the whole fleet.
            radius: Trips that end within about this many metres of a spot visit the same place.
            min_visits: Places with fewer visits are left out.
            ledger: Receives a note on how many destinations the places hold.

        Returns:
            A point for each place, the most visited first: `id`, `name`, `visits`, `share`,
            `vehicles`, `days`, `usual_from` and `usual_to` (the local times of half the arrivals),
            the busiest `period`, `lat`, `lon`, `radius_m`, and the visits `by_period`, `by_day`
            and `by_hour`. Without the private file, the only times are periods.

        Raises:
            ArgumentError: The model does not know the vehicle, or a number is out of range.

        Examples:
            >>> favourite = model.places("simulated-01").iloc[0]
            >>> bool(sum(favourite.by_hour) == favourite.visits)
            True
        """
        from procab.analysis.places import place_table

        return place_table(self.fitted, vehicle, radius, min_visits, ledger or Ledger())

    def rules(
        self,
        traces: Traces,
        rules: str | Iterable[str] | None = None,
        *,
        zones: TableLike | None = None,
        baseline: Literal["auto", "learned", "plain"] = "auto",
        reading: Reading | None = None,
        jobs: int | None = None,
        ledger: Ledger | None = None,
    ) -> "pd.DataFrame":
        """Rank rules, such as "avoid centre", by how well they explain the trips.

        Args:
            traces: Whole trips: files, DataFrames or trajectories, as for `procab.fit`.
            rules: Rules over zones and kinds of road. Without any, rules over `zones` are
                searched, and only those that are found get a row.
            zones: A file or GeoDataFrame of polygons with a `name`.
            baseline: What counts as ordinary driving: "learned" is the whole model, and "plain"
                knows only kinds of road and turn. "auto" takes the plain one where the model may
                have absorbed the rule.
            reading: How to read input that does not explain itself: columns, time zone, coordinate
                system.
            jobs: The number of threads. None or -1 uses all cores. The result is the same for any
                number.
            ledger: Receives the counts of what was used and dropped, the notes and the progress.

        Returns:
            A row for each rule, the best first: `rule`, `log_likelihood` (relative to no rule),
            `kept`, `expected`, `trips`, `weight`, `penalty`, `found`, `baseline` and `broken_by`.

        Raises:
            InputError: The traces or the zones cannot be read, or no trip can be judged.
            ArgumentError: A rule cannot be parsed, or there are neither rules nor zones.

        Examples:
            >>> ranked = model.rules("data/test.csv", ["avoid trunk", "visit primary"])
            >>> ranked["found"].tolist()
            [False, False]
        """
        from procab.analysis.rules import rank_rules

        with Account(ledger) as ledger:
            return rank_rules(
                self._costs_as_driven,
                as_tables(traces, reading),
                rules,
                zones=zones,
                baseline=baseline,
                reading=reading,
                jobs=jobs,
                ledger=ledger,
            )

    def _judge_trips(
        self,
        judge: "Callable[[DetourMeter, Matches], gpd.GeoDataFrame]",
        traces: Traces,
        reading: Reading | None,
        jobs: int | None,
        ledger: Ledger | None,
    ) -> "Iterator[gpd.GeoDataFrame]":
        from procab.analysis.score import DetourMeter
        from procab.matching import Matcher

        # If the model's costs guided the match, a route would look more expected than it was.
        matcher = Matcher(self.fitted.network)
        answer = partial(judge, DetourMeter(self._costs_as_driven))
        return self._answer_trips(answer, matcher, traces, reading, jobs, ledger)
