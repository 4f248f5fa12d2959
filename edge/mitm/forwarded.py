"""A flow that was forwarded to the backend: its idle timeout, and its stream or WebSocket."""

import logging

from mitmproxy import ctx, http
from mitmproxy.proxy.server import ConnectionHandler

from edge.gate.admit import Gate
from edge.gate.context import RequestContext
from edge.http.media import is_stream
from edge.mitm.flows import asks_for_tunnel, rewrite_response
from edge.mitm.websocket import IdleTimer
from edge.timeouts import PeerTimer

log = logging.getLogger(__name__)

# This much of the start of a stream is kept, for mitmproxy to show and save.
MAX_KEPT_BYTES = 1024 * 1024


class ForwardedFlow:
    def __init__(self, flow: http.HTTPFlow, context: RequestContext, gate: Gate) -> None:
        self.context = context
        self.client = flow.client_conn
        self.may_tunnel = asks_for_tunnel(flow, context)
        self._flow = flow
        self._gate = gate
        self._timer: PeerTimer | IdleTimer | None = None
        self._restart_idle_timer()

    def response_began(self, response: http.Response) -> None:
        rewrite_response(response, self.context, self._gate)
        if is_stream(response.headers.get("Content-Type", "")):
            response.stream = self._pass_piece
            self._restart_idle_timer()
        else:
            # mitmproxy buffers any other response, so that it can be edited, and reports no progress to time.
            self.stop_idle_timer()

    def tunnel_began(self) -> None:
        self.stop_idle_timer()
        if (handler := self._handler()) and (route := self.context.decision.route):
            why = "the WebSocket stayed silent for longer than the route's idle_timeout"
            self._timer = IdleTimer(handler.timeout_watchdog, route.idle_timeout, lambda: self.abort(why))

    def _pass_piece(self, piece: bytes) -> bytes:
        self._restart_idle_timer()
        # Update the kept body with every piece: addons that save flows get the `response` hook before this
        # one.
        if (response := self._flow.response) and len(kept := response.raw_content or b"") < MAX_KEPT_BYTES:
            response.raw_content = kept + piece[: MAX_KEPT_BYTES - len(kept)]
        return piece

    def stop_idle_timer(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _restart_idle_timer(self) -> None:
        self.stop_idle_timer()
        route = self.context.decision.route
        if route and route.idle_timeout is not None:
            self._timer = PeerTimer(route.idle_timeout, self._time_out)

    def _time_out(self) -> None:
        if self._flow.intercepted:
            self._restart_idle_timer()
        else:
            self.abort("the upstream stayed silent for longer than the route's idle_timeout")

    def abort(self, why: str = "the new policy refuses it") -> None:
        """Close the client's connection.

        `flow.kill()` acts only at the next hook, which a stream may not reach.
        """
        flow = self._flow
        if handler := self._handler():
            log.warning("cut %s: %s", self.context.id, why)
            flow.comment += f"; cut: {why}"
            handler.close_connection(flow.client_conn)

    def _handler(self) -> ConnectionHandler | None:
        """mitmproxy's handler of the client's connection, while that is open."""
        handler: ConnectionHandler | None = ctx.master.addons.get("proxyserver").connections.get(
            self.client.id
        )
        return handler if handler and self.client in handler.transports else None
