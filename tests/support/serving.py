"""Ask a running server."""

import socket
import time
from urllib.parse import urlsplit

import requests

TOKEN = "the-token-of-the-tests"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
ENDS = {"from": "36.004,-40.005", "to": "35.996,-39.994"}


def ask(server, path, body=None, method=None, **options):
    """GET a path, or POST a body to it as JSON. The environment's proxies are not used."""
    method = method or ("GET" if body is None else "POST")
    with requests.Session() as session:
        session.trust_env = False
        return session.request(method, server.url + path, json=body, timeout=120, **options)


def features(response):
    assert response.status_code == 200, response.text
    return response.json()["features"]


def connect(server):
    return socket.create_connection(("127.0.0.1", urlsplit(server.url).port), timeout=120)


def raw(server, request):
    """Send bytes as they are, and return the first line of the answer."""
    with connect(server) as connection, connection.makefile("rb") as answer:
        connection.sendall(request)
        return answer.readline()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
