"""Convert predicted routes to the plain Python values that users get."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from procab._util import Floats, Ints, group_ids, group_sums, indptr_from_starts, run_starts
from procab.model import without_interval
from procab.network import Network, Repair, repair_name
from procab.predict.route import Route, Routes

# One row of a result, by column name.
Answer = dict[str, Any]

DURATION_COLUMNS = ["duration_s", "duration_low_s", "duration_high_s"]
ROUTE_COLUMNS = ["probability", "length_m", *DURATION_COLUMNS, "roads", "ways", "repairs"]

# The descriptions of each network's repairs so far, by index. Naming one takes a search of the map.
_repair_answers: WeakKeyDictionary[Network, dict[int, Answer]] = WeakKeyDictionary()


def round_probability(probability: float) -> float:
    """Round to six significant digits, so that a tiny probability does not become zero."""
    return float(f"{probability:.6g}")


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
    count = len(routes.row)
    segment, start, end = routes.segment, routes.start, routes.end
    route_ids = group_ids(routes.indptr)

    # An endpoint at a junction may lie on a segment that is not driven at all. Such pieces are
    # left out, but a route of no length keeps its first one.
    is_driven = end > start
    is_empty_route = np.bincount(route_ids, is_driven) == 0
    kept = is_driven | (run_starts(route_ids) & is_empty_route[route_ids])
    segment = segment[kept]
    start, end = start[kept], end[kept]
    route_ids = route_ids[kept]

    indptr = indptr_from_starts(run_starts(route_ids))
    metres = end - start
    seconds = (
        metres
        / network.shapes.length[segment]
        * travel_time_s[np.full(count, period)[route_ids], segment]
    )
    travel_s = group_sums(seconds, indptr)
    low_s, median_s, high_s = duration_quantiles(travel_s).round(1).T
    # Names are looked up only where the street changes.
    turns_off = run_starts(route_ids, network.roads.name_index[segment >> 1])
    names = np.array(network.street_names(segment[turns_off]), object)
    is_named = names != ""
    return {
        "probability": np.array(list(map(round_probability, routes.probability.tolist()))),
        "length_m": network.known_m(group_sums(metres, indptr)).round(1),
        "duration_s": median_s,
        "duration_low_s": low_s,
        "duration_high_s": high_s,
        "roads": _collapse_runs(names[is_named], route_ids[turns_off][is_named], count),
        "ways": _collapse_runs(network.way_ids[segment], route_ids, count),
        "repairs": _repairs_used(network, segment, route_ids, count),
        "geometry": network.shapes.trace(segment, start, end, indptr),
    }


def columns_to_rows(columns: dict[str, Any]) -> list[Answer]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _repairs_used(
    network: Network, segment: Ints, route_ids: Ints, route_count: int
) -> list[list[Answer]]:
    """List the repairs that each route uses, in the order in which it meets them."""
    used: list[dict[int, Answer]] = [{} for _ in range(route_count)]
    if network.repairs:
        provenance = network.provenance
        follows = ~run_starts(route_ids)
        state = network.states_along(segment, follows)
        turn = network.turns.arcs_between(np.roll(state, 1), state)
        of_turn = np.where(follows & (turn >= 0), provenance.turn_repair[turn], -1)
        index = np.maximum(provenance.segment_repair[segment], of_turn)
        met = index[index >= 0].tolist()
        answers = _repair_answers.setdefault(network, {})
        for each in set(met) - answers.keys():
            answers[each] = _repair_answer(network, network.repairs[each])
        for route, each in zip(route_ids[index >= 0].tolist(), met, strict=True):
            used[route][each] = dict(answers[each])
    return [list(by_index.values()) for by_index in used]


def _repair_answer(network: Network, repair: Repair) -> Answer:
    return {"id": repair.number, "kind": repair.kind.value, "name": repair_name(network, repair)}


def _collapse_runs(values: NDArray[Any], group: Ints, group_count: int) -> list[list[Any]]:
    """List the values of each group, with one entry for each run of equal values."""
    is_new = run_starts(group, values)
    kept = values[is_new].tolist()
    indptr = np.searchsorted(group[is_new], np.arange(group_count + 1))
    return [kept[start:stop] for start, stop in itertools.pairwise(indptr.tolist())]
