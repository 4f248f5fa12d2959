"""What is measured. A work takes one proxy through one round, and returns its figures by name."""

import gzip
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from http.client import HTTPException
from statistics import median

from bench.proxies.load import bytes_per_idle_stream, requests_per_cpu_second
from bench.proxies.paced import p99_seconds
from bench.proxies.testbed import ORIGIN, BenchError, Lab, Proxy, Running, fetch

# As long as the edge keeps a login, so that it pays for checking each, as it would in a long run.
SIGNED_IN_SECONDS = 5
FIXED_RATE = 1000
# The most that the paced client sends without becoming the delay itself.
MAX_PACED_RATE = 5000

# By figure and proxy, one value for each round.
Results = dict[str, dict[str, list[float]]]
Figures = dict[str, float]


@dataclass(frozen=True)
class Scale:
    rounds: int = 3
    seconds: int = 3
    streams: int = 5000


QUICK = Scale(rounds=1, seconds=1, streams=500)


def _signed_in(lab: Lab, running: Running, scale: Scale) -> Figures:
    rate = requests_per_cpu_second(lab, running, "/v1/small", lab.content.small, SIGNED_IN_SECONDS)
    running.capacities.append(rate)
    return {"signed-in": rate, "memory": running.memory() / 2**20}


def _public(lab: Lab, running: Running, scale: Scale) -> Figures:
    return {
        "public": requests_per_cpu_second(lab, running, "/public/small", lab.content.small, scale.seconds)
    }


def _bundle(lab: Lab, running: Running, scale: Scale) -> Figures:
    packed = _fetch_gzip(running, lab.content.script_path, lab.content.script)
    return {"bundle": requests_per_cpu_second(lab, running, lab.content.script_path, packed, scale.seconds)}


def _latency(lab: Lab, running: Running, scale: Scale) -> Figures:
    return {"p99": 1000 * p99_seconds(lab, running, FIXED_RATE, scale.seconds)}


def _trace(lab: Lab, running: Running, scale: Scale) -> Figures:
    share = len(_fetch_gzip(running, "/v1/trace", lab.content.trace)) / len(lab.content.trace)
    capacity = median(running.capacities or [_signed_in(lab, running, scale)["signed-in"]])
    rate = min(int(capacity / 2), MAX_PACED_RATE)
    alone, polled = (
        p99_seconds(lab, running, rate, scale.seconds, polled=polled) for polled in (False, True)
    )
    return {
        "trace size": 100 * share,
        "half load": rate,
        "p99 alone": 1000 * alone,
        "p99 polled": 1000 * polled,
        "p99 growth": polled / alone,
    }


def _streams(lab: Lab, running: Running, scale: Scale) -> Figures:
    # A new process, or memory left from other work would hide the growth.
    with lab.start(running.proxy) as fresh:
        return {"stream": bytes_per_idle_stream(lab, fresh, scale.streams) / 1024}


def _fetch_gzip(running: Running, path: str, expected: bytes) -> bytes:
    status, headers, body = fetch(running.port, path, running.logins[0])
    packed = (status, headers.get("content-encoding")) == (200, "gzip")
    running.expect(
        packed and gzip.decompress(body) == expected, f"{path} whole and in gzip (status {status})"
    )
    return body


WORKS: dict[str, Callable[[Lab, Running, Scale], Figures]] = {
    "signed-in": _signed_in,
    "public": _public,
    "bundle": _bundle,
    "latency": _latency,
    "trace": _trace,
    "streams": _streams,
}


def measure(proxies: Sequence[Proxy], works: Sequence[str], scale: Scale) -> Results:
    results: Results = defaultdict(lambda: defaultdict(list))
    with ExitStack() as stack:
        lab = Lab(stack)
        started = [lab.origin, *(stack.enter_context(lab.start(proxy)) for proxy in proxies)]
        for running in started:
            if running.proxy is not ORIGIN:
                requests_per_cpu_second(lab, running, "/public/small", lab.content.small, 1)
        for work in works:
            for number in range(scale.rounds):
                print(f"{work}, round {number + 1} of {scale.rounds}", file=sys.stderr)
                for running in started[:: -1 if number % 2 else 1]:
                    if work in running.proxy.works:
                        for figure, value in _attempt(work, lab, running, scale).items():
                            results[figure][running.proxy.name].append(value)
    return {figure: dict(values) for figure, values in results.items()}


def _attempt(work: str, lab: Lab, running: Running, scale: Scale) -> Figures:
    try:
        return WORKS[work](lab, running, scale)
    except (OSError, HTTPException) as error:
        raise BenchError(f"{running.proxy.name} failed at {work}: {error}") from error
