"""Traffic assignment: the expected trips on each segment, from a table of demand."""

from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd

from procab._util import Floats, Ints, indptr_from_starts, run_starts
from procab.context import TripContext
from procab.model import CostCache
from procab.network import Network
from procab.predict.routing.end_positions import EndScorer
from procab.predict.routing.endpoints import EndpointChooser
from procab.predict.routing.loading import share_demand
from procab.predict.routing.locator import LocatedQueries, QueryLocator
from procab.predict.routing.origin_loading import OriginLoading
from procab.predict.routing.queries import RowErrors
from procab.predict.routing.select_link import SelectLink
from procab.traces import Queries

# A segment with less than this share of an average row's trips is not listed.
MIN_LISTED_SHARE = 1e-4
BATCH_QUERIES = 20_000
BAD_DEMAND_ERROR = "the trips are not a number of zero or more"


class Assignment(NamedTuple):
    """The result of a traffic assignment.

    Attributes:
        trips: The expected number of trips on each segment.
        unserved: The error of each row of demand that has no route.
        unloaded: The number of trips that end where they begin.
    """

    trips: Floats
    unserved: RowErrors
    unloaded: float


def assign_demand(
    cost_cache: CostCache, locator: QueryLocator, queries: Queries, through: Ints | None = None
) -> Assignment:
    """Load the demand onto the network by logit assignment over all routes.

    Each row's trips are shared among the connectors of its zones, then among their likely endpoint
    pairs, and then among their routes. Given the segments `through`, only the trips that drive on
    one of them count.
    """
    network = cost_cache.model.network
    chooser = EndpointChooser(cost_cache.model)
    scorer = EndScorer(cost_cache.model)
    origin_number, _ = pd.factorize(queries.origins.id)
    demand = queries.trips
    is_valid = (demand >= 0) & (demand < np.inf)
    unserved = dict.fromkeys(np.flatnonzero(~is_valid).tolist(), BAD_DEMAND_ERROR)
    query_counts = locator.query_counts(queries)
    selection = None if through is None else SelectLink(np.isin(network.state_segment, through))
    by_state = np.zeros(network.turns.size)
    unloaded = 0.0
    for rows, context_costs in cost_cache.groups(TripContext.from_queries(queries)):
        walks = context_costs.walks
        valid = rows[is_valid[rows]]
        by_origin = valid[np.argsort(origin_number[valid], kind="stable")]
        for batch in _batches(by_origin, query_counts):
            located = locator.locate(queries, batch)
            loading = OriginLoading(scorer, located.queries, context_costs)
            others = located.queries.take(np.flatnonzero(~loading.is_served))
            found, errors = chooser.choose(others, context_costs)
            trips, row_errors = _share_among_connectors(located, errors, demand)
            unserved |= row_errors
            unloaded += trips[located.queries.row[located.queries.stays_in_place]].sum()
            if loading.is_served.any():
                by_state += (
                    selection.origin_flows(loading, trips, walks)
                    if selection
                    else loading.state_flows(trips, walks)
                )
            groups = (group for each in found for group in each.by_walks(walks))
            for endpoints, own in groups:
                shared = share_demand(endpoints, trips[endpoints.queries.row], own, network)
                by_state += selection.flows(shared, own) if selection else shared.state_flows(own)
    by_segment = np.bincount(network.state_segment, np.maximum(by_state, 0), network.segment_count)
    return Assignment(by_segment.astype(np.float64), unserved, unloaded)


def _batches(rows: Ints, query_counts: Ints) -> list[Ints]:
    """Split rows into batches that each make about `BATCH_QUERIES` queries."""
    batch = np.cumsum(query_counts[rows]) // BATCH_QUERIES
    return np.split(rows, indptr_from_starts(run_starts(batch))[1:])[:-1]


def _share_among_connectors(
    located: LocatedQueries, errors: RowErrors, demand: Floats
) -> tuple[Floats, RowErrors]:
    """Share each row's trips among those of its queries that have a route.

    Returns:
        The trips of each query, and the errors of the rows that are left without any.
    """
    rows, row = np.unique(located.table_row, return_inverse=True)
    weight = located.share.copy()
    weight[[*located.errors, *errors]] = 0
    # Trips within a zone run between different connectors, if it has any.
    moving = weight.copy()
    moving[located.queries.row[located.queries.stays_in_place]] = 0
    weight = np.where(np.bincount(row, moving)[row] > 0, moving, weight)
    total = np.bincount(row, weight)
    trips = demand[located.table_row] * weight / np.where(total > 0, total, 1)[row]
    reasons = located.table_errors(errors)
    return trips, {failed: reasons[failed] for failed in rows[total == 0].tolist()}


def flow_frame(
    network: Network, queries: Queries, assignment: Assignment, before: Assignment | None
) -> gpd.GeoDataFrame:
    """Tabulate each segment with traffic, and then each query that has no route.

    `before` is the assignment without incidents, if there is one to compare with.
    """
    demand = queries.trips
    flows = pd.DataFrame({"trips": assignment.trips})
    if before is not None:
        flows = flows.assign(before=before.trips, change=assignment.trips - before.trips)
    positive = demand[(demand > 0) & np.isfinite(demand)]
    min_trips = MIN_LISTED_SHARE * positive.mean() if len(positive) else 1.0
    decimals = 2 - int(np.log10(min_trips))
    # Adding zero turns -0.0 into 0.0.
    flows = flows[(flows >= min_trips).any(axis=1)].round(decimals) + 0.0
    segments = segment_table(network, flows.index.to_numpy(), flows.reset_index(drop=True))

    rows = sorted(assignment.unserved)
    unserved = pd.DataFrame(
        {
            "id": queries.id[rows],
            "unserved": demand[rows],
            "error": [assignment.unserved[row] for row in rows],
        }
    )
    table = pd.concat([segments, unserved.astype({"id": "str"})], ignore_index=True)
    table["geometry"] = table.pop("geometry").replace(np.nan, None)
    return gpd.GeoDataFrame(table.astype({"error": "str"}), crs="EPSG:4326")


def segment_table(network: Network, segment: Ints, flows: pd.DataFrame) -> pd.DataFrame:
    """Add each segment's identifiers, name, length and geometry to its flows."""
    ids = pd.DataFrame(
        {
            "way": network.way_ids[segment],
            "from_node": network.start_node_ids[segment],
            "to_node": network.start_node_ids[segment ^ 1],
        }
    ).convert_dtypes()
    as_text = ids.astype("str")
    label = as_text["way"] + ":" + as_text["from_node"] + ":" + as_text["to_node"]
    if not network.has_nodes:
        label = as_text["way"]
    length = network.shapes.length[segment]
    lines = network.shapes.lines(
        segment, np.zeros_like(length), length, np.arange(len(segment) + 1)
    )
    return pd.concat([label.rename("id"), flows, ids], axis=1).assign(
        name=pd.Series(network.street_names(segment), dtype="str").replace("", None),
        length_m=network.known_m(length).round(1),
        geometry=np.array(lines, object),
    )
