"""The page at `/`, which asks the JSON API for routes and forecasts and draws them on a map.

Its scripts import the map from `report/page/`. `handler` writes all of them into one document.
"""

from procab.server.page.handler import ROUTES

__all__ = ["ROUTES"]
