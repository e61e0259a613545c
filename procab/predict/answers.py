"""Convert predicted routes to the plain Python values that users get."""

from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from procab._util import Floats, Ints
from procab.model import without_interval
from procab.network import Network, Repair, repair_name
from procab.predict._answers import driven_pieces, list_repairs, list_runs, sum_pieces
from procab.predict.route import Route, Routes

# One row of a result, by column name.
Answer = dict[str, Any]

DURATION_COLUMNS = ["duration_s", "duration_low_s", "duration_high_s"]
ROUTE_COLUMNS = ["probability", "length_m", *DURATION_COLUMNS, "roads", "ways", "repairs"]
POWERS_OF_TEN = np.array([float(10**power) for power in range(23)])

# The descriptions of each network's repairs so far, by index. Naming one takes a search of the map.
_repair_answers: WeakKeyDictionary[Network, dict[int, Answer]] = WeakKeyDictionary()


def round_probability(probability: float) -> float:
    """Round to six significant digits, so that a tiny probability does not become zero."""
    return float(f"{probability:.6g}")


def round_probabilities(probabilities: Floats) -> Floats:
    """Do as `round_probability` does, for an array."""
    # Powers of ten up to the 22nd are exact, so the quotient is the number nearest to the decimal.
    is_plain = probabilities > 1e-16
    scale = POWERS_OF_TEN[5 - np.floor(np.log10(np.where(is_plain, probabilities, 1))).astype(int)]
    rounded: Floats = np.rint(probabilities * scale) / scale
    rounded[~is_plain] = list(map(round_probability, probabilities[~is_plain].tolist()))
    return rounded


def route_answers(
    network: Network,
    routes: Sequence[Route],
    travel_time_s: Floats,
    duration_quantiles: Callable[[Floats], Floats] = without_interval,
) -> list[Answer]:
    """Give the values of `route_columns` as a row for each route."""
    columns = route_columns(
        network, Routes.from_list(list(routes)), travel_time_s[None], 0, duration_quantiles
    )
    lines = columns.pop("geometry").to_shapely()
    values = {name: c if isinstance(c, list) else c.tolist() for name, c in columns.items()}
    return columns_to_rows(values | {"geometry": lines})


def route_columns(
    network: Network,
    routes: Routes,
    travel_time_s: Floats,
    period: Ints | int,
    duration_quantiles: Callable[[Floats], Floats] = without_interval,
) -> dict[str, Any]:
    """Give `ROUTE_COLUMNS` and the geometry of each route, as columns of `Results`.

    Args:
        network: The roads.
        routes: The routes.
        travel_time_s: The time along each segment of the network, with a row for each period.
        period: The period of each route, or of all.
        duration_quantiles: Turns the routes' travel times into a row for each route: the lower end
            of its duration's interval, the median, and the upper end.
    """
    # An endpoint at a junction may lie on a segment that is not driven at all.
    indptr, kept = driven_pieces(routes.indptr, routes.end - routes.start)
    segment = routes.segment[kept]
    start, end = routes.start[kept], routes.end[kept]
    periods = np.full(len(routes.row), period, np.int64)
    metres, travel_s = sum_pieces(
        indptr, segment, end - start, network.shapes.length, travel_time_s, periods
    )
    low_s, median_s, high_s = duration_quantiles(travel_s).round(1).T
    return {
        "probability": np.array(list(map(round_probability, routes.probability.tolist()))),
        "length_m": network.known_m(metres).round(1),
        "duration_s": median_s,
        "duration_low_s": low_s,
        "duration_high_s": high_s,
        "roads": list_runs(indptr, network.roads.name_index[segment >> 1], network.roads.names),
        "ways": _ways_driven(network, indptr, segment),
        "repairs": _repairs_used(network, indptr, segment),
        "geometry": network.shapes.trace(segment, start, end, indptr),
    }


def columns_to_rows(columns: dict[str, Any]) -> list[Answer]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _ways_driven(network: Network, indptr: Ints, segment: Ints) -> list[list[Any]]:
    if network.way_ids.dtype == object:
        return list_runs(indptr, network.links.segment_link[segment], network.links.link_ids)
    return list_runs(indptr, network.way_ids[segment], None)


def _repairs_used(network: Network, indptr: Ints, segment: Ints) -> list[list[Answer]]:
    """List the repairs that each route uses, in the order in which it meets them."""
    if not network.repairs:
        return [[] for _ in indptr[1:]]
    used = list_repairs(
        indptr,
        segment,
        network.segment_state,
        network.state_segment,
        network.turns.indptr,
        network.turns.target,
        network.provenance.segment_repair,
        network.provenance.turn_repair,
    )
    answers = _repair_answers.setdefault(network, {})
    for index in set().union(*used).difference(answers):
        answers[index] = _repair_answer(network, network.repairs[index])
    return [[dict(answers[index]) for index in met] for met in used]


def _repair_answer(network: Network, repair: Repair) -> Answer:
    return {"id": repair.number, "kind": repair.kind.value, "name": repair_name(network, repair)}
