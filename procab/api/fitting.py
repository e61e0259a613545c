"""The public function that fits a model."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from procab._util import (
    Bools,
    Cluster,
    DroppedDataWarning,
    InputError,
    Ledger,
    connect_cluster,
    thread_limit,
    use_cluster,
)
from procab.api.accounting import HELD_OUT_FIXES, HELD_OUT_TRIPS, MAX_SILENT_SHARE, Account
from procab.api.arguments import TableLike, Traces, as_names, as_tables
from procab.api.model import HeldOut, Model
from procab.context import IncidentTables, read_attributes, read_incidents
from procab.io import as_timestamps
from procab.matching import Matcher, Matches, TraceInputs
from procab.model import CostCache
from procab.network import Map, Network
from procab.traces import Holdout, Reading, Trips, held_out_trips, parse_holdout


def fit(
    traces: Traces,
    map: Map,
    *,
    profile: str = "car",
    whole_map: bool = False,
    keep_map: bool = False,
    context: str | Sequence[str] = (),
    attributes: TableLike | None = None,
    incidents: IncidentTables = None,
    features: str | Sequence[str] | None = None,
    offsets: bool = True,
    fixed: Mapping[str, float] | None = None,
    link_size_at: Mapping[str, float] | None = None,
    holdout: Holdout | None = None,
    all_baselines: bool = False,
    reading: Reading | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    ledger: Ledger | None = None,
) -> Model:
    """Learn a model of route choice and destinations from GPS logs.

    The logs are cleaned, cut into trips and matched to the map, which is repaired where they show
    it to be wrong. Road costs are then fitted by maximum-entropy inverse optimal control (Ziebart
    2010), which is a recursive logit.

    Args:
        traces: GPS logs, the output of `match`, or paths of links: a file, a folder, a DataFrame,
            a GeoDataFrame, a movingpandas `TrajectoryCollection`, or a list of these.
        map: An OpenStreetMap extract, an osmnx graph, a link table, a turn table, or a list of a
            link table and a turn table. A table is a file or a DataFrame, and needs no geometry.
        profile: The mode of travel: "car", "taxi", "bicycle" or "foot". It sets the rules of the
            road, and the thresholds for cutting and cleaning trips.
        whole_map: Keep a very large map whole. By default it is cut to the area of the logs.
        keep_map: Keep the map as drawn. By default it is repaired where several trips contradict
            it: closed ways, directions and turns are opened, and missing roads are added. Paths of
            links, and a link table without `offsets`, are never repaired.
        context: The logs' own columns that routes may depend on, beside the time and the vehicle.
        attributes: A file or DataFrame of numbers by `way`, such as tolls, which become features.
        incidents: Files or DataFrames of the incidents during the logs, to learn what each kind
            costs.
        features: Groups of features or single ones. The default is
            "class,speed,lanes,turns,signals", less those that a link table lacks.
        offsets: Give each segment and turn a cost of its own. Without, the model is a plain
            recursive logit, and has standard errors.
        fixed: Coefficients to hold at given values, such as `{"u-turn": 20}`, in a fit without
            `offsets`. Their features need not be in `features`.
        link_size_at: Coefficients to compute the feature "link-size" with. The others are the
            estimates of the logit without link size.
        holdout: Leave out this share of the latest trips, or those from this date on, and evaluate
            the model on them. The result is in `Model.held_out`, which is None if none is usable.
        all_baselines: Include the slow baselines in that evaluation.
        reading: How to read input that does not explain itself: columns, time zone, coordinate
            system.
        jobs: The number of threads. None or -1 uses all cores. The result is the same for any
            number.
        cluster: The address of a Dask scheduler, whose workers then do the heavy work.
        ledger: Receives the counts of what was used and dropped, the notes and the progress.

    Returns:
        The fitted model.

    Raises:
        InputError: The traces or the map cannot be read, the traces hold no trip, or over a
            fifth of the trips are shifted against the map.
        ArgumentError: There is no such profile, feature or context column, the data do not
            supply a feature, or an argument is out of range.
        FitError: No trip is fit to learn from, most do not follow the map's roads, or the features
            leave a loop almost without a cost.
        ServiceError: The cluster does not answer.

    Warns:
        AssumptionWarning: The logs left something open, such as their time zone.
        DroppedDataWarning: Some input was passed over, or over a fifth of it was unusable.

    Examples:
        >>> model = procab.fit("data/train.csv", "data/map.osm.pbf")
        >>> model.converged
        True

        A plain recursive logit, with its table of coefficients:

        >>> logit = procab.fit(
        ...     "data/train.csv", "data/map.osm.pbf", features="time,turns", offsets=False
        ... )
        >>> table = pd.DataFrame(logit.explain()["logit"]["coefficients"])
        >>> list(table.columns[:3])
        ['feature', 'estimate', 'std_error']
    """
    from procab.learn import FitOptions, fit_model, match_again, repair_map

    reading = reading or Reading()
    account = Account(ledger)
    with account as ledger:
        inputs = TraceInputs(as_tables(traces, reading), reading, ledger)
        network = inputs.read_network(map, profile, whole=whole_map)
        zone = reading.timezone or network.timezone
        split = None if holdout is None else parse_holdout(holdout, zone)
        options = FitOptions(
            features=None if features is None else as_names(features),
            offsets=offsets,
            fixed=fixed or {},
            link_size_at=link_size_at or {},
            context_columns=as_names(context),
            attributes={} if attributes is None else read_attributes(attributes, network, ledger),
            incidents=read_incidents(incidents, network, reading, zone, ledger),
        )
        options.check(network)
        # A modeller's coefficients are meant for the modeller's own links.
        keep_map = keep_map or (bool(network.links.link_ids) and not offsets)
        with connect_cluster(cluster) as workers, use_cluster(workers), thread_limit(jobs):
            # A list holds the matches, so that `fit_model` can be given the only reference.
            training = [_match(inputs, network, workers, ledger)]
            if split is not None:
                is_held_out = held_out_trips(training[0].trips, split)
                split_table = _split_table(training[0].trips, is_held_out)
                held_out = training[0].take(np.flatnonzero(is_held_out))
                ledger.trips.drop(HELD_OUT_TRIPS, len(held_out))
                ledger.fixes.drop(HELD_OUT_FIXES, held_out.trips.sizes.sum())
                training = [training[0].take(np.flatnonzero(~is_held_out))]
            if not keep_map:
                network = repair_map(training[0], network, ledger)
                training = [match_again(training[0], network, ledger, workers)]
                options = options.onto_repaired(network)
            fitted = fit_model(training.pop(), network, options, ledger)
            model = Model(fitted.with_account(account.counts()))
            if split is None:
                return model
            held_out = match_again(held_out, network, ledger, workers)

    from procab.analysis.evaluate import evaluate_matches

    try:
        figures = evaluate_matches(
            CostCache(model.fitted, options.incidents, enforce_closures=False),
            held_out,
            jobs,
            Ledger(notes=ledger.notes, progress=ledger.progress),
            all_baselines=all_baselines,
        )
    except InputError as error:
        ledger.warn(f"The model was fitted, but not evaluated. {error}", DroppedDataWarning)
        return model
    model.held_out = HeldOut(split_table, figures)
    return model


def _match(
    inputs: TraceInputs, network: Network, cluster: Cluster | None, ledger: Ledger
) -> Matches:
    """Match the logs on as many threads as the caller allows. Trip records stay as they are."""
    prepared = inputs.prepare(network, keep_routes=True, max_shifted_share=MAX_SILENT_SHARE)
    if prepared.logs.trip_count:
        prepared.logs.require_times()
    return Matches.join(list(prepared.batches(Matcher(network), None, ledger, cluster)))


def _split_table(trips: Trips, is_held_out: Bools) -> pd.DataFrame:
    return trips.table[["id", "vehicle", "trip"]].assign(
        start=as_timestamps(trips.first("time")),
        end=as_timestamps(trips.last("time")),
        part=pd.array(np.where(is_held_out, "test", "train"), "str"),
    )
