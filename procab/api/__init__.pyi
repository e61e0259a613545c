from .arguments import as_list
from .counting import demand
from .downloading import BoundingBox, Download, download
from .fitting import fit
from .matching import match, match_fixes, stream_matched_fixes, stream_matches, stream_trip_records
from .matrices import write_omx
from .model import HeldOut, Model, add_incidents, count_incidents, load
from .navigation import Navigator, Positions, Table
from .plotting import plot
from .queries import make_query
from .routing import MAX_ALTERNATIVES, answer_query, answer_routes, answer_table, fastest_route
from .segmenting import segment, stream_segments
from .simulating import simulate_town
from .updating import update
from .walking import plot_robot_path, plot_walks
from .warming import warm_up

__all__ = [
    "MAX_ALTERNATIVES",
    "BoundingBox",
    "Download",
    "HeldOut",
    "Model",
    "Navigator",
    "Positions",
    "Table",
    "add_incidents",
    "answer_query",
    "answer_routes",
    "answer_table",
    "as_list",
    "count_incidents",
    "demand",
    "download",
    "fastest_route",
    "fit",
    "load",
    "make_query",
    "match",
    "match_fixes",
    "plot",
    "plot_robot_path",
    "plot_walks",
    "segment",
    "simulate_town",
    "stream_matched_fixes",
    "stream_matches",
    "stream_segments",
    "stream_trip_records",
    "update",
    "warm_up",
    "write_omx",
]
