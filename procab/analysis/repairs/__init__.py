"""`procab repairs`: where the trips showed the map to be wrong, and what was changed."""

from procab.analysis.repairs.table import PLACE_URL, note_repairs, repair_frame, repair_place

__all__ = ["PLACE_URL", "note_repairs", "repair_frame", "repair_place"]
