"""The cost of `fit` for one simulated commuter, who keeps to habitual routes on a large real map.

python benchmarks/small_fleet.py FOLDER

FOLDER holds true-routes/seattle/map.osm.pbf.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from measuring import procab_command

import procab
from procab.core.paths import Walks
from procab.network import read_network
from procab.simulate.commuters import Commuter
from procab.simulate.drivers import Drivers
from procab.simulate.files import START_TIME
from procab.simulate.fleet import simulate_logs
from procab.simulate.gps import GpsLogger

SEATTLE = "true-routes/seattle/map.osm.pbf"
TRIPS = 419
PREFERENCES = {
    "km of trunk": 4.0,
    "km of primary": 6.0,
    "km of residential": 9.0,
    "straight on": 0.3,
    "left": 2.0,
    "sharp left": 3.0,
    "right": 1.2,
    "sharp right": 2.5,
    "u-turn": 6.0,
}
# The driver's habits, which no feature explains, add a log-normal share to each segment's cost.
HABIT_SD = 1.0


def simulate_commuter(roads):
    """Simulate the driver's log, and return it with the mean length of a trip in km."""
    rng = np.random.default_rng(0)
    network = read_network(roads)
    drivers = Drivers(network, rng, PREFERENCES)
    habit = 1 + rng.lognormal(-1, HABIT_SD, network.turns.size)
    walks = drivers.walks
    drivers.walks = Walks(walks.hierarchy, walks.cost * habit[network.turns.target])
    commuters = [Commuter(drivers)]
    logs, trips = simulate_logs(
        drivers, 1, TRIPS, GpsLogger(10, 5), START_TIME, rng, commuters=commuters
    )
    state_km = network.shapes.length[network.state_segment] / 1000
    return logs, np.mean([state_km[trip.states].sum() for trip in trips])


def main(data):
    roads = data / SEATTLE
    logs, km = simulate_commuter(roads)
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "commuter.csv")
        model = Path(scratch, "commuter.procab")
        logs.to_csv(path, index=False)
        cost = procab_command("fit", path, "--map", roads, "-o", model, "-q", "-j", 1)
        steps = procab.load(model).fitted.training.evaluations
    print(f"fit, {TRIPS} simulated trips of {km:.0f} km in Seattle: {cost}, {steps:,} steps")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
