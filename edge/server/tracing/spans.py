"""The spans of a request, by OpenTelemetry's semantic conventions for HTTP.

They are made from the times in the `RequestContext` once the request has finished. Only a forwarded request
starts its spans earlier, as the backend needs the id of its parent. Every attribute is listed here, and none
holds a header, a query or an exception's message.
"""

import logging
import os
import re
import time
from dataclasses import dataclass

from opentelemetry.context import Context
from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer, format_trace_id, set_span_in_context

from edge.gate.context import RequestContext
from edge.gate.printable import printable_path
from edge.gate.upstream import Upstream, UpstreamRequest, UpstreamResponse
from edge.http.origins import parse_origin
from edge.log_throttle import LogThrottle
from edge.server.downstream.writer import ResponseWriter
from edge.server.settings import Settings
from edge.server.tracing.propagation import Propagator

log = logging.getLogger(__name__)

_KNOWN_METHODS = "CONNECT,DELETE,GET,HEAD,OPTIONS,PATCH,POST,PUT,QUERY,TRACE"
# An unknown method is the client's own text. It is shown only if it looks like a method.
_PLAIN_METHOD = re.compile(r"[A-Za-z-]{1,20}")
_BACKEND_FAILURES = frozenset({"upstream_unavailable", "upstream_timeout"})

_Attributes = dict[str, str | int | float | bool | None]


@dataclass(slots=True)
class _RequestSpans:
    server: Span
    # The parent of the other spans.
    parent: Context
    # Unix time minus `perf_counter`, in ns. Read for each request, because the system's clock can be set.
    clock_offset: int
    backend: Span | None = None
    backend_name: str = ""
    # 0 until the head of the backend's response has arrived.
    backend_status: int = 0

    def unix_ns(self, seconds: float) -> int:
        return int(seconds * 1e9) + self.clock_offset


class Tracing:
    def __init__(self, tracer: Tracer, propagator: Propagator, settings: Settings) -> None:
        self._tracer = tracer
        self._propagator = propagator
        self._backends = {name: parse_origin(origin) for name, origin in settings.backends.items()}
        self._public_scheme = (settings.public_origin or "").partition(":")[0]
        methods = os.environ.get("OTEL_INSTRUMENTATION_HTTP_KNOWN_METHODS") or _KNOWN_METHODS
        self._methods = frozenset(map(str.strip, methods.split(",")))
        self._forwarded: dict[RequestContext, _RequestSpans] = {}
        self._log_throttle = LogThrottle()

    async def send(
        self, context: RequestContext, name: str, backend: Upstream, request: UpstreamRequest
    ) -> UpstreamResponse:
        """`backend.send`, in a span that lasts until `finish`."""
        spans = self._forwarded[context] = self._start(context)
        spans.backend_name = name
        spans.backend = self._tracer.start_span(
            self._method_in_name(request.method),
            spans.parent,
            SpanKind.CLIENT,
            start_time=spans.unix_ns(time.perf_counter()),
        )
        request.headers = self._propagator.with_parent(request.headers, spans.backend)
        response = await backend.send(request)
        spans.backend_status = response.status
        return response

    def finish(self, writer: ResponseWriter, ended: float) -> str | None:
        """End the request's spans, which queues them for the exporter's thread. Returns the trace id."""
        context = writer.context
        try:
            spans = self._forwarded.pop(context, None) or self._start(context)
            if spans.server.is_recording():
                self._end(spans, writer, spans.unix_ns(ended))
            return format_trace_id(spans.server.get_span_context().trace_id)
        # A fault in tracing must not lose the access lines of this batch.
        except Exception as error:
            if self._log_throttle.allow(kind := type(error).__name__):
                log.error("tracing failed on %s: %s", context.id, kind)
            return None

    def _start(self, context: RequestContext) -> _RequestSpans:
        clock_offset = time.time_ns() - time.perf_counter_ns()
        method, route = self._method_in_name(context.request.method), context.decision.route
        parent = self._propagator.parent(context.request.headers)
        server = self._tracer.start_span(
            f"{method} {route.path}" if route else method,
            parent,
            SpanKind.SERVER,
            start_time=int(context.started * 1e9) + clock_offset,
        )
        return _RequestSpans(server, set_span_in_context(server, parent), clock_offset)

    def _method_in_name(self, method: str) -> str:
        return method if method in self._methods else "HTTP"

    def _method_attributes(self, method: str) -> _Attributes:
        if method in self._methods:
            return {"http.request.method": method}
        original = method if _PLAIN_METHOD.fullmatch(method) else None
        return {"http.request.method": "_OTHER", "http.request.method_original": original}

    def _end(self, spans: _RequestSpans, writer: ResponseWriter, ended: int) -> None:
        context = writer.context
        request, decision = context.request, context.decision
        method, path = self._method_attributes(request.method), printable_path(request.target)
        if context.login_seconds is not None:
            self._add_login_span(spans, context, context.login_seconds)
        if spans.backend is not None:
            self._end_backend_span(spans.backend, spans, writer, method, path, ended)
        code = writer.failure or decision.code
        attributes = method | {
            "url.path": path,
            "url.scheme": self._public_scheme or ("https" if request.secure else "http"),
            "http.route": decision.route.path if decision.route else None,
            # None if the client left before any response.
            "http.response.status_code": writer.status or None,
            "http.response.body.size": writer.sent,
            "client.address": context.client or None,
            "hwlab.request_id": context.id,
            "hwlab.route": decision.route.id if decision.route else None,
            "hwlab.verdict": decision.verdict.value,
            "hwlab.code": code,
            "hwlab.reason": context.reason.value if context.reason else None,
            "hwlab.whole": writer.whole,
        }
        # A 4xx is the client's fault, so it is no error of a server's span.
        failed = writer.failure or writer.status >= 500
        _end_span(spans.server, attributes, (code or str(writer.status)) if failed else None, ended)

    def _add_login_span(self, spans: _RequestSpans, context: RequestContext, seconds: float) -> None:
        began = context.login_began
        span = self._tracer.start_span("login check", spans.parent, start_time=spans.unix_ns(began))
        # With a caller, the reason is about a role, and the login check itself passed.
        reason = context.reason.value if context.reason and context.caller is None else None
        error = (reason or "auth_unavailable") if context.decision.code == "auth_unavailable" else None
        attributes: _Attributes = {"hwlab.signed_in": context.caller is not None, "hwlab.reason": reason}
        _end_span(span, attributes, error, spans.unix_ns(began + seconds))

    def _end_backend_span(
        self,
        span: Span,
        spans: _RequestSpans,
        writer: ResponseWriter,
        method: _Attributes,
        path: str,
        ended: int,
    ) -> None:
        url, status = self._backends[spans.backend_name], spans.backend_status
        seconds = writer.context.upstream_seconds
        attributes = method | {
            "url.full": f"{url.scheme}://{url.authority}{path}",
            "server.address": url.host,
            "server.port": url.port,
            "http.response.status_code": status or None,
            "hwlab.backend": spans.backend_name,
            "hwlab.upstream_ms": None if seconds is None else round(seconds * 1000, 3),
        }
        error = str(status) if status >= 400 else None
        _end_span(span, attributes, writer.failure if writer.failure in _BACKEND_FAILURES else error, ended)


def _end_span(span: Span, attributes: _Attributes, error: str | None, ended: int) -> None:
    if error:
        attributes["error.type"] = error
        span.set_status(StatusCode.ERROR)
    span.set_attributes({name: value for name, value in attributes.items() if value is not None})
    span.end(ended)
