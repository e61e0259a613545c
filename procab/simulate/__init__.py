"""A made-up town, drivers with known preferences, and their noisy GPS logs.

`files` runs a simulation: `town` draws the map, `drivers` and `commuters` choose destinations and
routes, `effects` varies the costs, `gps` drives each route, and `fleet` joins the trips into logs.

A seed must always give the same files, so the order of the random draws must not change.
"""

from procab.simulate.files import write_simulation
from procab.simulate.gps import GpsLogger
from procab.simulate.town import is_simulated

__all__ = ["GpsLogger", "is_simulated", "write_simulation"]
