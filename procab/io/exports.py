"""What the paths in an export say of its files: which are logs, their vehicles and partitions."""

import fnmatch
import glob
import re
from collections import Counter
from functools import lru_cache
from itertools import takewhile
from os.path import abspath, dirname, isdir, normpath, split, splitext
from pathlib import PurePath
from urllib.parse import unquote

from procab._util import InputError, PathLike
from procab.io.files import AMBIGUOUS_SUFFIXES, LOG_SUFFIXES, STANDARD_STREAM, Source

# The indexes of GeoLife and cabspotting, and a phone's other sensors, whose x and y are no place.
OTHER_FILES = re.compile(
    r"(?i)labels\.txt|_cabs\.txt|\w*(accelerat|accelero|gyro|magneto|gravity)\w*\.csv"
)
# In an export of such recordings, the tables are mostly indexes and summaries.
RECORDING_SUFFIXES = {".fit", ".gpx", ".tcx"}
PLANNED_FOLDERS = {"routes", "courses", "planned"}
# A file that is read with a shapefile or a GeoPackage.
COMPANION = re.compile(r"(?i)(.*)(?:\.(?:shx|dbf|prj|cpg|sbn|sbx|qix|qmd|shp\.xml)|-wal|-shm)")
PARTITION = re.compile(r"(\w[\w .%-]*)=(.*)")
# Any other partition may tell vehicles apart.
TIME_PARTITION = re.compile(r"(?i)(\w*(year|month|week|day|date|hour)|dt|ds|trip\w*)=.*")
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
# How Spark and Dask, Hive, Athena and Arrow name the parts of one data set.
PART_NAME = re.compile(
    r"part[-.]([mr]-)?\d|00\d{4}_\d(_copy_\d+)?(\.gz)?$|\d{8}_\d{6}_\d{5}_\w{5}[-_]"
    r"|[\da-f]{32}-\d+\.parquet"
)
# DuckDB's and Polars' names, which mean the same only in the folder of a data set.
PLAIN_PART_NAME = re.compile(r"data(_\d+)?|0+|0\d{7}")
# Where Delta Lake, Hudi and Iceberg record which of a table's files are current.
TRANSACTION_LOGS = ("_delta_log/*", "../_delta_log/*", ".hoodie/*", "../metadata/*.metadata.json")


def describe_export(files: list[Source], path: PathLike) -> None:
    """Set `is_log`, `needs_times` and `partitions` of the files that were found at one path."""
    root = _folders(abspath(path if isdir(path) else dirname(path)))
    # Of the folders above the path, only the adjoining partitions are the data set's.
    above = [] if str(path) == STANDARD_STREAM else _last_partitions(root)
    has_recordings = any(source.suffix in RECORDING_SUFFIXES for source in files)
    planned = []
    for source in files:
        folder, name = split(abspath(source.name))
        below = _folders(folder)[len(root) :]
        pairs = filter(None, map(PARTITION.fullmatch, [*above, *below]))
        source.partitions = {
            unquote(pair[1]): None if pair[2] == NULL_PARTITION else unquote(pair[2])
            for pair in pairs
        }
        if source.found_in_folder:
            # Hive and Athena give their files no suffix, and Spark may give them a count.
            is_part = bool(source.partitions or PART_NAME.match(name))
            is_log = source.suffix in LOG_SUFFIXES or (is_part and source.suffix in ("", ".c000"))
            source.is_log = is_log and not OTHER_FILES.fullmatch(name)
            source.needs_times |= source.suffix in AMBIGUOUS_SUFFIXES
            source.needs_times |= has_recordings and source.suffix in (".csv", ".txt", ".geojson")
            if not PLANNED_FOLDERS.isdisjoint(map(str.lower, below)):
                planned.append(source)
    # Beside recorded activities, a route without times was only planned.
    if any(source.suffix in RECORDING_SUFFIXES for source in {*files} - {*planned}):
        for source in planned:
            source.needs_times = True


def without_companions(sources: list[Source]) -> list[Source]:
    """Leave out the files that are read as parts of a shapefile or a GeoPackage in the list."""
    mains = {splitext(s.name)[0] for s in sources if s.suffix == ".shp"}
    mains |= {source.name for source in sources if source.suffix == ".gpkg"}
    matches = filter(None, (COMPANION.fullmatch(source.name) for source in sources if mains))
    companions = {match[0] for match in matches if match[1] in mains}
    return [source for source in sources if source.name not in companions]


def name_vehicles(logs: list[Source]) -> None:
    """Name a vehicle after each file or data set, with as much of its path as tells it apart."""
    owners = {log: _owner(log) for log in logs}
    stems = dict(owners.values())
    counts = Counter(stems.values())
    ends = {path: _path_ends(path) for path, stem in stems.items() if counts[stem] > 1}
    counts.update(end for path in ends for end in ends[path] if end != stems[path])
    for log, (path, stem) in owners.items():
        labels = [stem, *ends.get(path, ())]
        log.vehicle = next((label for label in labels if counts[label] == 1), labels[-1])


def _owner(log: Source) -> tuple[tuple[str, ...], str]:
    """Return the path and the stem of what stands for a log's vehicle."""
    folder, name = split(abspath(log.name))
    folders = _folders(folder)
    # GeoLife has USER/Trajectory/DAY.plt, and a user is the same wherever the folder lies.
    if log.suffix == ".plt" and len(folders) > 1 and folders[-1].lower() == "trajectory":
        return folders[-2:-1], folders[-2]
    data_set = tuple(each for each in folders if not TIME_PARTITION.fullmatch(each))
    in_data_set = _last_partitions(folders) or folder.endswith(".parquet")
    is_part = PART_NAME.match(name) or (in_data_set and PLAIN_PART_NAME.fullmatch(log.stem))
    if data_set and is_part:
        return data_set, data_set[-1].removesuffix(".parquet").rpartition("=")[2]
    return (*folders, name), log.stem


def refuse_transaction_logs(sources: list[Source]) -> None:
    """Refuse a table whose folder also keeps the files of rows that were changed or deleted."""
    in_folder = {dirname(source.name): source for source in sources if source.suffix == ".parquet"}
    tables = {}
    for folder, source in in_folder.items():
        depth = len(_last_partitions(_folders(abspath(folder))))
        tables[normpath(PurePath(folder, "../" * depth))] = source
    for table, source in tables.items():
        for pattern in (normpath(f"{glob.escape(table)}/{log}") for log in TRANSACTION_LOGS):
            if fnmatch.filter(source.archive, pattern) or glob.glob(pattern):
                raise InputError(
                    f"{source.name} belongs to a Delta Lake, Hudi or Iceberg table, whose files "
                    "may hold deleted rows. Export the table to a new folder, as plain Parquet."
                )


@lru_cache(256)
def _folders(absolute_path: str) -> tuple[str, ...]:
    return PurePath(absolute_path).parts[1:]


@lru_cache(256)
def _last_partitions(folders: tuple[str, ...]) -> list[str]:
    return list(takewhile(PARTITION.fullmatch, reversed(folders)))[::-1]


def _path_ends(path: tuple[str, ...]) -> list[str]:
    return ["/".join(path[start:]) for start in reversed(range(len(path)))]
