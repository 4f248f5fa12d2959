"""The handler of the admin port: probes and metrics."""

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.registry import Collector

from edge.gate.context import RequestContext
from edge.gate.responses import SERVICE_ID, error_response, json_response
from edge.http.messages import Response
from edge.pages.health import Health
from edge.server.downstream.body import BodyReader
from edge.server.downstream.writer import ResponseWriter


class Admin:
    def __init__(self, health: Health, metrics: Collector) -> None:
        # Readiness does not depend on the backend. If it did, a backend outage would remove every replica
        # from the Service, and the workbench would not load either.
        self.ready = True
        self._registry = CollectorRegistry()
        self._registry.register(metrics)
        ProcessCollector(registry=self._registry)
        self._responses = {
            "/health": health.respond,
            "/health/live": health.respond,
            "/health/ready": self._readiness,
            "/metrics": self._metrics,
        }

    async def __call__(
        self, context: RequestContext, body: BodyReader | None, writer: ResponseWriter
    ) -> None:
        respond = self._responses.get(context.request.target.partition("?")[0].rstrip("/"))
        if respond is None:
            message = f"The admin port serves {', '.join(self._responses)}."
            writer.send(error_response(404, "route_not_found", message, context.id))
        elif context.request.method not in ("GET", "HEAD"):
            allow = [("Allow", "GET, HEAD")]
            writer.send(error_response(405, "method_not_allowed", "Use GET.", context.id, allow))
        else:
            writer.send(respond())

    def _readiness(self) -> Response:
        body = {"ok": self.ready, "status": "ready" if self.ready else "stopping", "serviceId": SERVICE_ID}
        return json_response(body, 200 if self.ready else 503)

    def _metrics(self) -> Response:
        media_type = "text/plain; version=0.0.4; charset=utf-8"
        return Response(200, [("Content-Type", media_type)], generate_latest(self._registry))
