"""Forwarding an admitted request to the backend, and its response to the client."""

import logging
import time
from collections.abc import AsyncIterator, Mapping
from typing import TYPE_CHECKING

from edge.gate.admit import Gate
from edge.gate.context import RequestContext
from edge.gate.responses import Refused, too_large
from edge.gate.upstream import Upstream, UpstreamError, UpstreamRequest, UpstreamResponse, UpstreamTimeout
from edge.http.framing import MAX_HELD_BYTES
from edge.http.media import drops_partial_record, is_endless
from edge.log_throttle import LogThrottle
from edge.policies import Route
from edge.server.compress import negotiate
from edge.server.downstream.body import BodyReader
from edge.server.downstream.writer import ResponseWriter
from edge.server.upstream.response import ResponseReader

if TYPE_CHECKING:
    from edge.server.tracing.spans import Tracing

log = logging.getLogger(__name__)


class Forwarder:
    def __init__(self, gate: Gate, backends: Mapping[str, Upstream], tracing: "Tracing | None") -> None:
        self._gate = gate
        self._backends = backends
        self._tracing = tracing
        self._stopping = False
        self._log_throttle = LogThrottle()
        # The writer of each request that is being forwarded.
        self.open: set[ResponseWriter] = set()

    async def forward(
        self, context: RequestContext, route: Route, body: BodyReader | None, writer: ResponseWriter
    ) -> None:
        request = context.request
        upstream_request = UpstreamRequest(request.method, request.target, context.forwarded_headers)
        # Not as keyword arguments, which take longer.
        upstream_request.idle_timeout, upstream_request.host = route.idle_timeout, context.upstream_host
        upstream_request.request_id = context.id
        self.open.add(writer)
        try:
            if body:
                upstream_request.length = body.length
                upstream_request.body = await _upload(body, route)
            # Only without a body, as no byte after the head may reach the backend before its 101.
            elif context.decision.tunnel and writer.can_upgrade:
                upstream_request.websocket = True
            elif "Content-Length" in request.headers:
                upstream_request.body = b""
            name, began = route.forwarding.backend, time.perf_counter()
            try:
                upstream_response = await (
                    self._backends[name].send(upstream_request)
                    if self._tracing is None
                    else self._tracing.send(context, name, self._backends[name], upstream_request)
                )
            finally:
                context.upstream_seconds = time.perf_counter() - began
            try:
                if upstream_response.status == 101:
                    self._open_tunnel(route, upstream_response, writer)
                    await writer.wait_for_tunnel()
                else:
                    await self._relay(route, upstream_response, writer)
            finally:
                upstream_response.close()
        except Refused as why:
            context.refuse(why)
            # If the response has begun, it is left unfinished, and the listener then resets the connection.
            if not writer.status and (refusal := context.refusal()):
                writer.send(refusal)
        except UpstreamError as error:
            self._fail(writer, error)
        finally:
            self.open.discard(writer)

    async def _relay(self, route: Route, upstream_response: UpstreamResponse, writer: ResponseWriter) -> None:
        context, status = writer.context, upstream_response.status
        headers = self._gate.on_response(context, upstream_response.headers)
        whole, length = upstream_response.whole(), headers.length()
        if length is None and whole is not None and context.request.method != "HEAD":
            length = len(whole)
        gzip = None
        if route.compress:
            headers, gzip = negotiate(context.request, status, headers, length)
            if gzip:
                whole = None if whole is None else await gzip.compress(whole, last=True)
                length = None if whole is None else len(whole)
        writer.start(status, upstream_response.reason, headers, length, whole)
        if writer.ended:
            return
        writer.endless = is_endless(headers.by_name)
        read_by_lines = writer.endless and not drops_partial_record(headers.by_name["content-type"])
        if writer.endless and self._stopping:
            # A stream that is read by lines is left unfinished, so the connection is reset. Its client would
            # take an orderly end for a complete, empty body.
            if not read_by_lines:
                writer.end_early()
            return
        while piece := await upstream_response.read():
            writer.mid_record = read_by_lines and not piece.endswith(b"\n")
            await writer.write(await gzip.compress(piece) if gzip else piece)
        if gzip:
            await writer.write(await gzip.compress(b"", last=True))
        writer.end()

    def _open_tunnel(self, route: Route, upstream_response: UpstreamResponse, writer: ResponseWriter) -> None:
        # A pool returns a 101 only if it was asked for one. Any other `Upstream` has no connection to give.
        if not isinstance(upstream_response, ResponseReader):
            raise UpstreamError("the backend switched protocols unasked")
        if not writer.can_upgrade:
            message = f"The client sent over {MAX_HELD_BYTES} bytes before the WebSocket was open."
            raise Refused(400, "bad_request", message)
        headers = self._gate.on_response(writer.context, upstream_response.headers)
        writer.switch_protocols(upstream_response.reason, headers)
        writer.open_tunnel(upstream_response.hand_over(), route.idle_timeout)
        if self._stopping:
            writer.end_early()

    def _fail(self, writer: ResponseWriter, error: UpstreamError) -> None:
        if isinstance(error, UpstreamTimeout):
            status, code, message = 504, "upstream_timeout", "The backend stayed silent for too long."
        else:
            status, code, message = 502, "upstream_unavailable", "The backend gave no usable response."
        if self._log_throttle.allow(str(error)):
            log.warning("%s on %s: %s", code, writer.context.id, error)
        writer.fail(status, code, message)

    def end_streams(self) -> None:
        """End all streams and tunnels, including later ones. Their clients reconnect to another replica."""
        self._stopping = True
        for writer in list(self.open):
            if writer.mid_record:
                writer.abort()
            elif writer.endless:
                writer.end_early()


async def _upload(body: BodyReader, route: Route) -> bytes | AsyncIterator[bytes]:
    """The body to send upstream. Waits for its first piece, so a silent client uses no backend connection."""
    pieces = body.pieces()
    first = await anext(pieces, b"")
    if len(first) > route.max_body:
        raise too_large(route)
    if body.is_read:
        await anext(pieces, None)
        return first
    return _rest_of_upload(first, pieces, route)


async def _rest_of_upload(first: bytes, pieces: AsyncIterator[bytes], route: Route) -> AsyncIterator[bytes]:
    size = len(first)
    yield first
    # Free the first piece: a slow upload keeps its locals alive.
    del first
    async for piece in pieces:
        if (size := size + len(piece)) > route.max_body:
            raise too_large(route)
        yield piece
