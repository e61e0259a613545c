"""The methods of `Model` that analyse the model itself: its coefficients, repairs and accuracy."""

from collections.abc import Iterable
from typing import Any, Self

import procab
from procab._util import ArgumentError, Ledger, PathLike, check_range, option
from procab.api.accounting import Account
from procab.api.arguments import Traces, as_list, as_names
from procab.api.model_base import ModelBase
from procab.io import STANDARD_STREAM, gpd, pd
from procab.io.writers import FileKind, check_replaceable
from procab.model import MIN_VEHICLES
from procab.traces import Reading

# A replayed trip adds up to about 50 kB to a report.
MAX_REPLAYS = 100


class AnalysisMethods(ModelBase):
    """Explains, tests and evaluates a model."""

    def explain(self, *, ratios: str | Iterable[str] = ()) -> dict[str, Any]:
        """Express the learned preferences in seconds or, without times and speeds, in metres.

        Args:
            ratios: Ratios of coefficients to list in `logit`, written as for `Model.ratios`.

        Returns:
            A dict that JSON can hold. `roads`, `turns`, `attributes` and `incidents` list what each
            kind costs; `streets` lists those that drivers clearly seek and avoid, of so many
            `streets_tested`; `context` has the changes by period, vehicle and column; `validation`
            says what they gained. `weekend` names the days that the periods treat as the weekend.
            `logit` is the table of coefficients of a model fitted without offsets, and otherwise
            None. `unit` is "seconds", "metres" or, on a map without lengths, "links". It is part of
            the keys of the costs, as in `seconds_per_km`. A road or turn that is marked `rare` was
            driven too little for its cost to be trusted.

        Raises:
            ArgumentError: A ratio cannot be estimated, as for `Model.ratios`.

        Examples:
            >>> seconds = {turn["kind"]: turn["seconds"] for turn in model.explain()["turns"]}
            >>> bool(seconds["left"] > seconds["straight on"])
            True
        """
        from procab.analysis.explain import explain

        return explain(self._estimated, as_list(ratios))

    def coefficients(self) -> "pd.DataFrame":
        """Tabulate the coefficients of a recursive logit, with cluster-robust standard errors.

        Returns:
            A row for each `feature`: `estimate` (a cost), `std_error`, `t`, `p`, the 95% interval
            from `low` to `high`, `variance_inflation`, and whether it was `fixed`.

        Raises:
            ArgumentError: The model was fitted with offsets.

        Examples:
            >>> logit.coefficients().query("fixed")["feature"].tolist()
            ['u-turn']
        """
        from procab.analysis.explain import coefficient_frame

        return coefficient_frame(self._estimated)

    def covariance(self, *, robust: bool = True) -> "pd.DataFrame":
        """Give the covariance matrix of a recursive logit's coefficients.

        Args:
            robust: Use the cluster-robust sandwich, and not the inverse of the information matrix.

        Returns:
            A row and a column for each feature. They are zero for a fixed coefficient, and NaN for
            one that has no standard error.

        Raises:
            ArgumentError: The model was fitted with offsets.

        Examples:
            >>> bool(logit.covariance().loc["left", "left"] > 0)
            True
        """
        from procab.analysis.explain import covariance_frame

        return covariance_frame(self._estimated, robust=robust)

    def ratios(self, ratios: str | Iterable[str]) -> "pd.DataFrame":
        """Estimate ratios of a recursive logit's coefficients, such as the value of time.

        Args:
            ratios: Each is two features and optionally a factor, as in "60*time/toll".

        Returns:
            A row for each `ratio`: `estimate`, `std_error` (by the delta method), Fieller's 95%
            interval from `low` to `high`, and a `remark` if it has none.

        Raises:
            ArgumentError: The model was fitted with offsets, or has no such feature.

        Examples:
            >>> seconds = logit.ratios("60*left/time").iloc[0]
            >>> bool(0 < seconds.low < seconds.estimate < seconds.high)
            True
        """
        from procab.analysis.explain import ratio_frame

        return ratio_frame(self._estimated, as_list(ratios))

    def compare(self, other: Self) -> dict[str, Any]:
        """Test two nested recursive logits of the same trips by their likelihood ratio.

        Args:
            other: A model of which this one is a special case, or the other way round.

        Returns:
            A dict that JSON can hold: the `statistic`, its `degrees_of_freedom`, the chi-squared
            `p`, and `robust_p`, which allows for clusters by their `design_effect`. `restricted`
            and `unrestricted` have each model's coefficients, log-likelihood and AIC.

        Raises:
            ArgumentError: The models are not nested or not of the same trips, or one has offsets,
                did not converge or lacks its private file.

        Examples:
            >>> files = "data/train.csv", "data/map.osm.pbf"
            >>> fuller = procab.fit(*files, features="time,turns,length", offsets=False)
            >>> logit.compare(fuller)["degrees_of_freedom"]
            2
        """
        from procab.analysis.explain import likelihood_ratio_test

        return likelihood_ratio_test(self._estimated, other._estimated)

    def repairs(self, *, ledger: Ledger | None = None) -> "gpd.GeoDataFrame":
        """List the changes that `fit` made to the map, where the trips showed it to be wrong.

        Args:
            ledger: Receives a note if there are none, or if some are withheld from the shared file.

        Returns:
            A line for each repair in the direction of travel, those with the most trips first. It
            has `id`, `kind` ("closed way opened", "direction opened", "turn allowed" or "road
            added"), `name`, `ways` (ids, which are negative for an added road), `trips`,
            `vehicles`, `length_m`, `two_way`, `shared` (whether the shared file has it) and `url`
            (the place on openstreetmap.org). Without the private file, only the shared repairs are
            known, and their counts are rounded to powers of two.

        Examples:
            >>> repairs = model.repairs()
            >>> list(repairs.columns[:6])
            ['id', 'kind', 'name', 'ways', 'trips', 'vehicles']
            >>> len(repairs)  # The simulated drivers keep to the map.
            0
        """
        from procab.analysis.repairs import note_repairs, repair_frame

        repairs = repair_frame(self.fitted)
        ledger = ledger or Ledger()
        note_repairs(repairs, ledger, is_shared=self.fitted.is_shared)
        if len(repairs):
            self.fitted.training.note_sample(ledger)
        return repairs

    def evaluate(
        self,
        traces: Traces,
        *,
        tasks: str | Iterable[str] | None = None,
        all_baselines: bool = False,
        reading: Reading | None = None,
        jobs: int | None = None,
        ledger: Ledger | None = None,
    ) -> "procab.Evaluation":
        """Measure the model's accuracy on held-out trips, beside that of the baselines.

        Args:
            traces: Whole trips, as for `procab.fit`. Those that the model was fitted on are left
                out.
            tasks: Some of "turns", "routes", "destinations", "moments", "arrivals" and
                "travel_times". By default all are run.
            all_baselines: Also train and score the slow baselines.
            reading: How to read input that does not explain itself: columns, time zone, coordinate
                system.
            jobs: The number of threads. None or -1 uses all cores. The result is the same for any
                number.
            ledger: Receives the counts of what was used and dropped, the notes and the progress.

        Returns:
            A dict of figures for each task. Its attribute `predictions` has a row for each trip.

        Raises:
            InputError: The traces cannot be read, or hold no trip that can be scored.
            ArgumentError: An argument has the wrong type or is out of range.

        Examples:
            >>> figures = model.evaluate("data/test.csv")
            >>> bool(figures["turns"]["methods"]["procab"]["accuracy"] > 0.8)
            True
        """
        from procab.analysis.evaluate import check_tasks, evaluate

        tasks = None if tasks is None else check_tasks(as_names(tasks))
        with Account(ledger) as ledger:
            parts = self._read_whole_trips(traces, reading, jobs, ledger)
            return evaluate(
                self._costs_as_driven, parts, jobs, ledger, tasks=tasks, all_baselines=all_baselines
            )

    def report(
        self,
        path: PathLike,
        traces: Traces | None = None,
        *,
        trips: int = 0,
        min_vehicles: int = MIN_VEHICLES,
        title: str = "A route model",
        reading: Reading | None = None,
        jobs: int | None = None,
        ledger: Ledger | None = None,
    ) -> None:
        """Write one HTML page with the model's maps, preferences and accuracy. It works offline.

        Args:
            path: The file to write.
            traces: Held-out logs, to measure the accuracy on.
            trips: How many of those trips to replay one by one, up to 100. They show where
                drivers went.
            min_vehicles: Roads and places are marked only if this many vehicles used them, and none
                made more than half of those trips. With 2 that share is 75%; 1 shows everything.
            title: The page's heading.
            reading: How to read input that does not explain itself: columns, time zone, coordinate
                system.
            jobs: The number of threads. None or -1 uses all cores. The result is the same for any
                number.
            ledger: Receives the counts of what was used and dropped, the notes and the progress.

        Raises:
            InputError: The traces cannot be read, or hold no trip that can be scored.
            ArgumentError: A number is out of range, or `trips` is given without `traces`.
            OutputError: The file cannot be written, or exists and is not a report.

        Examples:
            >>> model.report("town.html", title="A simulated town")
            >>> "A simulated town" in Path("town.html").read_text("utf-8")
            True
        """
        from procab.analysis.evaluate import evaluate
        from procab.io.writers import write_blocks
        from procab.report import HeldOutResults, build_replays, render_report

        self.fitted.network.require_coordinates(
            "a report has no map to draw", "Use explain and evaluate for its figures."
        )
        check_replaceable(path, FileKind.REPORT)
        check_range("trips", trips, 0, MAX_REPLAYS)
        check_range("min_vehicles", min_vehicles, 1)
        if trips and traces is None:
            raise ArgumentError(f"{option('trips')} needs the traces that hold those trips.")
        with Account(ledger) as ledger:
            held_out = None
            if traces is not None:
                # The page shows these counts, and the caller's ledger may hold others.
                own = Ledger(notes=ledger.notes, progress=ledger.progress)
                parts = self._read_whole_trips(traces, reading, jobs, own)
                figures = evaluate(self._costs_as_driven, parts, jobs, own)
                replays = build_replays(
                    self._forecaster, self._matcher, parts, figures.predictions, trips, own
                )
                held_out = HeldOutResults(figures, own, replays)
                ledger.add_counts(own)
            page = render_report(self._estimated, held_out, title, min_vehicles, ledger)
            write_blocks([page.encode()], None if path == STANDARD_STREAM else str(path))
