from .attributes import read_attributes
from .changes import (
    OPERATIONS,
    Assignment,
    Assignments,
    AttributeChange,
    entered_segments,
    read_changes,
    read_coefficients,
    read_values,
)
from .closures import read_closures
from .incident_file import IncidentTables, read_incidents
from .incidents import DEFAULT_INCIDENT_COST, IncidentKind, Incidents
from .locations import NotOnMapError, SegmentLocator
from .periods import Periods
from .relocation import (
    attributes_onto_repaired,
    incidents_onto_drawn,
    incidents_onto_repaired,
)
from .trip_context import PERIOD, VEHICLE, TripContext

__all__ = [
    "DEFAULT_INCIDENT_COST",
    "OPERATIONS",
    "PERIOD",
    "VEHICLE",
    "Assignment",
    "Assignments",
    "AttributeChange",
    "IncidentKind",
    "IncidentTables",
    "Incidents",
    "NotOnMapError",
    "Periods",
    "SegmentLocator",
    "TripContext",
    "attributes_onto_repaired",
    "entered_segments",
    "incidents_onto_drawn",
    "incidents_onto_repaired",
    "read_attributes",
    "read_changes",
    "read_closures",
    "read_coefficients",
    "read_incidents",
    "read_values",
]
