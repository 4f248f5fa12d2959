"""The edge's own checks of a request's head, in addition to those of aiohttp's parser."""

import re

from edge.http.headers import read_length
from edge.server.downstream.aiohttp_adapter import MalformedHead, RequestHead

HTTP_1_0, HTTP_1_1 = (1, 0), (1, 1)

_ABSOLUTE_FORM = re.compile(r"https?://[^/?#]*/?", re.IGNORECASE)


def body_length(head: RequestHead) -> int | None:
    """None if the body is chunked. Raises `MalformedHead` for a request that cannot be served."""
    if head.version != HTTP_1_1 and head.version != HTTP_1_0:
        raise MalformedHead
    # RFC 9110, section 9.3.6: the bytes after a CONNECT are tunnel data, not a body or another request.
    if head.method == "CONNECT":
        raise MalformedHead("The edge opens no tunnels.")
    if not (head.path.startswith("/") or _ABSOLUTE_FORM.match(head.path)):
        raise MalformedHead("The request's target is not a path.")
    # RFC 9112, section 6.1. The edge removes `Transfer-Encoding`, so the backend would get any other coding
    # without being told.
    if (codings := head.headers.getall("Transfer-Encoding", None)) is not None:
        if not (head.chunked and head.version == HTTP_1_1 and ",".join(codings).lower() == "chunked"):
            raise MalformedHead("The only transfer coding that is accepted is chunked, in HTTP/1.1.")
        return None
    length = head.headers.get("Content-Length")
    return 0 if length is None else read_length(length)


def origin_form(target: str) -> str:
    """The path and query of an absolute-form target. Its host is ignored, as the policy picks the backend."""
    return _ABSOLUTE_FORM.sub("/", target, count=1)
