"""OSRM's HTTP protocol, so that its clients can ask procab instead.

`handler` receives a URL, and `request` parses it by the grammars in `options`. The services
`route`, `table`, `match` and `nearest` ask the API's `Navigator`. Its results are written
by `route_objects`, `steps` and `waypoints`, with the lines of `geometry`.
"""

from procab.server.osrm.handler import ROUTES

__all__ = ["ROUTES"]
