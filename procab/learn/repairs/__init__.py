"""Repair the map where the trips show it to be wrong.

`residuals` finds the fixes that a match does not explain, and `witnesses` sets aside shifted trips
and copies. Where several trips have such fixes, `proposals` suggests a road: `centrelines` traces
it, and `junctions` joins it to the network.
`trial` decides which of those roads, and which closed segments and banned turns, the trips need.
`search` repeats these steps, and collects the results in `changes`. `rematching` then brings the
trips onto the repaired network, and `evidence` lists those that drove each repair.
"""

from procab.learn.repairs.changes import numbered_in_order
from procab.learn.repairs.evidence import describe_repairs, with_evidence
from procab.learn.repairs.rematching import Rematcher
from procab.learn.repairs.search import repair_map

__all__ = ["Rematcher", "describe_repairs", "numbered_in_order", "repair_map", "with_evidence"]
