"""The limits of the server and of its JSON API. docs/server.md states them."""

MAX_BODY_BYTES = 2**20
MAX_URL_BYTES = 2**17
MAX_FIXES = 5000
MAX_TRIPS = 100
MAX_FIELDS = 40
MAX_TEXT_LENGTH = 200
MAX_VEHICLES = 10_000
MAX_INCIDENTS = 1000
# The answer to a tracked fix may hold a way round each incident.
MAX_FIXES_TIMES_INCIDENTS = 50_000
# A tracked vehicle that has been silent for this long gives up its place to a new one.
MAX_SILENCE_S = 3600.0
# Beyond either of these, a request is shed.
MAX_REQUESTS_UNDER_WAY = 256
MAX_WAIT_S = 10.0
MAX_BODY_WAIT_S = 15.0
# This is longer than the minute for which proxies commonly keep a connection.
MAX_IDLE_S = 75.0
MAX_SHUTDOWN_S = 25.0
