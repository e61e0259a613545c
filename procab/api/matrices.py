"""The matrix between places: the work behind `Model.matrix`, and the public writer of OMX."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime

import pandas as pd

from procab._util import ArgumentError, Ledger, PathLike
from procab.api.arguments import TableLike
from procab.api.model_base import ModelBase
from procab.api.queries import make_query, warn_of_default_speeds
from procab.context import TripContext
from procab.io import STANDARD_STREAM
from procab.io.writers import FileKind, check_replaceable, encode_omx, write_blocks
from procab.predict.routing import BAD_TIME_ERROR, skim_places
from procab.traces import Reading, read_places


def stream_matrix(
    model: ModelBase,
    places: TableLike,
    to: TableLike | None,
    *,
    time: str | datetime | None,
    period: str | None,
    vehicle: str | None,
    context: Mapping[str, str] | None,
    reading: Reading | None,
    jobs: int | None,
    ledger: Ledger | None,
) -> Iterator[pd.DataFrame]:
    """Read the places and the context, and compute the matrix a few origins at a time."""
    ledger = ledger or Ledger()
    # The context is read as that of a query, whose ends are not used.
    anywhere = (0.0, 0.0)
    parsed = make_query(
        model,
        anywhere,
        anywhere,
        time=time,
        period=period,
        vehicle=vehicle,
        context=context,
        reading=reading,
        ledger=ledger,
    )
    if parsed.bad_time.any():
        raise ArgumentError(f"There is no matrix for {str(time)!r}: {BAD_TIME_ERROR}.")
    reading = reading or Reading()
    origins = read_places(places, reading, ledger)
    destinations = origins if to is None else read_places(to, reading, ledger)
    warn_of_default_speeds(model.fitted, ledger)
    trip_context = TripContext.from_queries(parsed)
    return skim_places(
        model._cost_cache, model._baseline_costs, origins, destinations, trip_context, jobs, ledger
    )


def write_omx(matrix: pd.DataFrame | Iterable[pd.DataFrame], path: PathLike) -> None:
    """Write a matrix in the Open Matrix format (OMX 0.2), with a table for each column of numbers.

    Args:
        matrix: A result of `Model.matrix` or `Model.stream_matrix`, or another DataFrame with a row
            for each pair of `from` and `to`. A pair without a row is NaN.
        path: The file to write. An older file there stays whole until the new one is.

    Raises:
        ArgumentError: The table lacks `from` or `to`, or has a pair twice.
        OutputError: The file cannot be written, or exists and is of another kind.

    Examples:
        >>> places = pd.DataFrame({"id": [1, 2], "lat": 36.0, "lon": [-40.01, -39.99]})
        >>> procab.write_omx(model.matrix(places), "skims.omx")
        >>> import h5py
        >>> with h5py.File("skims.omx") as file:
        ...     file["data/logsum"].shape
        (2, 2)
    """
    check_replaceable(path, FileKind.RESULTS)
    if isinstance(matrix, pd.DataFrame):
        if not {"from", "to"} <= set(matrix.columns) or matrix.empty:
            raise ArgumentError("A matrix needs rows, with the columns 'from' and 'to'.")
        pairs = matrix[["from", "to"]]
        if pairs.duplicated().any() or pairs.isna().any(axis=None):
            raise ArgumentError("Each row of a matrix needs a pair of 'from' and 'to' of its own.")
        matrix = [matrix.astype({"from": "category", "to": "category"})]
    write_blocks([encode_omx(matrix)], None if path == STANDARD_STREAM else str(path))
