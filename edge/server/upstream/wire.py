"""Encoding a request and parsing a response (RFC 9112), with no I/O.

llhttp validates the syntax. How the end of the body is found is decided here.
"""

import re

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from edge.gate.upstream import UpstreamError, UpstreamRequest
from edge.http.chunks import ChunkDecoder, MalformedChunk
from edge.http.headers import read_length
from edge.http.limits import MAX_HEAD_BYTES, MAX_HEADER_COUNT, MAX_LINE_BYTES

MAX_INTERIM_RESPONSES = 100

# Stricter than llhttp, which also accepts RTSP, HTTP/2.0 and control characters in the reason phrase.
_STATUS_LINE = re.compile(r"HTTP/1\.([01]) ([1-9][0-9][0-9])(?: ([^\x00-\x08\x0a-\x1f\x7f]*))?")
_FRAMING_HEADERS = frozenset({"content-length", "transfer-encoding", "connection"})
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
    lines = [f"{request.method} {request.target} HTTP/1.1", host, *map(": ".join, request.headers)]
    body = request.body
    if request.websocket:
        lines += ["Connection: Upgrade", "Upgrade: websocket"]
    if body is None:
        if request.method in _METHODS_WITH_CONTENT:
            lines.append("Content-Length: 0")
    elif isinstance(body, bytes):
        lines.append(f"Content-Length: {len(body)}")
    elif request.length is not None:
        lines.append(f"Content-Length: {request.length}")
    else:
        lines.append("Transfer-Encoding: chunked")
    if body and must_close_after(request):
        lines.append("Connection: close")
    text = "".join(lines)
    if "\r" in text or "\n" in text or "\0" in text or " " in request.target or " " in request.method:
        raise ValueError("a request holds a line break, a NUL, or a space in its method or target")
    lines.append("\r\n")
    return "\r\n".join(lines).encode("utf-8", "surrogateescape")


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
    headers: list[tuple[str, str]]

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
        syntax = self._syntax or HttpResponseParser(None)
        try:
            syntax.feed_data(data[:used])
        except HttpParserUpgrade:
            # The end of a 101's head, which `_read_head` judges.
            if end < 0:
                raise UpstreamError("the head of the backend's response is malformed") from None
        except HttpParserError:
            raise UpstreamError("the head of the backend's response is malformed") from None
        if end < 0:
            self._partial, self._syntax = partial or bytearray(data), syntax
        else:
            self._partial = self._syntax = None
            self._read_head((partial or data)[:end])
        return data[used:]

    def _read_head(self, head: bytes | bytearray) -> None:
        if len(head) > MAX_LINE_BYTES and max(map(len, head.split(b"\r\n"))) > MAX_LINE_BYTES:
            raise UpstreamError(f"a line of the backend's response is over {MAX_LINE_BYTES} bytes")
        first, *lines = head.decode("utf-8", "surrogateescape").split("\r\n")
        if len(lines) > MAX_HEADER_COUNT:
            raise UpstreamError(f"the backend's response has over {MAX_HEADER_COUNT} headers")
        if first == "HTTP/1.1 200 OK":
            http_1_1, status, reason = True, 200, "OK"
        elif found := _STATUS_LINE.fullmatch(first):
            http_1_1, status, reason = found[1] == "1", int(found[2]), (found[3] or "").strip(" \t")
        else:
            raise UpstreamError("the status line of the backend's response is malformed")
        if status < 200:
            if status == 101:
                self._switch_protocols(http_1_1, reason, lines)
            else:
                self._skip_interim()
            return
        headers = []
        framing: dict[str, str] = {}
        for line in lines:
            name, _, value = line.partition(":")
            value = value.strip(" \t")
            headers.append((name, value))
            if (key := name.lower()) in _FRAMING_HEADERS:
                framing[key] = f"{framing[key]},{value}" if key in framing else value
        self._choose_framing(status, http_1_1, framing)
        self.status, self.reason, self.headers = status, reason, headers

    def _switch_protocols(self, http_1_1: bool, reason: str, lines: list[str]) -> None:
        if not self._websocket:
            raise UpstreamError("the backend switched protocols unasked")
        headers = [(name, value.strip(" \t")) for name, _, value in (line.partition(":") for line in lines)]
        protocols = [value.lower() for name, value in headers if name.lower() == "upgrade"]
        if not http_1_1 or protocols != ["websocket"]:
            raise UpstreamError("the backend switched to a protocol other than WebSocket")
        self._remaining = _UNTIL_CLOSE
        self.status, self.reason, self.headers = 101, reason, headers

    def _skip_interim(self) -> None:
        self._interim += 1
        if self._interim > MAX_INTERIM_RESPONSES:
            raise UpstreamError(f"the backend sent over {MAX_INTERIM_RESPONSES} interim responses")

    def _choose_framing(self, status: int, http_1_1: bool, framing: dict[str, str]) -> None:
        """RFC 9112, section 6.3. llhttp has already rejected a repeated or non-numeric `Content-Length`."""
        length, coding = framing.get("content-length"), framing.get("transfer-encoding")
        if coding is not None and (length is not None or not http_1_1 or coding.lower() != "chunked"):
            raise UpstreamError(
                "the backend's response has conflicting framing or an unknown transfer coding"
            )
        size = _UNTIL_CLOSE if length is None else read_length(length)
        self.reusable = http_1_1 and "close" not in framing.get("connection", "").lower()
        if status == 204 or self._head_only:
            # Some backends send the body that they announce here. It would be read as the next response.
            if coding is not None or size > 0:
                self.reusable = False
        elif status == 304:
            pass
        elif coding is not None:
            self._chunks = ChunkDecoder(self.pieces)
        else:
            self._remaining = size
            if size == _UNTIL_CLOSE:
                self.reusable = False
