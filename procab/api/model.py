"""The public `Model`: saving, loading and scenarios. Its other methods are in `model_*.py`."""

from collections.abc import Iterable
from typing import NamedTuple

import procab
from procab._util import Ledger, PathLike
from procab.api.arguments import TableLike, as_list
from procab.api.model_analysis import AnalysisMethods
from procab.api.model_fleet import FleetMethods
from procab.api.model_forecasts import ForecastMethods
from procab.api.model_routes import RouteMethods
from procab.context import Incidents
from procab.io import pd
from procab.io.writers import FileKind, check_replaceable
from procab.model import read_model, write_model
from procab.traces import Reading


class HeldOut(NamedTuple):
    """The split that `fit` made with `holdout`, and the accuracy on the trips held out.

    Attributes:
        split: A row for each trip: `id`, `vehicle`, `trip`, `start`, `end`, and `part`, which is
            "train" or "test".
        figures: The evaluation on the test trips.

    Examples:
        >>> tested = procab.fit("data/train.csv", "data/map.osm.pbf", holdout=0.2)
        >>> sorted(tested.held_out.split["part"].unique())
        ['test', 'train']
    """

    split: "pd.DataFrame"
    figures: "procab.Evaluation"


class Model(RouteMethods, ForecastMethods, FleetMethods, AnalysisMethods):
    """A fleet's route preferences and destinations, with the map that they belong to.

    Get one from `procab.fit` or `procab.load`; the constructor is not public. Threads may share a
    model.

    Predictions have a row for each query or trip, in the order of the input and in EPSG:4326. A
    row that cannot be answered has no geometry, and its column `error` says why. Each `stream_`
    method yields the same rows a batch at a time, for results too large to hold.

    Attributes:
        held_out: What `fit` found with `holdout`, or else None. It is not saved.
        baseline: The model without its incidents and changes, or None if it has none.

    Examples:
        >>> model = procab.fit("data/train.csv", "data/map.osm.pbf")
        >>> routes = model.predict_routes("data/queries.csv")
        >>> len(routes)
        5
    """

    held_out: HeldOut | None = None

    def __repr__(self) -> str:
        trips = self.fitted.training.all_trips
        segments = self.fitted.network.turns.size
        return f"<procab.Model of {trips:,} trips on {segments:,} segments>"

    @property
    def weights(self) -> dict[str, float]:
        """The cost per unit of each feature, by its label.

        A kilometre of road has several features at once, so one weight means little alone.
        `explain` gives the totals in seconds.

        Examples:
            >>> model.weights["u-turn"] > model.weights["straight on"]
            True
        """
        labels = [feature.label for feature in self.fitted.features]
        return dict(zip(labels, self.fitted.weights.tolist(), strict=True))

    @property
    def converged(self) -> bool:
        """Whether the optimiser reached its tolerance when the costs were fitted.

        Examples:
            >>> model.converged
            True
        """
        return self.fitted.training.converged

    def save(self, path: PathLike, *, ledger: Ledger | None = None) -> None:
        """Write the model to a file that may be handed on, and its private file beside it.

        The model file holds no vehicle and no trip. It knows a street or a place only if three
        vehicles were there, and none made more than half of those trips. The rest goes to
        `PATH.private`, which only its owner may read. Guard that like the logs. A model that was
        loaded without its private file writes none, and leaves an existing one alone.

        Args:
            path: The file to write. An older file there stays whole until the new one is.
            ledger: Receives a note on what went where.

        Raises:
            OutputError: A file cannot be written, or exists and is of another kind.

        Warns:
            DroppedDataWarning: The path is a stream, which gets only the shared model.

        Examples:
            >>> model.save("town.procab")
            >>> procab.load("town.procab").weights == model.weights
            True
        """
        check_replaceable(path, FileKind.MODEL)
        write_model(self._estimated, path, ledger)

    def with_incidents(
        self,
        incidents: "procab.context.IncidentTables" = None,
        *,
        close: int | str | Iterable[int | str] | None = None,
        reading: Reading | None = None,
        ledger: Ledger | None = None,
    ) -> "Model":
        """Make a copy of the model whose answers allow for incidents and closures.

        Args:
            incidents: One or more files or DataFrames with `kind`, `start`, `end`, and either
                `way` or `lat` and `lon`.
            close: Ids of ways or links to close at all times. "WAY:FROM_NODE:TO_NODE" closes
                one direction between two junctions.
            reading: Its `timezone`, `time_format` and `crs` apply to the incidents.
            ledger: Receives a note on incidents that are off the map.

        Returns:
            A model with these incidents beside any that this one has. `save` does not store them.

        Raises:
            InputError: A table of incidents cannot be read.
            ArgumentError: A way to close is not on the map.

        Examples:
            >>> ends = (36.004, -40.005), (35.996, -39.994)
            >>> way = model.predict_route(*ends).loc[0, "ways"][1]
            >>> way in model.with_incidents(close=way).predict_route(*ends).loc[0, "ways"]
            False
        """
        from procab.context import read_closures

        network = self.fitted.network
        zone = self.fitted.timezone
        closures = close if isinstance(close, Iterable) and not isinstance(close, str) else [close]
        parts = [read_closures([closure for closure in closures if closure is not None], network)]
        if incidents is not None:
            from procab.context import read_incidents

            reading = reading or Reading()
            parts.append(read_incidents(incidents, network, reading, zone, ledger or Ledger()))
        return add_incidents(self, parts)

    def with_changes(
        self,
        changes: TableLike | Iterable[TableLike] = (),
        *,
        values: "procab.context.Assignments" = (),
        coefficients: "procab.context.Assignments" = (),
        ledger: Ledger | None = None,
    ) -> "Model":
        """Make a scenario: a copy of the model with other attributes or coefficients.

        Nothing is fitted again. Every prediction uses the changes, and `flows` and `matrix` also
        give the figures without them. `save` and the statistics keep to the model as fitted.

        Args:
            changes: One or more files or DataFrames of new values, by `way` or `link`, or by
                `from_link` and `to_link`. An empty cell changes nothing.
            values: Changes to attributes, such as "toll=2.5@17,18" on two links, or "time*=1.2" on
                all. The operators are `=`, `+=`, `-=` and `*=`.
            coefficients: Changes to the cost of one unit of a feature, such as "toll*=2" or
                `{"toll": 0.4}`. An attribute that the model lacks needs one.
            ledger: Receives a warning on a change that has no effect, or no reliable one.

        Returns:
            A model with these changes on top of any that this one has.

        Raises:
            InputError: A table cannot be read, or names a road that is not on the map.
            ArgumentError: A change is malformed, names nothing that the costs depend on, or makes
                the sum over routes diverge.

        Examples:
            >>> way = model.flows("data/queries.csv").nlargest(1, "trips")["way"].iloc[0]
            >>> tolled = model.with_changes(values=f"toll=2@{way}", coefficients={"toll": 1.5})
            >>> flows = tolled.flows("data/queries.csv")
            >>> bool(flows.loc[flows["way"] == way, "change"].sum() < 0)
            True
        """
        from procab.model import Scenario

        scenario = Scenario(self._estimated, self._scenario)
        changed = scenario.change(as_list(changes), values, coefficients, ledger or Ledger())
        incidents = self._cost_cache.incidents if self._has_incidents else None
        return Model(changed, incidents, self.baseline or self, scenario)


