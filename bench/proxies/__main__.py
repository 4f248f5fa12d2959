"""The command line of the proxy benchmark: `python -m bench.proxies`, or `make bench`."""

import os
import platform
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import click

from bench.proxies.chart import svg
from bench.proxies.report import markdown
from bench.proxies.testbed import EDGE, EDGE_JWT, ORIGIN, PEERS, BenchError, Proxy, find
from bench.proxies.variants import BASELINE, NO_CACHE, PGO_PYTHON, at_revision, on_pgo_python
from bench.proxies.workloads import QUICK, WORKLOADS, Scale, measure

# Every row but the edge's own, in the order of a round.
ROWS = ("baseline", EDGE_JWT.name, NO_CACHE.name, "edge-pgo", *(peer.name for peer in PEERS))


def _proxies(
    peers: tuple[str, ...], workloads: list[str], baseline: str, python: Path, folder: Path
) -> list[Proxy]:
    ready = {proxy.name: proxy for proxy in (EDGE_JWT, NO_CACHE, *PEERS)}
    # Made only if they are chosen, because git may lack the commit, and the machine the Python.
    made: dict[str, Callable[[], Proxy]] = {
        "baseline": lambda: at_revision(baseline, folder),
        "edge-pgo": lambda: on_pgo_python(python),
    }
    rows = [ready.get(name) or made[name]() for name in ROWS if not peers or name in peers]
    return [proxy for proxy in (EDGE, *rows) if proxy.workloads.intersection(workloads)]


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
    type=click.Choice([*ROWS, "none"]),
    help="A proxy, or a variant of the edge, to compare the edge with. Repeatable. Default: all.",
)
@click.option(
    "--baseline",
    metavar="REV",
    default=BASELINE,
    show_default=True,
    help="The git revision that the peer `baseline` runs.",
)
@click.option(
    "--pgo-python",
    type=click.Path(dir_okay=False, path_type=Path),
    default=PGO_PYTHON,
    help="A Python built with PGO, of this one's minor version. Default: the one from .ci/install-tools.",
)
@click.option("--rounds", type=click.IntRange(1, 50), help=f"Default: {Scale.rounds}.")
@click.option(
    "--chart", type=click.Path(dir_okay=False, path_type=Path), help="Also write an SVG chart here."
)
def main(
    quick: bool,
    workloads: tuple[str, ...],
    peers: tuple[str, ...],
    baseline: str,
    pgo_python: Path,
    rounds: int | None,
    chart: Path | None,
) -> None:
    """Compare the edge with other proxies, and print Markdown. It exits 0 even if a target is missed."""
    # Turn SIGTERM into SystemExit, so that the cleanup code runs and stops every proxy.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    scale = QUICK if quick else Scale()
    scale = replace(scale, rounds=rounds or scale.rounds)
    chosen = [workload for workload in WORKLOADS if not workloads or workload in workloads]
    began, busy = time.monotonic(), os.getloadavg()[0]
    try:
        with tempfile.TemporaryDirectory(prefix="bench-baseline-") as folder:
            proxies = _proxies(peers, chosen, baseline, pgo_python, Path(folder))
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
