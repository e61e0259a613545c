"""The public function that fits a model."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from procab._util import (
    ArgumentError,
    Bools,
    DroppedDataWarning,
    InputError,
    Ledger,
    check_integer,
    check_range,
    connect_cluster,
    option,
    thread_limit,
    use_cluster,
)
from procab.api.accounting import (
    HELD_OUT_FIXES,
    HELD_OUT_TRIPS,
    MAX_SILENT_SHARE,
    Account,
    drop_listed_trips,
)
from procab.api.arguments import TableLike, Traces, as_names, as_tables
from procab.api.model import HeldOut, Model
from procab.context import IncidentTables, read_attributes, read_incidents
from procab.io import as_timestamps
from procab.matching import TraceInputs
from procab.model import CostCache
from procab.network import Map
from procab.traces import Holdout, Reading, held_out_trips, parse_holdout, unique_ids

# These keep the arguments within what the file can hold, and a sample large enough to learn from.
MIN_SAMPLE_FIXES = 1000
MAX_SAMPLE_FIXES = 10**12
HALF_LIFE_DAYS = (1, 100_000)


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
    sample_fixes: int | None = None,
    half_life: float | None = None,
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
        sample_fixes: About how many fixes of whole trips the model keeps; 2 million by default.
            Further trips are only counted, for the costs and the travel times, so this bounds the
            memory. A fit without `offsets` keeps all.
        half_life: The age in days at which a trip counts half. By default none fades.
        holdout: Leave out this share of the latest trips, or those from this date on, and evaluate
            the model on them. The result is in `Model.held_out`, which is None if none is usable.
        all_baselines: Include the slow baselines in that evaluation.
        reading: How to read input that does not explain itself: columns, time zone, coordinate
            system.
        jobs: The number of threads. None or -1 uses all cores. The result is the same for any
            number.
        cluster: The address of a Dask scheduler, whose workers then read, match and count the logs.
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
    from procab.learn import (
        DEFAULT_SAMPLE_FIXES,
        Fading,
        FitOptions,
        History,
        TripCounts,
        gather_trips,
        learn_from_trips,
        list_trips,
        match_sample,
    )

    check_sampling(sample_fixes, half_life, offsets=offsets)
    reading = reading or Reading()
    account = Account(ledger)
    with (
        account as ledger,
        connect_cluster(cluster) as workers,
        use_cluster(workers),
        thread_limit(jobs),
    ):
        inputs = TraceInputs(as_tables(traces, reading), reading, ledger, workers)
        network = inputs.read_network(map, profile, whole=whole_map)
        zone = reading.timezone or network.timezone
        split = None if holdout is None else parse_holdout(holdout, zone)
        options = FitOptions(
            features=None if features is None else as_names(features),
            offsets=bool(offsets),
            fixed={name: float(value) for name, value in (fixed or {}).items()},
            link_size_at={name: float(value) for name, value in (link_size_at or {}).items()},
            context_columns=as_names(context),
            attributes={} if attributes is None else read_attributes(attributes, network, ledger),
            incidents=read_incidents(incidents, network, reading, zone, ledger),
            # A modeller's coefficients are meant for the modeller's own links.
            keep_map=bool(keep_map or (network.links.link_ids and not offsets)),
            sample_fixes=int(sample_fixes or DEFAULT_SAMPLE_FIXES) if offsets else None,
        )
        options.check(network)
        source = inputs.prepare_to_learn(network, MAX_SILENT_SHARE)
        trips = list_trips(source, network)
        is_held_out = np.zeros(len(trips), bool)
        if split is not None:
            is_held_out = held_out_trips(trips["start"].to_numpy(), split)
            drop_listed_trips(trips[is_held_out], HELD_OUT_TRIPS, HELD_OUT_FIXES, ledger)
        history = History(options, Fading(half_life or 0), TripCounts.empty(network))
        gathered = gather_trips(source, trips[~is_held_out], history, network, ledger)
        if split is None:
            del inputs, source, trips  # The logs may be hundreds of megabytes.
        fitted = learn_from_trips(gathered, ledger)
        del gathered
        model = Model(fitted.with_account(account.counts()))
        if split is None:
            return model
        if not trips["id"].is_unique:
            trips["id"] = unique_ids(trips["vehicle"], trips["trip"])
        network = fitted.network
        held_out = match_sample(source, trips[is_held_out], network, options.sample_fixes, ledger)
        options = options.onto_repaired(network)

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
    model.held_out = HeldOut(_split_table(trips, is_held_out), figures)
    return model


def check_sampling(sample_fixes: int | None, half_life: float | None, *, offsets: bool) -> None:
    """Raise ArgumentError if either is out of range, or is given for a plain logit."""
    if sample_fixes is not None:
        check_integer("sample_fixes", sample_fixes, MIN_SAMPLE_FIXES, MAX_SAMPLE_FIXES)
    if half_life is not None:
        check_range("half_life", half_life, *HALF_LIFE_DAYS)
    if (sample_fixes or half_life) and not offsets:
        raise ArgumentError(
            f"{option('sample_fixes' if sample_fixes else 'half_life')} does not apply to a fit "
            f"with {option('offsets', False)}, whose standard errors need all trips alike."
        )


def _split_table(trips: pd.DataFrame, is_held_out: Bools) -> pd.DataFrame:
    return trips[["id", "vehicle", "trip"]].assign(
        start=as_timestamps(trips["start"].to_numpy()),
        end=as_timestamps(trips["end"].to_numpy()),
        part=pd.array(np.where(is_held_out, "test", "train"), "str"),
    )
