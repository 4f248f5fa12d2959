"""The handler of the admin port: probes and metrics."""

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.registry import Collector

from edge.gate.messages import SERVICE_ID, Response, error_response, json_response, new_request_id
from edge.pages.responses import Pages
from edge.server.downstream.exchange import Exchange


class Admin:
    def __init__(self, pages: Pages, metrics: Collector) -> None:
        # Says nothing of the backend: its outage would take every replica out, and the workbench with them.
        self.ready = True
        self._registry = CollectorRegistry()
        self._registry.register(metrics)
        ProcessCollector(registry=self._registry)
        self._responses = {
            "/health": pages.health,
            "/health/live": pages.health,
            "/health/ready": self._readiness,
            "/metrics": self._metrics,
        }

    async def __call__(self, exchange: Exchange) -> None:
        exchange.id = new_request_id()
        response = self._responses.get(exchange.request.target.partition("?")[0].rstrip("/"))
        if response is None:
            message = f"The admin port serves {', '.join(self._responses)}."
            exchange.send(error_response(404, "route_not_found", message, exchange.id))
        elif exchange.request.method not in ("GET", "HEAD"):
            allow = [("Allow", "GET, HEAD")]
            exchange.send(error_response(405, "method_not_allowed", "Use GET.", exchange.id, allow))
        else:
            exchange.send(response())

    def _readiness(self) -> Response:
        body = {"ok": self.ready, "status": "ready" if self.ready else "stopping", "serviceId": SERVICE_ID}
        return json_response(body, 200 if self.ready else 503)

    def _metrics(self) -> Response:
        media_type = "text/plain; version=0.0.4; charset=utf-8"
        return Response(200, [("Content-Type", media_type)], generate_latest(self._registry))
