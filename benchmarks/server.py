"""The latency, the rate and the memory of `procab serve`, beside `osrm-routed`.

python benchmarks/server.py MODEL LOGS [--map MAP --peers PYTHON] [--requests N] [--soak N]

The routes run between the ends of the trips in LOGS. PYTHON is an interpreter that has
osrm-bindings. The clients are one thread of this script, on the same machine, and each asks again
as soon as it has its answer. All servers listen on loopback.
"""

import argparse
import itertools
import json
import re
import selectors
import shutil
import socket
import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import psutil
from measuring import PROCAB, queries_of

CLIENTS = 32
OSRM_OPTIONS = "overview=full&geometries=polyline6&generate_hints=false"


class Server(NamedTuple):
    """A running server's port and process."""

    port: int
    process: psutil.Process

    @property
    def cpu_s(self):
        return sum(self.process.cpu_times()[:2])


class Client:
    """One connection, with one request at a time."""

    def __init__(self, port, selector):
        self.port = port
        self.selector = selector
        self.connect()

    def connect(self):
        self.socket = socket.create_connection(("127.0.0.1", self.port))
        self.selector.register(self.socket, selectors.EVENT_READ, self)

    def close(self):
        self.selector.unregister(self.socket)
        self.socket.close()

    def send(self, request):
        self.received = b""
        self.began = time.perf_counter()
        self.socket.sendall(request)

    def receive(self):
        """Read what has arrived. Once the answer is whole, return its status and its body."""
        block = self.socket.recv(2**18)
        if not block:
            raise ConnectionError("The server dropped a request.")
        self.received += block
        head, _, body = self.received.partition(b"\r\n\r\n")
        length = re.search(rb"(?i)content-length: (\d+)", head)
        if not (length and len(body) == int(length[1]) > 0):
            return None
        # osrm-routed closes a connection after 512 requests, which it counts down.
        if re.search(rb"(?i)connection: close|keep-alive: .*max=[01]\b", head):
            self.close()
            self.connect()
        return int(head[9:12]), body


def exchange(server, requests, clients):
    """Send all the requests, and yield each answer's seconds, status and body."""
    requests = iter(requests)
    with selectors.DefaultSelector() as selector:
        for request in itertools.islice(requests, clients):
            Client(server.port, selector).send(request)
        while selector.get_map():
            for key, _ in selector.select():
                client = key.data
                if answer := client.receive():
                    yield time.perf_counter() - client.began, *answer
                    if request := next(requests, None):
                        client.send(request)
                    else:
                        client.close()


def json_requests(queries):
    """Ask the JSON API for each route, with its time and its vehicle."""
    for row in queries.itertuples():
        ends = {"from": f"{row.from_lat},{row.from_lon}", "to": f"{row.to_lat},{row.to_lon}"}
        body = json.dumps(ends | {"time": str(row.time), "vehicle": str(row.vehicle)})
        head = f"POST /api/route HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}"
        yield f"{head}\r\n\r\n{body}".encode()


def osrm_requests(queries):
    for row in queries.itertuples():
        points = f"{row.from_lon:f},{row.from_lat:f};{row.to_lon:f},{row.to_lat:f}"
        target = f"/route/v1/driving/{points}?{OSRM_OPTIONS}"
        yield f"GET {target} HTTP/1.1\r\nHost: localhost\r\nConnection: keep-alive\r\n\r\n".encode()


def repeated(requests, count):
    return itertools.islice(itertools.cycle(requests), count)


