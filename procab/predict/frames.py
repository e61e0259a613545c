"""Collect the predictions for a batch in a GeoDataFrame, with a row for each trip."""

import itertools
from collections.abc import Callable, Iterable
from typing import Any

import geopandas as gpd
import numpy as np

from procab._util import Ints
from procab.io import Results, Text
from procab.model import ContextCosts
from procab.predict.answers import Answer
from procab.predict.errors import UnanswerableError
from procab.traces import Trips

# Columns whose names end like this hold numbers, even in a batch without any answer.
NUMERIC_SUFFIXES = ("_m", "_s", "probability", "percentile", "off_map")


def answer_frame(
    trips: Trips,
    groups: Iterable[tuple[Ints, ContextCosts]],
    answer: Callable[[int, ContextCosts], list[Answer]],
    columns: list[str],
) -> gpd.GeoDataFrame:
    """Call `answer` for each row of a batch, and tabulate the results in the order of the rows.

    Args:
        trips: The trips, whose `id` and `vehicle` begin each row.
        groups: The row numbers that share a context, with its costs, as from `CostCache.groups`.
            Rows are answered group by group, so that each set of costs is prepared once.
        answer: Takes a row's number and its costs, and returns the row's answers. If it raises
            `UnanswerableError`, the row gets the message as its `error`.
        columns: The keys of an answer, apart from `geometry`.
    """
    answers_by_row: list[list[Answer]] = [[]] * len(trips)
    for rows, context_costs in groups:
        for row in rows:
            try:
                answers_by_row[row] = [one | {"error": None} for one in answer(row, context_costs)]
            except UnanswerableError as reason:
                answers_by_row[row] = [failed_answer(columns, str(reason))]
    return tabulate_answers(trips, answers_by_row, columns).to_frame()


def failed_answer(columns: list[str], reason: str) -> Answer:
    return dict.fromkeys([*columns, "geometry"]) | {"error": reason}


def tabulate_answers(
    trips: Trips, answers_by_row: list[list[Answer]], columns: list[str]
) -> Results:
    """Tabulate the answers, each beside the `id` and `vehicle` of the trip that it belongs to."""
    answer_counts = [len(answers) for answers in answers_by_row]
    rows = np.repeat(np.arange(len(trips)), answer_counts)
    answers = list(itertools.chain(*answers_by_row))

    def column(name: str) -> Any:
        values = [answer.get(name, np.nan) for answer in answers]
        if name.endswith(NUMERIC_SUFFIXES):
            return np.array(values, np.float64)
        return Text(values) if name == "error" else values

    table: dict[str, Any] = {name: Text(trips.cells(name)[rows]) for name in ("id", "vehicle")}
    table |= {name: column(name) for name in (*columns, "error")}
    table["geometry"] = np.array([answer.get("geometry") for answer in answers], object)
    return Results(table, rows)
