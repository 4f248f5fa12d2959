"""The Prometheus metrics. Labels come from the policy and from fixed lists, never from a request."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from edge import __version__
from edge.gate.rates import SharedRateStore
from edge.gate.reload import PolicyWatcher
from edge.logins.identify import Logins
from edge.server.carrier import Carrier
from edge.server.downstream.listener import Listener
from edge.server.observe import Observer
from edge.server.settings import Settings
from edge.timings import BUCKET_SECONDS, Timings

_PREFIX = "hwlab_edge_"


@dataclass(eq=False)
class Metrics(Collector):
    settings: Settings
    carrier: Carrier
    observer: Observer
    listener: Listener
    watchers: Sequence[PolicyWatcher]

    def collect(self) -> Iterable[Metric]:
        yield from self._traffic()
        yield from self._policies()
        yield from self._load()

    def _traffic(self) -> Iterator[Metric]:
        labels = ("route", "verdict", "status", "code")
        yield _counter("requests", "Finished requests.", labels, self.observer.requests)
        by_route = {(route,): timings for route, timings in self.observer.timings.items()}
        yield _histogram("upstream_seconds", "Time until the backend's response began.", ["route"], by_route)
        if isinstance(logins := self.carrier.gate.identity, Logins):
            checks = {(result,): count for result, count in logins.checks.items()}
            yield _counter(
                "login_checks", "Credentials that the cache had no result for.", ["result"], checks
            )
            yield _histogram("login_seconds", "Time that those checks took.", [], {(): logins.timings})

    def _policies(self) -> Iterator[Metric]:
        reloads = {(watcher.name, "ok"): watcher.reloads for watcher in self.watchers}
        reloads |= {(watcher.name, "failed"): watcher.failures for watcher in self.watchers}
        yield _counter("policy_reloads", "Reloads of a policy file.", ["file", "result"], reloads)
        good = GaugeMetricFamily(
            f"{_PREFIX}policy_last_reload_ok", "0 while the file on disk does not load.", labels=["file"]
        )
        for watcher in self.watchers:
            good.add_metric([watcher.name], watcher.error is None)
        yield good
        if self.carrier.gate.shadow:
            labels = ("route", "verdict", "shadow")
            help_text = "Requests that the shadow policy would treat differently."
            yield _counter("shadow_disagreements", help_text, labels, self.carrier.gate.shadow.disagreements)
        names = ["version", "revision", "policy", "bundle"]
        info = GaugeMetricFamily(f"{_PREFIX}info", "What this replica runs.", labels=names)
        bundle = self.carrier.health.bundle or ""
        values = [__version__, self.settings.revision, self.carrier.gate.policy.digest, bundle]
        info.add_metric(values, 1)
        yield info

    def _load(self) -> Iterator[Metric]:
        streams = sum(writer.endless for writer in self.carrier.open)
        yield _gauge("connections", "Open client connections.", len(self.listener.connections))
        yield _gauge("max_connections", "The limit on client connections.", self.settings.max_connections)
        yield _gauge("requests_in_flight", "Requests open at the backend.", len(self.carrier.open))
        yield _gauge("streams", "Open event streams and WebSockets.", streams)
        if isinstance(self.carrier.gate.rates, SharedRateStore):
            yield _gauge(
                "rate_store_up", "0 while rates are counted per process instead.", self.carrier.gate.rates.up
            )


def _gauge(name: str, help_text: str, value: float) -> Metric:
    return GaugeMetricFamily(_PREFIX + name, help_text, value)


def _histogram(name: str, help_text: str, labels: Sequence[str], series: Mapping[Any, Timings]) -> Metric:
    family = HistogramMetricFamily(_PREFIX + name, help_text, labels=labels)
    bounds = [*map(str, BUCKET_SECONDS), "+Inf"]
    for values, timings in series.items():
        family.add_metric(values, list(zip(bounds, accumulate(timings.counts), strict=True)), timings.total)
    return family


def _counter(name: str, help_text: str, labels: Sequence[str], counts: Mapping[Any, int]) -> Metric:
    family = CounterMetricFamily(_PREFIX + name, help_text, labels=labels)
    for values, count in counts.items():
        family.add_metric([str(value) for value in values], count)
    return family