def measure(name, server, requests, count):
    requests = list(requests)
    # The first pass meets every period and vehicle once, and each of those is an elimination.
    answered = [
        request
        for request, (_, status, _) in zip(requests, exchange(server, requests, 1), strict=True)
        if status == 200
    ]
    for clients, total in ((1, count // 5), (CLIENTS, count)):
        cpu_s = server.cpu_s
        began = time.perf_counter()
        answers = [each[:2] for each in exchange(server, repeated(answered, total), clients)]
        rate = total / (time.perf_counter() - began)
        seconds, statuses = np.array(answers).T
        median, tail = 1000 * np.quantile(seconds, [0.5, 0.99])
        print(
            f"{name}, {clients} at a time: median {median:.2f} ms, 99% within {tail:.1f} ms, "
            f"{rate:,.0f} a second, {1000 * (server.cpu_s - cpu_s) / total:.2f} CPU ms each, "
            f"{(statuses != 200).sum()} errors"
        )


def compare_with_command(server, model, queries):
    """Count the answers under load that equal the command's, apart from `id` and the order."""

    def canonical(feature):
        own = {"id", "time", "vehicle"}
        properties = {key: value for key, value in feature["properties"].items() if key not in own}
        return json.dumps([properties, feature["geometry"]])

    command = [*PROCAB, "predict-route", model, "-", "-q"]
    lines = subprocess.check_output(command, input=queries.to_csv(index=False).encode())
    expected = {canonical(json.loads(line)) for line in lines.splitlines()}
    answers = exchange(server, json_requests(queries), CLIENTS)
    same = sum(canonical(json.loads(body)["features"][0]) in expected for *_, body in answers)
    print(f"Answers that equal the command's: {same:,} of {len(queries):,}")


def soak(server, queries, count):
    """Follow the memory through many requests, of which no two are the same."""
    random = np.random.default_rng(0)
    points = ["from_lat", "from_lon", "to_lat", "to_lon"]

    def requests():
        while True:
            noise = random.normal(0, 0.001, (len(queries), len(points)))
            yield from json_requests(queries.assign(**(queries[points] + noise).round(6)))

    errors = 0
    megabytes = []
    answers = exchange(server, itertools.islice(requests(), count), CLIENTS)
    for number, (_, status, _) in enumerate(answers, 1):
        errors += status != 200
        if number % 100 == 0:
            megabytes.append(server.process.memory_info().rss / 2**20)
        if number % (count // 10) == 0:
            level = statistics.median(megabytes)
            print(f"Up to {number:,} requests: {level:.0f} MB, {errors} errors", flush=True)
            megabytes.clear()


@contextmanager
def running(*command):
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def procab_server(model):
    with running(*PROCAB, "serve", model, "--port", 0, "-q") as process:
        port = int(process.stdout.readline().rpartition(":")[2])
        yield Server(port, psutil.Process(process.pid))


@contextmanager
def osrm_server(peers, roads):
    where = "import osrm; print(osrm.__file__)"
    home = Path(subprocess.check_output([peers, "-c", where], text=True).strip()).parent
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copy(roads, Path(folder, "map.osm.pbf"))
        graph = f"{folder}/map.osrm"
        extract = [home / "bin/osrm-extract", "--profile", home / "share/profiles/car.lua", copy]
        for command in (extract, [home / "bin/osrm-contract", graph]):
            subprocess.run(command, check=True, capture_output=True)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        options = "--ip", "127.0.0.1", "--port", port, "--verbosity", "ERROR"
        with running(home / "bin/osrm-routed", graph, *options) as process:
            while process.poll() is None:
                with (
                    suppress(ConnectionRefusedError),
                    socket.create_connection(("127.0.0.1", port)),
                ):
                    break
                time.sleep(0.1)
            yield Server(port, psutil.Process(process.pid))


def main(model, logs, roads=None, peers=None, requests=10_000, soak_requests=0):
    queries = queries_of(pd.read_csv(logs))
    with procab_server(model) as server:
        measure("procab, JSON", server, json_requests(queries), requests)
        measure("procab, OSRM's protocol", server, osrm_requests(queries), requests)
        compare_with_command(server, model, queries)
        print(f"procab's memory: {server.process.memory_info().rss / 2**20:.0f} MB")
        if soak_requests:
            soak(server, queries, soak_requests)
    if peers:
        with osrm_server(peers, roads) as server:
            measure("osrm-routed", server, osrm_requests(queries), requests)
            print(f"osrm-routed's memory: {server.process.memory_info().rss / 2**20:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("logs")
    parser.add_argument("--map", dest="roads")
    parser.add_argument("--peers")
    parser.add_argument("--requests", type=int, default=10_000)
    parser.add_argument("--soak", dest="soak_requests", type=int, default=0)
    main(**vars(parser.parse_args()))
