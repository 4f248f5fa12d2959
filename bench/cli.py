"""`python -m bench.cli`: how long `hwlab-cli` takes to start, and to convert a 6,000-event trace.

Each figure is the median of interleaved runs. CPU time is printed too, because a busy machine
changes it less than wall time.
"""

import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from edge.client import core
from tests.client.cli_and_tunnel import CLI, KEY, Cli, Tunnel, respond
from tests.client.traces import long_trace

ROUNDS = 9
MAX_START_RATIO = 5
MAX_CONVERSION_SECONDS = 0.5


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def measure(jobs: dict[str, Callable[[], object]]) -> dict[str, float]:
    """Print each job's median wall time and CPU time. Return the median wall times by job."""
    samples: dict[str, list[tuple[float, float]]] = {name: [] for name in jobs}
    for _ in range(ROUNDS):
        for name, job in jobs.items():
            wall, cpu = time.perf_counter(), cpu_seconds()
            job()
            samples[name].append((time.perf_counter() - wall, cpu_seconds() - cpu))
    walls = {}
    for name, taken in samples.items():
        walls[name], cpu = map(statistics.median, zip(*taken, strict=True))
        print(f"{name:36} {walls[name] * 1000:6.0f} ms wall {cpu * 1000:6.0f} ms CPU")
    return walls


def main() -> int:
    small, large = long_trace(1500), long_trace(6000)
    body = json.dumps(large).encode()
    print(f"The 6,000-event trace is {len(body) / 1e6:.1f} MB, and has no repeats.")
    with tempfile.TemporaryDirectory() as home, Tunnel() as server:
        server.faults["GET"] = [respond(200, body)] * ROUNDS
        env = Cli(Path(home), server.url, KEY).env

        def command(*words: str) -> Callable[[], object]:
            return lambda: subprocess.run(words, env=env, check=True, stdout=subprocess.DEVNULL)

        walls = measure(
            {
                "python -c pass": command(sys.executable, "-c", "pass"),
                "hwlab-cli --help": command(CLI, "--help"),
                "hwlab-cli client agent send --help": command(CLI, "client", "agent", "send", "--help"),
                "convert 1,500 events": lambda: core.call("traceView", small, {}),
                "convert 6,000 events": lambda: core.call("traceView", large, {}),
                "agent trace, the whole command": command(CLI, "client", "agent", "trace", "trc_long"),
            }
        )
    ratio, conversion = walls["hwlab-cli --help"] / walls["python -c pass"], walls["convert 6,000 events"]
    print(f"--help takes {ratio:.1f} times a bare Python (target: at most {MAX_START_RATIO}).")
    print(f"6,000 events convert in {conversion:.2f} s (target: under {MAX_CONVERSION_SECONDS}).")
    print(f"Four times the events take {conversion / walls['convert 1,500 events']:.1f} times as long.")
    return 0 if ratio <= MAX_START_RATIO and conversion < MAX_CONVERSION_SECONDS else 1


if __name__ == "__main__":
    sys.exit(main())
