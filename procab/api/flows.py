"""The work behind `Model.flows`: read the demand, assign it, and account for what is left."""

from collections.abc import Iterable

import geopandas as gpd
import numpy as np

from procab._util import Ints, Ledger
from procab.api.accounting import warn_of_unserved
from procab.api.arguments import TableLike
from procab.api.queries import load_queries, make_locator
from procab.context import SegmentLocator
from procab.io import ColumnSpec
from procab.model import CostCache
from procab.network import Network
from procab.predict.routing import assign_demand, flow_frame
from procab.traces import Reading

Ways = int | str | Iterable[int | str] | None


def assign_flows(
    costs: CostCache,
    baseline_costs: CostCache | None,
    queries: TableLike,
    *,
    zones: TableLike | None,
    through: Ways,
    columns: ColumnSpec | None,
    reading: Reading | None,
    ledger: Ledger,
) -> gpd.GeoDataFrame:
    """Assign the demand under some costs, and compare with any baseline."""
    network = costs.model.network
    selected = _selected_segments(through, network)
    has_zones = zones is not None
    demand = load_queries(
        costs, queries, columns, reading, ledger, has_zones=has_zones, demand=True
    )
    locator = make_locator(costs.model, zones, reading, ledger, spread=True)
    before = assign_demand(baseline_costs, locator, demand, selected) if baseline_costs else None
    after = assign_demand(costs, locator, demand, selected)
    if after.unloaded:
        ledger.note(f"{after.unloaded:,.10g} trips end where they begin, and use no road.")
    flows = flow_frame(network, demand, after, before)
    warn_of_unserved(flows, demand.trips)
    return flows


def _selected_segments(through: Ways, network: Network) -> Ints | None:
    if through is None:
        return None
    ways = through if isinstance(through, Iterable) and not isinstance(through, str) else [through]
    locator = SegmentLocator(network)
    segments = [locator.find_by_id(way, "select") for way in ways]
    return np.concatenate(segments) if segments else None