def add_incidents(model: Model, parts: Iterable[Incidents]) -> Model:
    """Copy a model with further incidents, which have been located on its network."""
    incidents = Incidents.join([model._cost_cache.incidents, *parts])
    copy = Model(model.fitted, incidents, model.baseline or model, model._scenario)
    copy._original = model._original or model
    return copy


def count_incidents(model: Model) -> int:
    return len(model._cost_cache.incidents)


def load(path: PathLike, *, private: bool = True, ledger: Ledger | None = None) -> Model:
    """Open a model file that `Model.save` or `procab fit` wrote, in this release or an earlier one.

    With its private file, `PATH.private`, beside it, the model is exactly the one that was fitted.
    Without that it answers from pooled knowledge, and knows no vehicle.

    Args:
        path: The model file.
        private: False leaves out all that is private, and gives the model that may be handed on.
        ledger: Receives a note if the private file is not used.

    Returns:
        The model, ready to predict.

    Raises:
        InputError: The file is missing, is no model, is damaged, or comes from a newer procab; or
            its private file is damaged.

    Warns:
        AssumptionWarning: The private file is missing, may not be read, or belongs to another fit.

    Examples:
        >>> model.save("town.procab")
        >>> procab.load("town.procab").converged
        True
    """
    return Model(read_model(path, ledger, with_private=private))
