"""Reading a request's body from the client."""

from collections.abc import AsyncIterator

from edge.gate.recording import Tap
from edge.gate.responses import Refused
from edge.http.chunks import MalformedChunk
from edge.server.downstream.aiohttp_adapter import RequestBody, RequestHead
from edge.server.downstream.connection import DownstreamConnection
from edge.server.downstream.heads import HTTP_1_1
from edge.server.downstream.limits import MIN_UPLOAD_RATE
from edge.timeouts import peer_timeout


class BodyReader:
    __slots__ = ("_connection", "_content", "_head", "tap")

    def __init__(self, connection: DownstreamConnection, head: RequestHead, content: RequestBody) -> None:
        self._connection = connection
        self._head = head
        self._content = content
        self.tap: Tap | None = None

    @property
    def length(self) -> int | None:
        """None if the body is chunked."""
        length = self._head.headers.get("Content-Length")
        return None if length is None else int(length)

    @property
    def is_read(self) -> bool:
        return self._content.at_eof()

    async def pieces(self) -> AsyncIterator[bytes]:
        """Yield the body as it arrives. Raises `Refused` if it is malformed or too slow."""
        content, connection, head = self._content, self._connection, self._head
        if head.version == HTTP_1_1 and head.headers.get("Expect", "").lower() == "100-continue":
            connection.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        # Waiting uses the timeout up, and received bytes add to it again. So a trickle also times out.
        timeout = max_timeout = connection.limits.stall_seconds
        try:
            while not content.at_eof():
                if not (piece := content.read_nowait()):
                    async with peer_timeout(timeout) as timer:
                        piece = await content.readany()
                    timeout -= timer.elapsed
                timeout = min(max_timeout, timeout + len(piece) / MIN_UPLOAD_RATE)
                if piece:
                    if self.tap:
                        self.tap.request_body(piece)
                    yield piece
            if error := content.exception():
                raise error
        except TimeoutError:
            raise Refused(408, "request_timeout", "The request's body came too slowly.") from None
        except MalformedChunk:
            raise Refused(400, "bad_request", "The request's chunks are malformed.") from None
