"""The table of roads: what the map says about each, as flat arrays.

An array of shape `(roads, 2)` holds the values of each road's forward and backward segments. The
package's docstring explains how segments are numbered.
"""

from dataclasses import dataclass, field

import numpy as np

from procab._util import Bools, Floats, Ints, are_indices, is_indptr

# `Roads.road_class` indexes this list. Model files store these names, so they must not change.
ROAD_CLASSES = (
    "motorway",
    "trunk",
    "primary",
    "secondary",
    "tertiary",
    "unclassified",
    "residential",
    "living_street",
    "service",
    "link",
    "cycleway",
    "path",
    "footway",
    "steps",
    "ferry",  # or a car train
)
# The classes that are built for motor traffic.
STREET_CLASSES = ROAD_CLASSES[: ROAD_CLASSES.index("cycleway")]
FERRY_CLASS = ROAD_CLASSES.index("ferry")
# Coordinates are integers, at OSM's own precision of about a centimetre.
UNITS_PER_DEGREE = 10_000_000


@dataclass(frozen=True, eq=False)
class Roads:
    """The attributes and shape points of the roads, with one row for each road.

    Attributes:
        way: The id of the road's OSM way, or an index into `LinkData.link_ids`. `Network.way_ids`
            has the ids that users know.
        road_class: An index into `ROAD_CLASSES`.
        name_index: An index into `names`. An unnamed road has the empty name.
        accessible: Whether the profile may use the road, at least at some times.
        roundabout: Whether the road is part of a roundabout.
        start_node: The node at which each segment starts: an OSM id, or an index into
            `LinkData.node_ids`. `Network.start_node_ids` has the ids that users know.
        direction_allowed: Whether each segment runs in a permitted direction.
        speed_limit_kmh: Each segment's speed limit, or the default for its class. On a ferry, the
            speed of the crossing.
        lanes: Each segment's number of lanes.
        signals: The number of traffic signals along each segment and at its end.
        shape_points: The longitude and latitude of all shape points, in `UNITS_PER_DEGREE`.
        shape_indptr: The shape points of road `i` are `shape_indptr[i]:shape_indptr[i + 1]`.
        names: The distinct street names.
        shape_nodes: The OSM id of each shape point. Only a map as drawn in OSM has any.
    """

    way: Ints
    road_class: Ints
    name_index: Ints
    accessible: Bools
    roundabout: Bools
    start_node: Ints
    direction_allowed: Bools
    speed_limit_kmh: Floats
    lanes: Ints
    signals: Ints
    shape_points: Ints
    shape_indptr: Ints
    names: tuple[str, ...]
    shape_nodes: Ints = field(default_factory=lambda: np.zeros(0, np.int64))

    def __post_init__(self) -> None:
        by_road = self.way, self.road_class, self.name_index, self.accessible, self.roundabout
        by_segment = (
            self.start_node,
            self.direction_allowed,
            self.speed_limit_kmh,
            self.lanes,
            self.signals,
        )
        count = len(self)
        if not (
            count > 0
            and all(column.shape == (count,) for column in by_road)
            and all(column.shape == (count, 2) for column in by_segment)
            and are_indices(self.road_class, len(ROAD_CLASSES))
            and are_indices(self.name_index, len(self.names))
            and (np.isfinite(self.speed_limit_kmh) & (self.speed_limit_kmh > 0)).all()
            and self.shape_points.shape == (len(self.shape_points), 2)
            and (np.abs(self.shape_points / UNITS_PER_DEGREE) <= [180, 90]).all()
            and self.shape_nodes.shape in ((0,), (len(self.shape_points),))
            and self.shape_indptr.shape == (count + 1,)
            and is_indptr(self.shape_indptr, len(self.shape_points), min_size=2)
        ):
            raise ValueError("the columns of the roads do not fit together")

    def __len__(self) -> int:
        return len(self.way)

    def node_ids(self, points: Ints) -> Ints:
        """Return the OSM id of each of some shape points; 0 if the map has none."""
        return self.shape_nodes[points] if len(self.shape_nodes) else np.zeros_like(points)
