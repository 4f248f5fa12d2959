"""Carrying an admitted request to the backend, and its answer back."""

import logging
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass

from edge.gate.admit import Gate, Refused, refuse, too_large
from edge.gate.headers import read_length
from edge.gate.messages import RequestContext
from edge.gate.upstream import Upstream, UpstreamError, UpstreamRequest, UpstreamResponse, UpstreamTimeout
from edge.http.encodings import accepted_encodings
from edge.http.media import drops_partial_record, is_endless
from edge.log_throttle import LogThrottle
from edge.policies import Route
from edge.server.compress import (
    Gzip,
    gzip_headers,
    is_compressible,
    not_modified_headers,
    vary_header,
)
from edge.server.downstream.exchange import Exchange

log = logging.getLogger(__name__)


@dataclass(slots=True, eq=False)
class Passage:
    """One request on its way through the server."""

    exchange: Exchange
    context: RequestContext
    # Until the backend's head arrived, or it failed.
    upstream_seconds: float | None = None
    # A stream, which has no end of its own.
    endless: bool = False
    # Whether ending it now would pass half a record off as a whole one.
    mid_record: bool = False


class Forwarder:
    def __init__(self, gate: Gate, upstream: Upstream) -> None:
        self._gate = gate
        self._upstream = upstream
        self._stopping = False
        self._log_throttle = LogThrottle()
        self.open: set[Passage] = set()

    async def forward(self, passage: Passage, route: Route) -> None:
        exchange, context = passage.exchange, passage.context
        request = exchange.request
        upstream_request = UpstreamRequest(
            request.method, request.target, context.headers, idle_timeout=route.idle_timeout
        )
        self.open.add(passage)
        try:
            if exchange.has_body:
                upstream_request.length = exchange.length
                upstream_request.body = await _upload(exchange, route)
            elif exchange.length == 0:
                upstream_request.body = b""
            began = time.perf_counter()
            try:
                upstream_response = await self._upstream.send(upstream_request)
            finally:
                passage.upstream_seconds = time.perf_counter() - began
            try:
                await self._relay(passage, route, upstream_response)
            finally:
                upstream_response.close()
        # An answer that has begun is left unended, and so the carrier breaks the connection.
        except Refused as why:
            refuse(context, why)
            if context.refusal and not exchange.status:
                exchange.send(context.refusal)
        except UpstreamError as error:
            self._fail(passage, error)
        finally:
            self.open.discard(passage)

    async def _relay(self, passage: Passage, route: Route, upstream_response: UpstreamResponse) -> None:
        exchange, status = passage.exchange, upstream_response.status
        headers, present = self._gate.on_response(passage.context, upstream_response.headers)
        whole = upstream_response.whole()
        if "content-length" in present:
            length: int | None = read_length(present["content-length"])
        else:
            length = None if whole is None or exchange.request.method == "HEAD" else len(whole)
        gzip = None
        if route.compress and status == 304:
            held = ",".join(exchange.request.headers.getall("If-None-Match", ()))
            headers = not_modified_headers(headers, held) + vary_header(present)
        elif route.compress and is_compressible(status, present, length):
            headers += vary_header(present)
            accepted = accepted_encodings(exchange.request.headers.get("Accept-Encoding", ""))
            if "gzip" in accepted and exchange.request.method != "HEAD":
                gzip, headers = Gzip(), gzip_headers(headers)
                present.pop("content-length", None)
                whole = None if whole is None else await gzip.compress(whole, last=True)
                length = None if whole is None else len(whole)
        exchange.start(status, upstream_response.reason, headers, length, body=whole, present=present)
        if exchange.ended:
            return
        passage.endless = is_endless(present)
        by_line = passage.endless and not drops_partial_record(present["content-type"])
        # Free the headers: an idle stream keeps its locals alive.
        del headers, present
        if passage.endless and self._stopping:
            # Left unended, it is reset: a reader of lines would take an empty body for the whole.
            if not by_line:
                exchange.hang_up()
            return
        while piece := await upstream_response.read():
            passage.mid_record = by_line and not piece.endswith(b"\n")
            await exchange.write(await gzip.compress(piece) if gzip else piece)
        if gzip:
            await exchange.write(await gzip.compress(b"", last=True))
        exchange.end()

    def _fail(self, passage: Passage, error: UpstreamError) -> None:
        if isinstance(error, UpstreamTimeout):
            status, code, message = 504, "upstream_timeout", "The backend stayed silent for too long."
        else:
            status, code, message = 502, "upstream_unavailable", "The backend gave no usable answer."
        if self._log_throttle.allow(str(error)):
            log.warning("%s on %s: %s", code, passage.context.id, error)
        passage.exchange.fail(status, code, message)

    def end_streams(self) -> None:
        """From now on. Their clients reconnect, and reach another replica."""
        self._stopping = True
        for passage in list(self.open):
            if passage.mid_record:
                passage.exchange.abort()
            elif passage.endless:
                passage.exchange.hang_up()

    async def end_refused(self) -> int:
        """Break the open requests that today's policy refuses, and count them."""
        refused = [each for each in list(self.open) if not await self._gate.still_forwards(each.context)]
        for passage in refused:
            if passage in self.open:
                passage.exchange.abort()
        return len(refused)


async def _upload(exchange: Exchange, route: Route) -> bytes | AsyncIterator[bytes]:
    """Waits for the first piece, so that a client who sends nothing holds no backend connection."""
    pieces = exchange.body()
    first = await anext(pieces, b"")
    if len(first) > route.max_body:
        raise too_large(route)
    if exchange.body_is_read:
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
