"""What a route may depend on beside the map: the hour, the driver, labels and incidents.

trip_context    each trip's level of each factor: its period, its vehicle and the user's labels
periods         the periods of the week
incidents       closures and delays, as arrays
closures        the road closures of a list of ways
incident_file   the reader of incidents, with `locations` for where and `time_spans` for when
duplicates      incidents on roads that an added road duplicates
attributes      the reader of the user's own road attributes
changes         the reader of a scenario's changes to attributes and coefficients
relocation      incidents and attributes, carried between a drawn and a repaired map
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
