"""OSRM's HTTP protocol, so that its clients can ask procab instead.

`request` parses a URL by the grammars in `options`. `services` asks the API's `Navigator`, and
writes its results as the objects of `routes`, `steps` and `waypoints`, with the lines of
`geometry`.
"""

from procab.server.osrm.handler import ROUTES

__all__ = ["ROUTES"]
