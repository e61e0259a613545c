from .area import AREA_MARGIN_KM, Area
from .correspondence import Correspondence
from .duplicates import find_duplicates
from .intersections import Intersection, find_intersections
from .link_data import LinkData, TurnData
from .manoeuvres import Guidance, Manoeuvre
from .merging import Merger
from .network import MIN_TOWN_STATES, Amount, Network
from .profiles import PROFILES, profile_named
from .read import Map, read_network
from .repair_names import added_segments, repair_name
from .repairing import apply_repairs
from .repairs import AddedRoad, Junction, Repair, RepairKind, renumber_repairs, select_repairs
from .roads import ROAD_CLASSES, STREET_CLASSES, UNITS_PER_DEGREE, Roads
from .schedules import Calendar, TimedClosures
from .shapes import BEARING_SPAN_M
from .spatial_index import NearbyRoads
from .streets import MAX_SWERVE_M, Streets
from .turn_tables import TURN_SCHEMA
from .turns import (
    MAX_SOFT_TURN_DEGREES,
    MAX_STRAIGHT_DEGREES,
    TurnKind,
    is_decision_point,
    turn_kinds,
)

__all__ = [
    "AREA_MARGIN_KM",
    "BEARING_SPAN_M",
    "MAX_SOFT_TURN_DEGREES",
    "MAX_STRAIGHT_DEGREES",
    "MAX_SWERVE_M",
    "MIN_TOWN_STATES",
    "PROFILES",
    "ROAD_CLASSES",
    "STREET_CLASSES",
    "TURN_SCHEMA",
    "UNITS_PER_DEGREE",
    "AddedRoad",
    "Amount",
    "Area",
    "Calendar",
    "Correspondence",
    "Guidance",
    "Intersection",
    "Junction",
    "LinkData",
    "Manoeuvre",
    "Map",
    "Merger",
    "NearbyRoads",
    "Network",
    "Repair",
    "RepairKind",
    "Roads",
    "Streets",
    "TimedClosures",
    "TurnData",
    "TurnKind",
    "added_segments",
    "apply_repairs",
    "find_duplicates",
    "find_intersections",
    "is_decision_point",
    "profile_named",
    "read_network",
    "renumber_repairs",
    "repair_name",
    "select_repairs",
    "turn_kinds",
]
