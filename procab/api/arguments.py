"""Convert the Python objects that users pass into those that the packages below take."""

import os
import re
from collections.abc import Iterable
from typing import Any, Protocol, runtime_checkable

from procab._util import ArgumentError, AssumptionWarning, PathLike, warn
from procab.io import FIX_SCHEMA, DataFrame, pd
from procab.traces import Reading

TableLike = PathLike | DataFrame

# When movingpandas splits a trajectory, it adds a number or a time to the id of each part.
SPLIT_SUFFIX = re.compile(r"(_\d+|_\d{4}-\d\d-\d\d [\d:.+-]+)$")


@runtime_checkable
class Trajectories(Protocol):
    """A movingpandas `Trajectory` or `TrajectoryCollection`, known without importing them."""

    def to_point_gdf(self, return_orig_tz: bool = ...) -> "pd.DataFrame": ...


Traces = TableLike | Trajectories | Iterable[TableLike | Trajectories]


def as_names(names: str | Iterable[str]) -> tuple[str, ...]:
    """Return several names as a tuple. One string may list them with commas between."""
    parts = names.split(",") if isinstance(names, str) else names
    return tuple(name.strip() for name in parts if name.strip())


def as_list(items: Any) -> list[Any]:
    """Return one string, path or table, or several, as a list."""
    is_single = isinstance(items, str | pd.DataFrame) or not isinstance(items, Iterable)
    return [items] if is_single else list(items)


def as_tables(traces: Traces, reading: Reading | None) -> list[TableLike]:
    """Return the traces as a list of paths and DataFrames."""
    reading = reading or Reading()
    if not isinstance(reading, Reading):
        raise ArgumentError(f"`reading` must be a procab.Reading, not {type(reading).__name__}.")
    if isinstance(traces, str | pd.DataFrame | Trajectories) or not isinstance(traces, Iterable):
        return [_as_table(traces, reading)]
    return [_as_table(item, reading) for item in traces]


def _as_table(item: object, reading: Reading) -> TableLike:

    from procab.io import named_columns

    if isinstance(item, str | os.PathLike | pd.DataFrame):
        return item
    if not isinstance(item, Trajectories):
        raise ArgumentError(
            "`traces` must be paths, DataFrames or movingpandas trajectories, not "
            f"{type(item).__name__}."
        )
    trajectories = getattr(item, "trajectories", [item])
    if not trajectories:
        raise ArgumentError("The TrajectoryCollection holds no trajectory.")
    fixes = pd.concat(_trajectory_fixes(trajectory) for trajectory in trajectories)
    id_column = trajectories[0].traj_id_col_name
    roles = FIX_SCHEMA.match_roles(map(str, fixes.columns), named_columns(reading.columns))
    # Each trajectory is one trip, unless its id is already known as that of a vehicle.
    if id_column not in roles.values():
        fixes = fixes.rename(columns={id_column: "vehicle" if "trip" in roles else "trip"})
    elif roles.get("vehicle") == id_column and _are_split_parts(trajectories):
        warn(
            "The trajectories are taken as the parts that a movingpandas splitter made, so "
            f"{trajectories[0].id!r} is a trip of the vehicle {_unsplit_id(trajectories[0])!r}.",
            AssumptionWarning,
        )
        fixes[roles.get("trip", "trip")] = fixes[id_column]
        fixes[id_column] = fixes[id_column].map({t.id: _unsplit_id(t) for t in trajectories})
    return fixes.reset_index(drop=True)


def _unsplit_id(trajectory: Any) -> str:
    return SPLIT_SUFFIX.sub("", str(trajectory.id))


def _are_split_parts(trajectories: list[Any]) -> bool:
    """Tell the parts of split trajectories from vehicles that are named `car_1`, `car_2` and so on.

    The parts of one trajectory follow one another in time, whereas a fleet's logs overlap.
    """
    spans = pd.DataFrame(
        [(_unsplit_id(t), t.get_start_time(), t.get_end_time()) for t in trajectories],
        columns=["vehicle", "start", "end"],
    ).sort_values("start")
    previous_end = spans.groupby("vehicle")["end"].shift()
    return bool(
        all(SPLIT_SUFFIX.search(str(trajectory.id)) for trajectory in trajectories)
        and previous_end.notna().any()
        and not (spans["start"] < previous_end).any()
    )


def _trajectory_fixes(trajectory: Any) -> "pd.DataFrame":
    """Return a trajectory's points, with its time index and its moving object as columns."""
    points: pd.DataFrame = trajectory.to_point_gdf(return_orig_tz=True)
    points = points.assign(time=points.index)
    return points if trajectory.obj_id is None else points.assign(vehicle=trajectory.obj_id)
