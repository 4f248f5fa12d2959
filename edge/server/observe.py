"""Recording each finished request: an entry in the access log, the counters behind the metrics, and spans."""

import asyncio
import logging
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from edge.escaping import printable
from edge.gate.printable import printable_path
from edge.http.websocket import is_upgrade
from edge.log_throttle import LogThrottle
from edge.server.downstream.writer import ResponseWriter
from edge.timings import Timings

if TYPE_CHECKING:
    from edge.server.tracing.spans import Tracing

log = logging.getLogger(__name__)

# Called on the event loop with each access entry; it must not block.
OnAccess = Callable[[dict[str, object]], None]

# nginx's status for a client that closed the connection before any response.
CLIENT_LEFT = 499
_MAX_ORIGIN_CHARS = 300
# Null in the line of a connection that had no valid request.
_OF_A_REQUEST = (
    *("method", "path", "route", "reason", "actorId", "roles"),
    *("bytes", "whole", "durationMs", "loginMs", "upstreamMs"),
)


class Observer:
    """Keeps plain counters, which `Metrics` reads on a scrape.

    prometheus-client's would lock on each update.
    """

    def __init__(self, on_access: OnAccess | None, tracing: "Tracing | None" = None) -> None:
        self._on_access = on_access
        self.tracing = tracing
        # Counts by (route, verdict, status, error code).
        self.requests = Counter[tuple[str, str, int, str]]()
        self.timings = defaultdict[str, Timings](Timings)
        self._loop = asyncio.get_running_loop()
        self._finished: list[tuple[ResponseWriter, float]] = []
        self._log_throttle = LogThrottle()

    def finished(self, writer: ResponseWriter) -> None:
        """Queue the request.

        The queue is recorded in the next event-loop iteration, as a batch is cheaper.
        """
        if not self._finished:
            self._loop.call_soon(self._record_finished)
        self._finished.append((writer, time.perf_counter()))

    def _record_finished(self) -> None:
        finished, self._finished = self._finished, []
        now = datetime.now(UTC)
        for writer, ended in finished:
            self._record(writer, ended, now)

    def _record(self, writer: ResponseWriter, ended: float, now: datetime) -> None:
        context = writer.context
        decision, caller, request = context.decision, context.caller, context.request
        route = decision.route.id if decision.route else None
        status = writer.status or CLIENT_LEFT
        code = writer.failure or decision.code
        self.requests[route or "none", decision.verdict, status, code or ""] += 1
        if (seconds := context.upstream_seconds) is not None and route:
            self.timings[route].add(seconds)
        trace_id = None if self.tracing is None else self.tracing.finish(writer, ended)
        if self._on_access is None:
            return
        entry: dict[str, object] = {
            "time": now,
            "requestId": context.id,
            "method": request.method,
            "path": printable_path(request.target),
            "status": status,
            "route": route,
            "verdict": decision.verdict,
            "code": code,
            "reason": context.reason,
            "actorId": caller.id if caller else None,
            "roles": list(caller.roles) if caller else None,
            "client": context.client,
            "bytes": writer.sent,
            "whole": writer.whole,
            "durationMs": int((ended - context.started) * 1e6) / 1000,
            "loginMs": None if (waited := context.login_seconds) is None else int(waited * 1e6) / 1000,
            "upstreamMs": None if seconds is None else int(seconds * 1e6) / 1000,
        }
        if trace_id:
            entry["traceId"] = trace_id
        if code == "cross_origin":
            entry["origin"] = printable((context.facts.origin or "")[:_MAX_ORIGIN_CHARS])
        if context.shadow:
            entry["shadow"] = context.shadow
        if "Upgrade" in request.headers and is_upgrade(request):
            entry["websocket"] = "tunnelled" if status == 101 else "declined"
        self._emit(self._on_access, entry)

    def connection_refused(self, request_id: str, client: str, status: int, code: str) -> None:
        """Record a refusal that came before any valid request, such as for a malformed head."""
        self.requests["none", "refuse", status, code] += 1
        if self._on_access is not None:
            unknown = dict.fromkeys(_OF_A_REQUEST)
            known = {"status": status, "verdict": "refuse", "code": code, "client": client}
            entry = {"time": datetime.now(UTC), "requestId": request_id, **unknown, **known}
            self._emit(self._on_access, entry)

    def _emit(self, on_access: OnAccess, entry: dict[str, object]) -> None:
        try:
            on_access(entry)
        # An exception in the embedding program's callback must not lose other entries or break a connection.
        except Exception as error:
            if self._log_throttle.allow(type(error).__name__):
                log.exception("on_access failed")
