"""The results as Markdown, and the targets that they meet or miss."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median

from bench.proxies.testbed import Proxy
from bench.proxies.variants import BASELINE
from bench.proxies.workloads import FIXED_RATE, Results

TABLES = {
    "Requests per CPU-second": {
        "signed-in": "Signed in",
        "lead": "Signed in: edge / this row",
        "distinct": "Signed in, no head repeats",
        "public": "Public",
        "bundle": "Bundle",
    },
    "Latency and memory": {
        "p99": f"p99 at {FIXED_RATE:,} a second, ms",
        "memory": "MiB under load",
        "stream": "KiB per idle stream",
        "websocket": "KiB per idle WebSocket",
    },
    "Ten users each polling a 5 MB trace once a second": {
        "trace size": "% of its bytes sent",
        "trace rate": "Small requests a second",
        "p99 alone": "p99 without the polls, ms",
        "p99 polled": "p99 with the polls, ms",
    },
}


def _ratios(ours: Sequence[float], theirs: Sequence[float]) -> list[float]:
    return [a / b for a, b in zip(ours, theirs, strict=False)]


@dataclass(frozen=True)
class Target:
    """A limit on a figure of the edge or, if `peer` is set, on its ratio to the peer's in the same round."""

    title: str
    figure: str
    peer: str | None
    bound: float
    at_most: bool = False
    ours: str = "edge"

    def values(self, results: Results) -> list[float]:
        figures = results.get(self.figure, {})
        ours = figures.get(self.ours, [])
        if self.peer is None:
            return ours
        return _ratios(ours, figures.get(self.peer, []))

    def verdict(self, results: Results) -> str:
        if not (values := self.values(results)):
            return "not measured"
        met = median(values) <= self.bound if self.at_most else median(values) >= self.bound
        return "met" if met else "**missed**"


TARGETS = (
    Target(f"Signed in: edge / edge@{BASELINE}", "signed-in", f"edge@{BASELINE}", 1.4),
    *(
        Target(f"Signed in: {ours} / {peer}", "signed-in", peer, bound, ours=ours)
        for ours in ("edge", "edge-jwt")
        for peer, bound in {"caddy": 2.5, "traefik": 2, "oauth2-proxy": 3, "nginx": 0.4}.items()
    ),
    Target("Public: edge / caddy", "public", "caddy", 1),
    Target("Bundle: edge / caddy", "bundle", "caddy", 1),
    Target("Memory of an idle stream: edge / caddy", "stream", "caddy", 1 / 3, at_most=True),
    Target("Memory of an idle WebSocket: edge / caddy", "websocket", "caddy", 1 / 3, at_most=True),
    Target("% of a trace's bytes sent", "trace size", None, 10, at_most=True),
    Target("p99 with trace polls, at one rate: edge / caddy", "p99 polled", "caddy", 1, at_most=True),
)


def number(value: float) -> str:
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:g}"


def _spread(values: Sequence[float]) -> str:
    if not values:
        return "–"
    low, middle, high = number(min(values)), number(median(values)), number(max(values))
    return middle if low == high else f"{middle} ({low}–{high})"


def _table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    yield f"### {title}\n"
    for row in (header, ["---"] * len(header), *rows):
        yield f"| {' | '.join(row)} |"
    yield ""


def markdown(proxies: Sequence[Proxy], results: Results) -> str:
    if rates := results.get("signed-in"):
        leads = {name: _ratios(rates["edge"], theirs) for name, theirs in rates.items() if name != "edge"}
        results = results | {"lead": leads}
    lines: list[str] = []
    for title, columns in TABLES.items():
        figures = [figure for figure in columns if figure in results]
        rows = [
            [
                f"{proxy.name} ({proxy.login_check})" if "signed-in" in figures else proxy.name,
                *(_spread(results[figure].get(proxy.name, [])) for figure in figures),
            ]
            for proxy in proxies
            if any(proxy.name in results[figure] for figure in figures)
        ]
        if rows:
            lines += _table(title, ["Proxy", *(columns[figure] for figure in figures)], rows)
    rows = [
        [
            target.title,
            f"{'≤' if target.at_most else '≥'} {number(target.bound)}",
            _spread(target.values(results)),
            target.verdict(results),
        ]
        for target in TARGETS
    ]
    lines += _table("Targets", ["Figure", "Target", "Measured", "Verdict"], rows)
    return "\n".join(lines)
