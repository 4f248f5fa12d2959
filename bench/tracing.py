"""What tracing costs: off, on with a live collector, and on with a dead one.

python -m bench.tracing [--rounds 5]
"""

import argparse
import socket
import threading
from collections import Counter, defaultdict
from contextlib import ExitStack, suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from statistics import median

from bench.proxies.load import requests_per_cpu_second
from bench.proxies.paced import p99_seconds
from bench.proxies.testbed import EDGE, Proxy, Testbed, find

SECONDS = 2
FIXED_RATE = 1000


class _Accept(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")


def _edge(name: str, port: int, variables: str = "") -> Proxy:
    variables += f" OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:{port}"
    arguments = EDGE.command.partition(" ")[2]
    return replace(EDGE, name=name, command=f"env {variables} {find(EDGE.program)} {arguments}")


def _cases(stack: ExitStack) -> list[Proxy]:
    live = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), _Accept))
    threading.Thread(target=live.serve_forever, daemon=True).start()
    stack.callback(live.shutdown)
    hanging = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    refusing = stack.enter_context(socket.socket())
    refusing.bind(("127.0.0.1", 0))
    sampler = "OTEL_TRACES_SAMPLER=traceidratio OTEL_TRACES_SAMPLER_ARG=0.01"
    return [
        replace(EDGE, name="off"),
        _edge("live collector, 1% sampled", live.server_port, sampler),
        _edge("live collector", live.server_port),
        _edge("collector refuses connections", refusing.getsockname()[1]),
        _edge("collector never responds", hanging.getsockname()[1]),
    ]


def _cell(values: list[float]) -> str:
    return f"{median(values):.3g} ({min(values):.3g}–{max(values):.3g})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    rows = defaultdict[str, list[tuple[float, ...]]](list)
    dropped = Counter[str]()
    with ExitStack() as stack:
        testbed = Testbed(stack)
        cases = _cases(stack)
        for _ in range(rounds):
            off = 0.0
            for case in cases:
                with testbed.start(case) as running:
                    traced = b"tracing is on" in running.log.read_bytes()
                    running.expect(traced == (case.name != "off"), "tracing to be on, unless the case is off")
                    rate = requests_per_cpu_second(
                        testbed, running, "/v1/small", testbed.content.small, SECONDS
                    )
                    dropped[case.name] += b"Queue full" in running.log.read_bytes()
                    memory = running.memory() / 2**20
                    p99 = p99_seconds(testbed, running, FIXED_RATE, SECONDS)
                off = off or rate
                rows[case.name].append((1e6 / rate, off / rate, 1000 * p99, memory))
    print(f"| Tracing | CPU per request, µs | CPU / off | p99 at {FIXED_RATE:,} a second, ms | MiB |")
    print("| --- " * 5 + "|")
    for name, measured in rows.items():
        print(f"| {name} | {' | '.join(_cell(list(column)) for column in zip(*measured, strict=True))} |")
    print(f"\nRounds in which spans were dropped under full load: {dict(dropped)}")


if __name__ == "__main__":
    main()
