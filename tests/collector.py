"""An OTLP/HTTP receiver on loopback, which decodes the protobuf messages that it gets."""

import gzip
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

ACCEPTED = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"


@dataclass
class ReceivedSpan:
    name: str
    kind: str
    trace_id: str
    id: str
    parent: str
    state: str
    start: int
    end: int
    failed: bool
    attributes: dict
    resource: dict


def _values(attributes):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in attributes}


def decode(body):
    for group in ExportTraceServiceRequest.FromString(body).resource_spans:
        for span in (span for scope in group.scope_spans for span in scope.spans):
            yield ReceivedSpan(
                span.name,
                Span.SpanKind.Name(span.kind).removeprefix("SPAN_KIND_"),
                *(span.trace_id.hex(), span.span_id.hex(), span.parent_span_id.hex(), span.trace_state),
                *(span.start_time_unix_nano, span.end_time_unix_nano),
                span.status.code == Status.STATUS_CODE_ERROR,
                _values(span.attributes),
                _values(group.resource.attributes),
            )


class Collector(ThreadingHTTPServer):
    """Responds to each export with the bytes of `reply`, but only while `responding` is set."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Export)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reply = ACCEPTED
        self.responding = threading.Event()
        self.responding.set()
        # The path and headers of each export, and its uncompressed body.
        self.heads, self.bodies = [], []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.responding.set()
        self.shutdown()
        self.server_close()

    @property
    def spans(self):
        return [span for body in list(self.bodies) for span in decode(body)]


class _Export(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.heads.append((self.path, self.headers))
        self.server.bodies.append(gzip.decompress(body) if self.headers["Content-Encoding"] else body)
        self.server.responding.wait()
        self.wfile.write(self.server.reply)
