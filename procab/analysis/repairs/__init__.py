"""`procab repairs`: where the trips showed the map to be wrong, and what was changed."""

from procab.analysis.repairs.table import note_repairs, repair_frame

__all__ = ["note_repairs", "repair_frame"]
