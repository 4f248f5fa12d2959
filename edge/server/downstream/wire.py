"""Encoding a response's head.

aiohttp's writer is not used. It adds `Server` and `Content-Type` and drops bytes that are not UTF-8, which a
proxy must not do.
"""

import time
from email.utils import formatdate
from functools import lru_cache
from http.client import responses

from edge.gate.context import new_request_id
from edge.gate.responses import error_response
from edge.http.header_lines import HeaderBlock, block_of


@lru_cache(maxsize=1)
def _date_line(second: int) -> str:
    return f"Date: {formatdate(second, usegmt=True)}\r\n"


def date_line() -> str:
    return _date_line(int(time.time()))


def head(status: int, reason: str, headers: HeaderBlock, own_lines: str) -> bytes:
    if "\n" in reason or "\r" in reason:
        raise ValueError("a reason phrase holds a line end")
    text = f"HTTP/1.1 {status} {reason or responses.get(status, '')}\r\n{headers.text()}{own_lines}\r\n"
    return text.encode("utf-8", "surrogateescape")


def connection_refusal(status: int, code: str, message: str) -> tuple[str, bytes]:
    """The error response for a connection that has no valid request. Returns its request id and its bytes."""
    request_id = new_request_id()
    retry = [("Retry-After", "1")] if status == 503 else []
    response = error_response(status, code, message, request_id, retry)
    own_lines = f"X-Request-Id: {request_id}\r\n{date_line()}"
    own_lines += f"Content-Length: {len(response.body)}\r\nConnection: close\r\n"
    return request_id, head(status, "", block_of(response.headers), own_lines) + response.body
