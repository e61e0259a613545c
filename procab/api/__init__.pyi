from .counting import demand
from .downloading import BoundingBox, Download, download
from .fitting import fit
from .matching import match, match_fixes, stream_matched_fixes, stream_matches, stream_trip_records
from .matrices import write_omx
from .model import HeldOut, Model, load
from .plotting import plot
from .queries import make_query
from .routing import answer_query, answer_routes, answer_table
from .segmenting import segment, stream_segments
from .simulating import simulate_town
from .walking import plot_robot_path, plot_walks

__all__ = [
    "BoundingBox",
    "Download",
    "HeldOut",
    "Model",
    "answer_query",
    "answer_routes",
    "answer_table",
    "demand",
    "download",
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
    "write_omx",
]
