"""Repair the map where the trips show it to be wrong.

`residuals` finds the fixes that a match does not explain. Where many trips have such fixes,
`centrelines` traces the line that they followed, and `junctions` joins it to the network. `trial`
matches those parts of the trips with and without the candidates, and keeps the ones that enough
trips need. `search` repeats that, and `changes` collects the results.
"""

from procab.learn.repairs.evidence import with_evidence
from procab.learn.repairs.search import repair_map

__all__ = ["repair_map", "with_evidence"]
