"""Encoding a request, and finding the parts of a response (RFC 9112), with no I/O."""

from httptools import HttpResponseParser

from edge.gate.upstream import UpstreamError, UpstreamRequest
from edge.http.chunks import ChunkDecoder, MalformedChunk
from edge.http.header_lines import HeaderBlock, header_text
from edge.http.limits import MAX_HEAD_BYTES
from edge.server.upstream.heads import ResponseHead, check_syntax, new_syntax_check, read_head

MAX_INTERIM_RESPONSES = 100

_METHODS_WITH_CONTENT = frozenset({"POST", "PUT", "PATCH"})
_UNTIL_CLOSE = -1


def must_close_after(request: UpstreamRequest) -> bool:
    """Whether the request has a body that its method does not usually have, such as a GET with a body.

    Many backends leave such a body unread, and would parse it as a next request, which the gate never
    checked.
    """
    return request.method not in _METHODS_WITH_CONTENT and bool(request.body)


def request_head(request: UpstreamRequest, host: str) -> bytes:
    """Raises `ValueError` for text that would change the request's structure."""
    method, target, body = request.method, request.target, request.body
    text = f"{method}{target}{host}"
    if "\r" in text or "\n" in text or "\0" in text or " " in target or " " in method:
        raise ValueError("a request holds a line break, a NUL, or a space in its method or target")
    own_lines = f"X-Request-Id: {request.request_id}\r\n" if request.request_id else ""
    if request.websocket:
        own_lines += "Connection: Upgrade\r\nUpgrade: websocket\r\n"
    if body is None:
        if method in _METHODS_WITH_CONTENT:
            own_lines += "Content-Length: 0\r\n"
    elif isinstance(body, bytes):
        own_lines += f"Content-Length: {len(body)}\r\n"
    elif request.length is not None:
        own_lines += f"Content-Length: {request.length}\r\n"
    else:
        own_lines += "Transfer-Encoding: chunked\r\n"
    if body and must_close_after(request):
        own_lines += "Connection: close\r\n"
    head = f"{method} {target} HTTP/1.1\r\n{host}\r\n{header_text(request.headers)}{own_lines}\r\n"
    return head.encode("utf-8", "surrogateescape")


class ResponseParser:
    """Parses one response. `status` is 0 until the final head has arrived. The body collects in `pieces`.

    With `websocket`, a 101 to that protocol is a final head too, and all bytes after it count as its body.
    """

    __slots__ = (
        "_chunks",
        "_head_only",
        "_interim",
        "_partial",
        "_remaining",
        "_syntax",
        "_websocket",
        "complete",
        "headers",
        "pieces",
        "reason",
        "reusable",
        "status",
    )
    reason: str
    headers: HeaderBlock

    def __init__(self, method: str, websocket: bool = False) -> None:
        self.status = 0
        self.pieces: list[bytes] = []
        self.complete = False
        self.reusable = False
        self._head_only = method == "HEAD"
        self._websocket = websocket
        self._interim = 0
        self._partial: bytearray | None = None
        self._syntax: HttpResponseParser | None = None
        self._chunks: ChunkDecoder | None = None
        self._remaining = 0

    def feed(self, data: bytes) -> None:
        """Raises `UpstreamError` for a malformed response. Do not call it once `complete` is true."""
        while not self.status:
            if not data:
                return
            data = self._feed_head(data)
        if self._chunks is not None:
            try:
                if data and self._chunks.feed(data):
                    self.reusable = False
            except MalformedChunk:
                raise UpstreamError("the backend's response has a malformed chunk") from None
            if self._chunks.ended:
                self._chunks.discard()
                self.complete = True
            return
        if self._remaining != _UNTIL_CLOSE:
            if len(data) > self._remaining:
                data = data[: self._remaining]
                self.reusable = False
            self._remaining -= len(data)
            self.complete = not self._remaining
        if data:
            self.pieces.append(data)

    def feed_eof(self) -> None:
        """The backend closed the connection gracefully.

        That completes only a body with no length or chunks.
        """
        if self._remaining == _UNTIL_CLOSE:
            self.complete = True

    def _feed_head(self, data: bytes) -> bytes:
        """Consume part or all of one head. Returns the bytes that follow the head."""
        partial = self._partial
        if partial is None:
            seen, end = 0, data.find(b"\r\n\r\n")
        else:
            seen = len(partial)
            partial += data
            end = partial.find(b"\r\n\r\n", max(seen - 3, 0))
        used = len(data) if end < 0 else end + 4 - seen
        if seen + used > MAX_HEAD_BYTES:
            raise UpstreamError(f"the head of the backend's response is over {MAX_HEAD_BYTES} bytes")
        if end < 0:
            # Checked at once, so that bytes that are not HTTP are refused without waiting for more.
            self._partial, self._syntax = partial or bytearray(data), self._syntax or new_syntax_check()
            check_syntax(self._syntax, data, last=False)
            return b""
        self._partial = self._syntax = None
        head = read_head(data[:used] if partial is None else bytes(partial[: seen + used]))
        if head.status >= 200:
            self._choose_framing(head)
        elif head.status == 101:
            self._switch_protocols(head)
        else:
            self._skip_interim()
            return data[used:]
        self.status, self.reason, self.headers = head.status, head.reason, head.headers
        return data[used:]

    def _switch_protocols(self, head: ResponseHead) -> None:
        if not self._websocket:
            raise UpstreamError("the backend switched protocols unasked")
        if not head.http_1_1 or head.headers.by_name.get("upgrade", "").lower() != "websocket":
            raise UpstreamError("the backend switched to a protocol other than WebSocket")
        self._remaining = _UNTIL_CLOSE

    def _skip_interim(self) -> None:
        self._interim += 1
        if self._interim > MAX_INTERIM_RESPONSES:
            raise UpstreamError(f"the backend sent over {MAX_INTERIM_RESPONSES} interim responses")

    def _choose_framing(self, head: ResponseHead) -> None:
        """RFC 9112, section 6.3."""
        self.reusable, length = head.keep_alive, head.length
        if head.status == 204 or self._head_only:
            # Some backends send the body that they announce here. It would be read as the next response.
            if head.chunked or length:
                self.reusable = False
        elif head.status == 304:
            pass
        elif head.chunked:
            self._chunks = ChunkDecoder(self.pieces)
        elif length is None:
            self._remaining, self.reusable = _UNTIL_CLOSE, False
        else:
            self._remaining = length
