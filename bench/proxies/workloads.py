"""What is measured. A workload is a function that measures one proxy once, and returns figures by name."""

import gzip
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from http.client import HTTPException
from statistics import median

from bench.proxies.load import STREAM, WEBSOCKET, bytes_per_idle_stream, requests_per_cpu_second
from bench.proxies.paced import p99_seconds
from bench.proxies.testbed import ORIGIN, BenchError, Proxy, RunningProxy, Testbed, fetch

# The TTL of the edge's login cache. The edge then has to check every login once, as it would in a long run.
SIGNED_IN_SECONDS = 5
FIXED_RATE = 1000
# Requests per second. Above this rate, the fixed-rate client itself adds to the measured latency.
MAX_PACED_RATE = 5000

# By figure and proxy, one value for each round.
Results = dict[str, dict[str, list[float]]]
Figures = dict[str, float]


@dataclass(frozen=True)
class Scale:
    rounds: int = 3
    seconds: int = 3
    streams: int = 5000
    # Small requests a second beside the trace polls. `measure` sets it, the same for every proxy.
    trace_rate: int = 0


QUICK = Scale(rounds=1, seconds=1, streams=500)


def _signed_in(testbed: Testbed, running: RunningProxy, scale: Scale) -> Figures:
    rate = requests_per_cpu_second(testbed, running, "/v1/small", testbed.content.small, SIGNED_IN_SECONDS)
    running.capacities.append(rate)
    return {"signed-in": rate, "memory": running.memory() / 2**20}


def _distinct(testbed: Testbed, running: RunningProxy, scale: Scale) -> Figures:
    """No two requests or responses have the same head, so the edge can reuse only the login check."""
    rate = requests_per_cpu_second(
        testbed, running, "/v1/distinct", testbed.content.small, SIGNED_IN_SECONDS, numbered=True
    )
    return {"distinct": rate}


def _public(testbed: Testbed, running: RunningProxy, scale: Scale) -> Figures:
    return {
        "public": requests_per_cpu_second(
            testbed, running, "/public/small", testbed.content.small, scale.seconds
        )
    }


def _bundle(testbed: Testbed, running: RunningProxy, scale: Scale) -> Figures:
    compressed = _fetch_gzip(running, testbed.content.script_path, testbed.content.script)
    return {
        "bundle": requests_per_cpu_second(
            testbed, running, testbed.content.script_path, compressed, scale.seconds
        )
    }


def _latency(testbed: Testbed, running: RunningProxy, scale: Scale) -> Figures:
    return {"p99": 1000 * p99_seconds(testbed, running, FIXED_RATE, scale.seconds)}


def _trace(testbed: Testbed, running: RunningProxy, scale: Scale) -> Figures:
    share = len(_fetch_gzip(running, "/v1/trace", testbed.content.trace)) / len(testbed.content.trace)
    alone, polled = (
        p99_seconds(testbed, running, scale.trace_rate, scale.seconds, polled=polled)
        for polled in (False, True)
    )
    return {
        "trace size": 100 * share,
        "trace rate": scale.trace_rate,
        "p99 alone": 1000 * alone,
        "p99 polled": 1000 * polled,
    }


def trace_rate(testbed: Testbed, started: Sequence[RunningProxy], scale: Scale) -> int:
    """Half of Caddy's maximum signed-in rate or, in a run without Caddy, of the slowest proxy's."""
    polled = [running for running in started if "trace" in running.proxy.workloads]
    references = [running for running in polled if running.proxy.name == "caddy"] or polled
    for running in references:
        if not running.capacities:
            _run_workload("signed-in", testbed, running, scale)
    return min(int(min(median(running.capacities) for running in references) / 2), MAX_PACED_RATE)


def _streams(testbed: Testbed, running: RunningProxy, scale: Scale) -> Figures:
    # Use a new process. Memory that earlier workloads freed would be reused, and would hide the growth.
    with testbed.start(running.proxy) as fresh:
        return {"stream": bytes_per_idle_stream(testbed, fresh, scale.streams, STREAM) / 1024}


def _websockets(testbed: Testbed, running: RunningProxy, scale: Scale) -> Figures:
    with testbed.start(running.proxy) as fresh:
        return {"websocket": bytes_per_idle_stream(testbed, fresh, scale.streams, WEBSOCKET) / 1024}


def _fetch_gzip(running: RunningProxy, path: str, expected: bytes) -> bytes:
    status, headers, body = fetch(running.port, path, running.logins[0])
    is_gzip = (status, headers.get("content-encoding")) == (200, "gzip")
    running.expect(
        is_gzip and gzip.decompress(body) == expected, f"{path} whole and in gzip (status {status})"
    )
    return body


WORKLOADS: dict[str, Callable[[Testbed, RunningProxy, Scale], Figures]] = {
    "signed-in": _signed_in,
    "distinct": _distinct,
    "public": _public,
    "bundle": _bundle,
    "latency": _latency,
    "trace": _trace,
    "streams": _streams,
    "websockets": _websockets,
}


def measure(proxies: Sequence[Proxy], workloads: Sequence[str], scale: Scale) -> Results:
    results: Results = defaultdict(lambda: defaultdict(list))
    with ExitStack() as stack:
        testbed = Testbed(stack)
        started = [testbed.origin, *(stack.enter_context(testbed.start(proxy)) for proxy in proxies)]
        for running in started:
            if running.proxy is not ORIGIN:
                requests_per_cpu_second(testbed, running, "/public/small", testbed.content.small, 1)
        for workload in workloads:
            if workload == "trace":
                scale = replace(scale, trace_rate=trace_rate(testbed, started, scale))
            for number in range(scale.rounds):
                print(f"{workload}, round {number + 1} of {scale.rounds}", file=sys.stderr)
                for running in started[:: -1 if number % 2 else 1]:
                    if workload in running.proxy.workloads:
                        for figure, value in _run_workload(workload, testbed, running, scale).items():
                            results[figure][running.proxy.name].append(value)
    return {figure: dict(values) for figure, values in results.items()}


def _run_workload(workload: str, testbed: Testbed, running: RunningProxy, scale: Scale) -> Figures:
    try:
        return WORKLOADS[workload](testbed, running, scale)
    except (OSError, HTTPException) as error:
        raise BenchError(f"{running.proxy.name} failed at {workload}: {error}") from error
