from .batches import PreparedTrips, matched_batches
from .calibration import GpsCalibration, calibrate
from .checkpoints import MatchCheckpoints, remove_checkpoints
from .failures import why_no_path
from .fix_legs import cut_at_fixes
from .frames import fix_frame, trip_frame
from .inputs import TraceInputs
from .live_shifts import ShiftMonitor
from .matcher import BATCH_FIXES, Matcher
from .matches import MatchedTracks, Matches, Unmatched
from .motion import Motion
from .observed_paths import to_observed_paths
from .position_checks import check_shifts
from .prior import LearnedRoutePrior
from .relocation import onto_repaired
from .shift_search import are_on_map
from .trip_source import TripSource

__all__ = [
    "BATCH_FIXES",
    "GpsCalibration",
    "LearnedRoutePrior",
    "MatchCheckpoints",
    "MatchedTracks",
    "Matcher",
    "Matches",
    "Motion",
    "PreparedTrips",
    "ShiftMonitor",
    "TraceInputs",
    "TripSource",
    "Unmatched",
    "are_on_map",
    "calibrate",
    "check_shifts",
    "cut_at_fixes",
    "fix_frame",
    "matched_batches",
    "onto_repaired",
    "remove_checkpoints",
    "to_observed_paths",
    "trip_frame",
    "why_no_path",
]
