"""Reading the client's trace from its headers, and writing the backend's."""

import logging
import os
from importlib.metadata import entry_points

from multidict import MultiMapping
from opentelemetry.context import Context
from opentelemetry.propagators.composite import CompositePropagator
from opentelemetry.propagators.textmap import Getter, TextMapPropagator
from opentelemetry.trace import Span, set_span_in_context

from edge.http.messages import Headers

log = logging.getLogger(__name__)

# The length of `tracestate` that W3C Trace Context asks to support. Every queued span holds a copy.
_MAX_HEADER_CHARS = 512
_NO_PARENT = Context()


class Propagator:
    def __init__(self, formats: TextMapPropagator) -> None:
        self._formats = formats
        self._names = frozenset(map(str.lower, formats.fields))
        self._getter = _HeaderGetter()

    def parent(self, headers: MultiMapping[str]) -> Context:
        """The client's span. Without a valid one, the request starts a new trace."""
        try:
            return self._formats.extract(headers, _NO_PARENT, self._getter)
        # Some optional propagators raise on a malformed header.
        except Exception:
            return _NO_PARENT

    def with_parent(self, headers: Headers, span: Span) -> Headers:
        """`headers`, with those that name `span` in place of the client's."""
        ours: dict[str, str] = {}
        self._formats.inject(ours, set_span_in_context(span, _NO_PARENT))
        return [*(header for header in headers if header[0].lower() not in self._names), *ours.items()]


class _HeaderGetter(Getter[MultiMapping[str]]):
    def get(self, carrier: MultiMapping[str], key: str) -> list[str] | None:
        values = carrier.getall(key, None)
        # Only `tracestate` is a list. Two `traceparent` headers are invalid.
        if not values or (len(values) > 1 and key != "tracestate"):
            return None
        return values if len(",".join(values)) <= _MAX_HEADER_CHARS else None

    def keys(self, carrier: MultiMapping[str]) -> list[str]:
        """Propagators list the names only to find baggage."""
        return []


def load_propagator() -> Propagator:
    """The formats in OTEL_PROPAGATORS. The SDK's own loader fails on import if one is not installed."""
    given = os.environ.get("OTEL_PROPAGATORS", "").strip().lower() or "tracecontext"
    names = {name.strip(): None for name in given.split(",")}
    installed = entry_points(group="opentelemetry_propagator")
    # The edge reads no baggage, so that header is forwarded unchanged.
    wanted = [] if "none" in names else [name for name in names if name not in ("", "baggage")]
    usable = [name for name in wanted if name in installed.names]
    if missing := [name for name in wanted if name not in usable]:
        usable = usable or ["tracecontext"]
        log.warning("OTEL_PROPAGATORS: %s is not installed; using %s", ", ".join(missing), ", ".join(usable))
    return Propagator(CompositePropagator([installed[name].load()() for name in usable]))
