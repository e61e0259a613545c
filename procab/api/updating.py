"""The public function that adds new logs to a model."""

from procab._util import ArgumentError, Ledger, connect_cluster, thread_limit, use_cluster
from procab.api.accounting import (
    KNOWN_FIXES,
    KNOWN_TRIPS,
    MAX_SILENT_SHARE,
    Account,
    drop_listed_trips,
)
from procab.api.arguments import Traces, as_tables
from procab.api.fitting import check_sampling
from procab.api.model import Model
from procab.context import IncidentTables, read_incidents
from procab.matching import TraceInputs
from procab.traces import Reading


def update(
    model: Model,
    traces: Traces,
    *,
    half_life: float | None = None,
    incidents: IncidentTables = None,
    reading: Reading | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    ledger: Ledger | None = None,
) -> Model:
    """Learn from further logs, as if they had been fitted together with the model's own.

    The earlier logs are not needed. The map and the options are those of the fit. A trip that the
    model has had already is passed over.

    Args:
        model: A model with its private file. It is not changed.
        traces: The new logs, in any form that `fit` takes.
        half_life: From now on, the age in days at which a trip counts half. By default the model
            keeps its own, if it has one.
        incidents: Files or DataFrames of the incidents during the new logs.
        reading: How to read input that does not explain itself. That of the fit is not kept.
        jobs: The number of threads. None or -1 uses all cores. The result is the same for any
            number.
        cluster: The address of a Dask scheduler, whose workers then read, match and count the logs.
        ledger: Receives the counts of what was used and dropped, the notes and the progress.

    Returns:
        The model of the earlier logs and these.

    Raises:
        InputError: The traces cannot be read, hold no trip, or are dated so late that the model
            would fade away; or the model lacks its private file, or is from release 0.2.0 or
            earlier.
        ArgumentError: `half_life` is out of range, or the model is a plain logit.
        FitError: No new trip is fit to learn from, or most do not follow the map's roads.
        ServiceError: The cluster does not answer.

    Warns:
        AssumptionWarning: The logs left something open, such as their time zone.
        DroppedDataWarning: Some input was passed over, or over a fifth of it was unusable.

    Examples:
        >>> procab.update(model, "data/test.csv").converged
        True
    """
    from procab.learn import gather_trips, learn_from_trips, list_trips, read_history

    if not isinstance(model, Model):
        raise ArgumentError("The first argument is a model, from procab.load or procab.fit.")
    earlier = (model.baseline or model).fitted
    history = read_history(earlier)
    check_sampling(None, half_life, offsets=history.options.offsets)
    network = earlier.network
    reading = reading or Reading()
    account = Account(ledger)
    with (
        account as ledger,
        connect_cluster(cluster) as workers,
        use_cluster(workers),
        thread_limit(jobs),
    ):
        zone = reading.timezone or network.timezone
        revised = history.with_half_life(half_life, ledger).with_incidents(
            read_incidents(incidents, network.drawn, reading, zone, ledger)
        )
        revised.options.check(network.drawn)
        inputs = TraceInputs(as_tables(traces, reading), reading, ledger, workers)
        source = inputs.prepare_to_learn(network, MAX_SILENT_SHARE)
        trips = list_trips(source, network, history.known_hashes(earlier))
        drop_listed_trips(trips[trips["is_known"]], KNOWN_TRIPS, KNOWN_FIXES, ledger)
        new_trips = trips[~trips["is_known"]]
        if new_trips.empty and revised is history:
            ledger.note("The model has had all these trips already, so it stays as it is.")
            return Model(earlier)
        gathered = gather_trips(source, new_trips, revised, earlier, ledger)
        del source, history, revised  # The logs and the earlier sample may be a gigabyte.
        fitted = learn_from_trips(gathered, ledger)
        total = earlier.account
        total.add_counts(account.counts())
        return Model(fitted.with_account(total))
