"""Read a network from any kind of map, by choosing the reader for it."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Protocol, runtime_checkable

import pandas as pd

from procab._util import ArgumentError, InputError, Ledger, PathLike, option
from procab.io import Source, Table, WrongColumnsError, load_table, table_from_frame
from procab.network.area import Area
from procab.network.gmns import read_gmns
from procab.network.link_tables import (
    LINK_SCHEMA,
    Conventions,
    choose_node_columns,
    lines_in_degrees,
    links_from_table,
    read_geometry,
    with_signals,
)
from procab.network.links import Links, network_from_links
from procab.network.network import Network
from procab.network.osm import read_osm
from procab.network.osmnx_graphs import (
    EDGE_COLUMNS,
    NODE_SCHEMA,
    links_from_edge_table,
    links_from_graph,
    read_graphml,
    signal_nodes,
)
from procab.network.profiles import Profile, profile_named


@runtime_checkable
class OsmnxGraph(Protocol):
    """Stands for `networkx.MultiDiGraph` in annotations, because networkx is slow to import."""

    def is_directed(self) -> bool: ...


Map = PathLike | pd.DataFrame | OsmnxGraph

TABLE_SUFFIXES = {".gpkg", ".shp", ".geojson", ".parquet", ".csv", ".tsv", ".xlsx", ".zip"}


def read_network(
    source: Map,
    profile: str = "car",
    ledger: Ledger | None = None,
    needed_area: Callable[[], Area] | None = None,
    crs: str | None = None,
) -> Network:
    """Read a road network from an OSM extract, a link table, a GMNS folder or an osmnx graph.

    Args:
        source: The map. The format of a file is known by its suffix.
        profile: The kind of traveller, one of `PROFILES`.
        ledger: Receives progress and notes.
        needed_area: Returns the area to keep. It is called only for a large OSM extract.
        crs: The coordinate system of links that declare none.
    """
    traveller = profile_named(profile)
    ledger = ledger or Ledger()
    ledger.progress("Reading the map", 0, None)
    if isinstance(source, pd.DataFrame):
        table = table_from_frame(source, "the links", LINK_SCHEMA, None)
        links = _read_links(table, traveller, crs, ledger)
    elif isinstance(source, OsmnxGraph):
        links = links_from_graph(source, traveller)
    elif not isinstance(source, str | os.PathLike):
        raise ArgumentError(
            "The map must be a path, a GeoDataFrame of links or an osmnx graph, not "
            f"{type(source).__name__}."
        )
    elif (path := Path(source)).is_dir():
        links = read_gmns(path, traveller, crs, ledger)
    elif path.name.lower() == "link.csv":
        links = read_gmns(path.parent, traveller, crs, ledger)
    elif (suffix := Source.from_path(source).suffix) == ".graphml":
        links = links_from_graph(read_graphml(source), traveller)
    elif suffix in TABLE_SUFFIXES:
        table = load_table(path, LINK_SCHEMA)
        links = _read_links(table, traveller, crs, ledger)
        if EDGE_COLUMNS.issubset(table.rows.columns) and (nodes := _load_osmnx_nodes(path)):
            links = with_signals(links, signal_nodes(nodes))
    else:
        return read_osm(source, profile, needed_area, ledger)
    if not links.table["accessible"].any():
        raise InputError(
            f"The map has no link open to {traveller.travellers}. "
            f"Choose another kind of traveller with {option('profile')}."
        )
    return network_from_links(links, profile)


def _read_links(table: Table, profile: Profile, crs: str | None, ledger: Ledger) -> Links:
    """Read a table with its own geometry, which holds either osmnx edges or a model's links."""
    if table.rows.empty:
        raise InputError(f"{table.name} has no links.")
    lines, declared_crs = read_geometry(table)
    lines = lines_in_degrees(lines, declared_crs or crs, table.name)
    if EDGE_COLUMNS.issubset(table.rows.columns):
        return links_from_edge_table(table, lines, profile)
    return links_from_table(choose_node_columns(table), lines, profile, ledger, Conventions())


def _load_osmnx_nodes(edges: Path) -> Table | None:
    """Load the nodes from the same GeoPackage, or from a file `nodes` beside the file `edges`."""
    beside = edges.with_name(edges.name.replace("edges", "nodes"))
    candidates = [edges] if edges.suffix.lower() == ".gpkg" else []
    if beside != edges and beside.is_file():
        candidates.append(beside)
    for path in candidates:
        with contextlib.suppress(WrongColumnsError):
            return load_table(path, NODE_SCHEMA)
    return None
