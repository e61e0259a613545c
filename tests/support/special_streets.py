"""Simulated towns in which drivers seek or avoid some streets, or none."""

import numpy as np

import procab
from procab.core.paths import Walks
from procab.network import read_network
from procab.simulate.drivers import Drivers
from procab.simulate.files import START_TIME
from procab.simulate.fleet import simulate_logs
from procab.simulate.gps import GpsLogger
from procab.simulate.town import write_town


def fit_town(folder, seed, cost_per_km, blocks=20, trips=400):
    """Fit a model to the GPS logs of drivers to whom the named streets cost so much more."""
    rng = np.random.default_rng(seed)
    path = folder / f"{seed}.osm.pbf"
    write_town(path, blocks, rng)
    network = read_network(path)
    drivers = Drivers(network, rng)
    entered = network.turn_segments[1]
    extra = np.array([cost_per_km.get(name, 0) for name in network.street_names(entered)])
    cost = drivers.walks.cost + extra * network.shapes.length[entered] / 1000
    drivers.walks = Walks(drivers.walks.hierarchy, cost)
    logs, _ = simulate_logs(drivers, 10, trips, GpsLogger(10, 5), START_TIME, rng)
    return procab.fit(logs, path)
