"""Count the instructions of a signed-in request, with valgrind. Other work on the machine does not affect it.

The edge runs twice, and one run gets more requests, so the difference leaves out start-up and shutdown.
Requests go one at a time over one connection, and all of them hit the login cache. The kernel is not counted.
"""

import compileall
import re
import shutil
import signal
import socket
import sys
from contextlib import ExitStack
from dataclasses import replace
from http.client import HTTPResponse
from itertools import cycle, islice
from pathlib import Path

import click

from bench.proxies.content import LOGINS
from bench.proxies.testbed import ROOT, BenchError, Testbed, find
from bench.proxies.variants import edge_variant, export

# Enough to check every login once, and for the interpreter to specialize its bytecode.
WARM_UP = LOGINS + 100
# valgrind slows the edge, so with the usual 5 s far more requests would miss the cache.
LOGIN_TTL = 3600
_VALGRIND = "env PYTHONHASHSEED=0 {valgrind} --tool=cachegrind --cache-sim=no --cachegrind-out-file=counts"


def _instructions(testbed: Testbed, source: Path, requests: int, logins: int) -> int:
    """The instructions of one whole run of the edge."""
    edge = edge_variant(source.name, source, login_ttl=LOGIN_TTL)
    # valgrind must start Python itself: it stops counting at an `exec`.
    command = edge.command.replace("env", _VALGRIND.format(valgrind=find("valgrind")), 1)
    with testbed.start(replace(edge, command=command, start_seconds=600)) as running:
        with socket.create_connection(("127.0.0.1", running.port), 60) as connection:
            for request in islice(cycle(running.requests("/v1/small")[:logins]), requests):
                connection.sendall(request)
                with HTTPResponse(connection) as response:
                    response.begin()
                    is_right = (response.status, response.read()) == (200, testbed.content.small)
                running.expect(is_right, "correct responses")
        running.expect(running.login_checks() == logins, "each login to be checked only once")
        running.processes[0].send_signal(signal.SIGTERM)
        running.processes[0].wait(300)
        counts = running.log.with_name("counts").read_text()
    return int(re.findall(r"^summary: (\d+)", counts, re.MULTILINE)[0])


def _per_request(testbed: Testbed, source: Path, requests: int, logins: int) -> float:
    # Otherwise only the first run would compile the modules.
    compileall.compile_dir(source / "edge", quiet=1)
    short, long = (_instructions(testbed, source, WARM_UP + extra, logins) for extra in (0, requests))
    return (long - short) / requests


@click.command(help=__doc__)
@click.option("--against", metavar="REV", help="Also count this git revision.")
@click.option("--requests", type=click.IntRange(100, 100_000), default=4000, show_default=True)
@click.option(
    "--logins",
    type=click.IntRange(1, LOGINS),
    default=LOGINS,
    show_default=True,
    help="How many logins take turns. With 1, every request has the same headers.",
)
def main(against: str | None, requests: int, logins: int) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    try:
        with ExitStack() as stack:
            find("valgrind")
            testbed = Testbed(stack)
            # A copy, so that an edit between the two runs has no effect.
            sources = [testbed.folder / "working-tree"]
            for part in ("edge", "static"):
                shutil.copytree(ROOT / part, sources[0] / part, ignore=shutil.ignore_patterns("__pycache__"))
            if against:
                sources.append(export(against, testbed.folder))
            counts = []
            for source in sources:
                counts.append(_per_request(testbed, source, requests, logins))
                print(f"{source.name}: {counts[-1]:,.0f} instructions per request", flush=True)
    except BenchError as error:
        raise click.ClickException(str(error)) from None
    if against:
        print(f"{sources[1].name} / {sources[0].name}: {counts[1] / counts[0]:.3f}")


if __name__ == "__main__":
    main()
