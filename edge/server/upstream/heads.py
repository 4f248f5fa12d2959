"""Parsing the head of a backend's response (RFC 9112). llhttp validates the syntax."""

import re
from dataclasses import dataclass
from types import SimpleNamespace

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from edge.gate.upstream import UpstreamError
from edge.http.header_lines import HeaderBlock, read_block
from edge.http.limits import MAX_HEADER_COUNT, MAX_LINE_BYTES

# A busy backend sends the same head many times before its `Date` changes, so such a head is parsed once.
MAX_CACHED_HEADS = 512
MAX_CACHED_HEAD_BYTES = 1024

# Stricter than llhttp, which also accepts RTSP, HTTP/2.0 and control characters in the reason phrase.
_STATUS_LINE = re.compile(r"HTTP/1\.([01]) ([1-9][0-9][0-9])(?: ([^\x00-\x08\x0a-\x1f\x7f]*))?")
# httptools looks up each callback, and a missing one costs an exception.
_EVENTS = "header headers_complete body message_begin message_complete chunk_header chunk_complete status"
_NO_CALLBACKS = SimpleNamespace(**{f"on_{event}": None for event in _EVENTS.split()})


@dataclass(slots=True)
class ResponseHead:
    """Shared by all responses that have these bytes, so it must not be changed."""

    status: int
    reason: str
    http_1_1: bool
    headers: HeaderBlock
    length: int | None
    chunked: bool
    keep_alive: bool


_cached: dict[bytes, ResponseHead] = {}


def new_syntax_check() -> HttpResponseParser:
    return HttpResponseParser(_NO_CALLBACKS)


def check_syntax(syntax: HttpResponseParser, data: bytes, *, last: bool) -> None:
    """`data` is the next part of a head. Raises `UpstreamError`."""
    try:
        syntax.feed_data(data)
    except (HttpParserUpgrade, HttpParserError) as error:
        # llhttp also stops at the end of a 101's head.
        if not (last and isinstance(error, HttpParserUpgrade)):
            raise UpstreamError("the head of the backend's response is malformed") from None


def read_head(data: bytes) -> ResponseHead:
    """`data` ends with the head's blank line. Raises `UpstreamError`."""
    if (head := _cached.get(data)) is None:
        head = _parse(data)
        if head.headers.is_common() and len(data) <= MAX_CACHED_HEAD_BYTES:
            if len(_cached) >= MAX_CACHED_HEADS:
                _cached.clear()
            _cached[data] = head
    return head


def _parse(data: bytes) -> ResponseHead:
    check_syntax(new_syntax_check(), data, last=True)
    if len(data) > MAX_LINE_BYTES and max(map(len, data.split(b"\r\n"))) > MAX_LINE_BYTES:
        raise UpstreamError(f"a line of the backend's response is over {MAX_LINE_BYTES} bytes")
    lines = data[:-4].decode("utf-8", "surrogateescape").split("\r\n")
    first = lines.pop(0)
    if len(lines) > MAX_HEADER_COUNT:
        raise UpstreamError(f"the backend's response has over {MAX_HEADER_COUNT} headers")
    if first == "HTTP/1.1 200 OK":
        http_1_1, status, reason = True, 200, "OK"
    elif found := _STATUS_LINE.fullmatch(first):
        http_1_1, status, reason = found[1] == "1", int(found[2]), (found[3] or "").strip(" \t")
    else:
        raise UpstreamError("the status line of the backend's response is malformed")
    headers = read_block(lines)
    length = headers.length()
    # RFC 9112, section 6.3. llhttp has already rejected a repeated or non-numeric `Content-Length`.
    coding = headers.by_name.get("transfer-encoding") if status >= 200 else None
    if coding is not None and (length is not None or not http_1_1 or coding.lower() != "chunked"):
        raise UpstreamError("the backend's response has conflicting framing or an unknown transfer coding")
    keep_alive = http_1_1 and "close" not in headers.by_name.get("connection", "").lower()
    return ResponseHead(status, reason, http_1_1, headers, length, coding is not None, keep_alive)
