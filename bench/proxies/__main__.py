"""The command line of the proxy benchmark: `python -m bench.proxies`, or `make bench`."""

import os
import platform
import signal
import sys
import time
from dataclasses import replace
from pathlib import Path

import click

from bench.proxies.chart import svg
from bench.proxies.report import markdown
from bench.proxies.testbed import EDGE, EDGE_JWT, ORIGIN, PEERS, BenchError, find
from bench.proxies.workloads import QUICK, WORKLOADS, Scale, measure


@click.command()
@click.option("--quick", is_flag=True, help="One short round with 500 streams: a check, not a measurement.")
@click.option(
    "--work",
    "workloads",
    multiple=True,
    type=click.Choice(WORKLOADS),
    help="A workload to run. Repeatable. Default: all.",
)
@click.option(
    "--peer",
    "peers",
    multiple=True,
    type=click.Choice([*(peer.name for peer in PEERS), "none"]),
    help="A proxy to compare with. Repeatable. Default: all.",
)
@click.option("--rounds", type=click.IntRange(1, 50), help=f"Default: {Scale.rounds}.")
@click.option(
    "--chart", type=click.Path(dir_okay=False, path_type=Path), help="Also write an SVG chart here."
)
def main(
    quick: bool, workloads: tuple[str, ...], peers: tuple[str, ...], rounds: int | None, chart: Path | None
) -> None:
    """Compare the edge with other proxies, and print Markdown. It exits 0 even if a target is missed."""
    # Turn SIGTERM into SystemExit, so that the cleanup code runs and stops every proxy.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    scale = QUICK if quick else Scale()
    scale = replace(scale, rounds=rounds or scale.rounds)
    chosen = [workload for workload in WORKLOADS if not workloads or workload in workloads]
    proxies = [EDGE, EDGE_JWT, *(peer for peer in PEERS if not peers or peer.name in peers)]
    proxies = [proxy for proxy in proxies if proxy.workloads.intersection(chosen)]
    began, busy = time.monotonic(), os.getloadavg()[0]
    try:
        for program in ("wrk", ORIGIN.program, *(proxy.program for proxy in proxies)):
            find(program)
        results = measure(proxies, chosen, scale)
    except BenchError as error:
        raise click.ClickException(str(error)) from None
    print(markdown([*proxies, ORIGIN], results))
    print(
        f"Median (range). Rounds: {scale.rounds}, in {time.monotonic() - began:.0f} s. "
        f"Python {platform.python_version()}, {os.cpu_count()} cores ({platform.machine()}), "
        f"load average {busy:.1f} at the start."
    )
    if busy >= 1:
        print("\n**The machine was busy: the latencies are unreliable, and the rates are approximate.**")
    if chart:
        chart.write_text(svg(results))


if __name__ == "__main__":
    main()
