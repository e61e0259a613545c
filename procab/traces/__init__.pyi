from .clean import DropReason
from .cuts import SpanFinder
from .fix_parser import has_position
from .fix_table import FixTable
from .fleet import LogParts, SegmentedLogs, no_trips_error, read_trips
from .link_paths import LinkPaths
from .live import OnlineSegmenter, StreamCheck, VehicleStatus
from .logs_on_cluster import FilesOnCluster
from .overlaps import find_duplicate_trips
from .places import Places, read_places
from .queries import EndKind, Ends, Queries, period_key
from .query_stream import read_arriving_queries
from .query_tables import QueryReader
from .reading import Reading
from .records import RECORD_VERSION, TripRecords, check_routes, damaged_record_error
from .segment import IdleLog
from .sources import TraceReader, Traces, as_fixes
from .split import Holdout, held_out_trips, parse_holdout
from .stream import FIX_NUMBER_COLUMNS, Fix, FixReader, StreamInput
from .stream_lines import MAX_LINE_LENGTH, BadFixError
from .thresholds import CAR_THRESHOLDS, TripThresholds
from .tracks import Tracks
from .trips import Trips, batch_slices, hash_rows, unique_ids
from .vehicle_parts import MAX_FIXES_IN_MEMORY

__all__ = [
    "CAR_THRESHOLDS",
    "FIX_NUMBER_COLUMNS",
    "MAX_FIXES_IN_MEMORY",
    "MAX_LINE_LENGTH",
    "RECORD_VERSION",
    "BadFixError",
    "DropReason",
    "EndKind",
    "Ends",
    "FilesOnCluster",
    "Fix",
    "FixReader",
    "FixTable",
    "Holdout",
    "IdleLog",
    "LinkPaths",
    "LogParts",
    "OnlineSegmenter",
    "Places",
    "Queries",
    "QueryReader",
    "Reading",
    "SegmentedLogs",
    "SpanFinder",
    "StreamCheck",
    "StreamInput",
    "TraceReader",
    "Traces",
    "Tracks",
    "TripRecords",
    "TripThresholds",
    "Trips",
    "VehicleStatus",
    "as_fixes",
    "batch_slices",
    "check_routes",
    "damaged_record_error",
    "find_duplicate_trips",
    "has_position",
    "hash_rows",
    "held_out_trips",
    "no_trips_error",
    "parse_holdout",
    "period_key",
    "read_arriving_queries",
    "read_places",
    "read_trips",
    "unique_ids",
]
