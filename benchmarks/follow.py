"""The speed and the memory of `procab follow`, through its pipes, on one core.

python benchmarks/follow.py MODEL LOGS [--vehicles 200] [--fixes 1000000]

The trips of LOGS are driven again by --vehicles vehicles at once, each trip under a new id. The
first fixes are then followed again with known destinations, and with incidents in force on ways
that are drawn at random.
"""

import argparse
import itertools
import os
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import PROCAB

import procab
from procab.context import IncidentKind
from procab.traces import read_trips

WARM_UP_FIXES = 1000
TIMED_FIXES = 10_000
MAX_REPEATED_FIXES = 40_000
INCIDENTS = 100


def csv_lines(trips, vehicles, with_destinations=False):
    """Yield a header, and then fixes for ever. A trip keeps its time of day and its weekday."""
    fixes = np.column_stack([trips.column(name) for name in ("time", "lat", "lon")])
    numbers = itertools.count()

    def vehicle():
        for number in numbers:
            trip = number % len(trips)
            rows = fixes[trips.indptr[trip] : trips.indptr[trip + 1]].tolist()
            destination = ",{1},{2}".format(*rows[-1]) if with_destinations else ""
            for fix in rows:
                yield "{},{:.0f},{},{}{}\n".format(number, *fix, destination).encode()

    yield (
        b"vehicle,time,lat,lon,to_lat,to_lon\n" if with_destinations else b"vehicle,time,lat,lon\n"
    )
    for each in itertools.cycle([vehicle() for _ in range(vehicles)]):
        yield next(each)


def start_follow(model, *options):
    def one_core():
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

    command = [*PROCAB, "follow", model, "-q", *options]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen(command, preexec_fn=one_core, **pipes)


def resident_megabytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("VmRSS:")[1].split()[0]) / 1024


def cpu_seconds(process):
    user, system = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def write_incidents(model, path):
    """Put incidents of every kind, without a start or an end, on ways that are open to cars."""
    network = procab.load(model).fitted.network.drawn
    ways = np.unique(network.way_ids[network.state_segment])
    chosen = np.random.default_rng(0).choice(ways, INCIDENTS, replace=False)
    kinds = np.resize([kind.value for kind in IncidentKind], INCIDENTS)
    pd.DataFrame({"kind": kinds, "way": chosen}).to_csv(path, index=False)


def measure_latency(model, stream):
    with start_follow(model) as process:
        process.stdin.write(next(stream))
        latencies_ms = []
        for line in itertools.islice(stream, WARM_UP_FIXES + TIMED_FIXES):
            sent = time.perf_counter()
            process.stdin.write(line)
            process.stdin.flush()
            process.stdout.readline()
            latencies_ms.append(1000 * (time.perf_counter() - sent))
        process.stdin.close()
    median, p99 = np.percentile(latencies_ms[WARM_UP_FIXES:], [50, 99])
    print(f"One fix at a time: {median:.2f} ms, and {p99:.2f} ms at the 99th percentile")


def measure_throughput(model, stream, fixes, *options):
    with start_follow(model, *options) as process:

        def feed():
            process.stdin.writelines(itertools.islice(stream, fixes + 1))
            process.stdin.flush()

        threading.Thread(target=feed).start()
        hazards = 0
        for count, answer in enumerate(itertools.islice(process.stdout, fixes), 1):
            hazards += answer.count(b'"way_round"')
            if count == 1:
                began = cpu_seconds(process)
            elif count % (fixes // 5) == 0:
                rate = count / (cpu_seconds(process) - began)
                megabytes = resident_megabytes(process)
                print(
                    f"{count:>9,} fixes: {rate:,.0f} a CPU second, {megabytes:.0f} MB", flush=True
                )
        process.stdin.close()
    return hazards / fixes


def main(model, logs, vehicles=200, fixes=1_000_000):
    trips = read_trips(logs, None, procab.Ledger())
    measure_latency(model, csv_lines(trips, vehicles))
    print("follow:")
    measure_throughput(model, csv_lines(trips, vehicles), fixes)
    fixes = min(fixes, MAX_REPEATED_FIXES)
    print("follow, with known destinations:")
    measure_throughput(model, csv_lines(trips, vehicles, with_destinations=True), fixes)
    print(f"follow, with {INCIDENTS} incidents in force:")
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "incidents.csv")
        write_incidents(model, path)
        stream = csv_lines(trips, vehicles)
        hazards = measure_throughput(model, stream, fixes, "--incidents", path)
    print(f"A fix has {hazards:.1f} hazards on average")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("logs")
    parser.add_argument("--vehicles", type=int, default=200)
    parser.add_argument("--fixes", type=int, default=1_000_000)
    main(**vars(parser.parse_args()))
