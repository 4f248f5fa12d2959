"""Setting up the OpenTelemetry SDK, which reads most `OTEL_*` variables itself, and shutting it down."""

import asyncio
import logging
import os
import sys
import threading
from contextlib import AsyncExitStack
from importlib.metadata import entry_points

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter, SpanExporter

from edge import __version__
from edge.server.settings import Settings
from edge.server.tracing.propagation import load_propagator
from edge.server.tracing.spans import Tracing

log = logging.getLogger(__name__)

# How long a shutdown waits for the last spans to be exported.
FLUSH_SECONDS = 2
_NAME = "hwlab-edge"
# Each protocol's entry point, and the package that has it.
_PROTOCOLS = {
    "http/protobuf": ("otlp_proto_http", "opentelemetry-exporter-otlp-proto-http"),
    "grpc": ("otlp_proto_grpc", "opentelemetry-exporter-otlp-proto-grpc"),
}


def open_tracing(stack: AsyncExitStack, settings: Settings, exporter_names: list[str]) -> Tracing | None:
    """None if no exporter can be used. Raises `ValueError` for a value that the SDK rejects."""
    exporters = {name: exporter for name in exporter_names if (exporter := _exporter(name))}
    if not exporters:
        return None
    # Not the global provider, which belongs to the embedding program. The SDK's exit hook would wait 30 s.
    provider = TracerProvider(resource=_resource(), shutdown_on_exit=False)
    stack.push_async_callback(_shut_down, provider)
    for exporter in exporters.values():
        provider.add_span_processor(BatchSpanProcessor(exporter))
    tracing = Tracing(provider.get_tracer(_NAME, __version__), load_propagator(), settings)
    log.info("tracing is on, with the exporter %s", " and ".join(exporters))
    return tracing


def _resource() -> Resource:
    detected = Resource.create()
    defaults = Resource({"service.name": _NAME, "service.version": __version__})
    # `create` makes up this name if the variables give none.
    if str(detected.attributes["service.name"]).startswith("unknown_service"):
        detected = detected.merge(Resource({"service.name": _NAME}))
    return defaults.merge(detected)


def _exporter(name: str) -> SpanExporter | None:
    if name == "otlp":
        return _otlp_exporter()
    if name == "console":
        # Standard output is the access log.
        return ConsoleSpanExporter(out=sys.stderr, formatter=lambda span: span.to_json(indent=None) + "\n")
    log.warning("no spans go to %r: OTEL_TRACES_EXPORTER can be otlp, console or none", name)
    return None


def _otlp_exporter() -> SpanExporter | None:
    given = os.getenv("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") or os.getenv("OTEL_EXPORTER_OTLP_PROTOCOL") or ""
    protocol = given.strip().lower() or "http/protobuf"
    if protocol not in _PROTOCOLS:
        log.warning("no spans go to the collector: the protocol can be http/protobuf or grpc, not %r", given)
        return None
    name, package = _PROTOCOLS[protocol]
    if not (found := entry_points(group="opentelemetry_traces_exporter", name=name)):
        log.warning("no spans go to the collector: the protocol %s needs pip install '%s'", protocol, package)
        return None
    try:
        exporter: SpanExporter = found[name].load()()
    # The message is left out, because it may quote the endpoint or a header.
    except Exception as error:
        log.warning("no spans go to the collector: check OTEL_EXPORTER_OTLP_* (%s)", type(error).__name__)
        return None
    return exporter


async def _shut_down(provider: TracerProvider) -> None:
    # The observer records the last requests in the next event-loop iteration.
    await asyncio.sleep(0)
    # `shutdown` takes no time-out, and `force_flush` ignores its own. A daemon thread can be left behind.
    thread = threading.Thread(target=provider.shutdown, name="tracing-shutdown", daemon=True)
    thread.start()
    await asyncio.to_thread(thread.join, FLUSH_SECONDS)
    if thread.is_alive():
        log.warning("gave up on the last spans: the collector did not take them in %d s", FLUSH_SECONDS)
