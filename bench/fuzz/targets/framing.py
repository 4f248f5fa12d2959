"""A client's bytes, through `Framing` and `ChunkDecoder`, with aiohttp's parser for the heads.

The requests are the same however the bytes are split. h11 finds the same body and the same end for each. A
chunked body that follows the grammar of RFC 9112 is accepted.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from unittest.mock import Mock

import h11
from aiohttp.http import HttpProcessingError, HttpRequestParser

from bench.fuzz.inputs import pieces
from edge.http.chunks import MalformedChunk
from edge.http.framing import DONE, Framing, HeadPart, HeadTooLarge
from edge.server.downstream.aiohttp_adapter import MalformedHead
from edge.server.downstream.heads import body_length

_POST = b"POST /a HTTP/1.1\r\nHost: a\r\n"
_GET = b"GET /b?c HTTP/1.1\r\nHost: a\r\n\r\n"
_CHUNKED = _POST + b"Transfer-Encoding: chunked\r\n\r\n"
SEEDS = [
    _GET + b"\r\n" + _GET,
    _POST + b"Content-Length: 5\r\n\r\nhello" + _GET,
    _CHUNKED + b"5\r\nhello\r\n0\r\n\r\n",
    _CHUNKED + b"0\r\n\r\n\r\n",
    _CHUNKED + b'2;a="b"\r\nhe\r\nA\r\n0123456789\r\n0\r\nA: b\r\n\r\n' + _GET,
    b"GET http://a/ HTTP/1.0\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n\x81\x00",
]
WORDS = [
    *("\r\n", "\n", "\r", "\r\n\r\n", " ", "\t", ";", "=", '"', "\\", "\0", "0", "00", "-1", "+5", "0x5"),
    *("f" * 16, "Content-Length: 3\r\n", "Transfer-Encoding: chunked\r\n", "gzip, chunked", "0\r\n\r\n"),
    *("1\r\na\r\n", "Connection: keep-alive\r\n", "Connection: upgrade\r\nUpgrade: a\r\n"),
    *("Expect: 100-continue\r\n", "HEAD", "CONNECT", "HTTP/1.0", "HTTP/1.1 200 OK\r\n\r\n"),
]
_CHUNK_SIZE = re.compile(rb'([0-9A-Fa-f]{1,8})(?:;\w+(?:=(?:\w+|"[ \w]*"))?)*\r\n')
_TRAILERS = re.compile(rb"(?:\w+: \w+\r\n)*\r\n")
_UNUSED = Mock()


@dataclass
class Framed:
    head: bytes = b""
    body: bytes = b""
    chunked: bool = False
    # "head" or "body" while that part is incomplete; then "whole", or the name of the error.
    state: str = "head"


def parse(data: bytes) -> None:
    _frame([data])


def check(data: bytes) -> bool:
    requests, dropped = whole = _frame([data])
    for split in (pieces(data), [data[at : at + 1] for at in range(len(data))]):
        assert _frame(split) == whole, f"{split} gives {_frame(split)}, not {whole}"
    for request in requests:
        data = data.lstrip(b"\r\n")
        assert data.startswith(request.head), f"{request} is not next in {data!r}"
        if request.state in ("head", "MalformedHead"):
            break
        if request.chunked and _is_plainly_chunked(data[len(request.head) :]):
            assert request.state == "whole", f"valid chunks give {request}"
        rest = data[len(request.head) + len(request.body) :]
        if request.state != "MalformedChunk" and (theirs := _with_h11(data)):
            ended, body, after = theirs
            assert (request.state == "whole", request.body) == (ended, body), f"h11: {theirs}, not {request}"
            assert not ended or (dropped == bool(after) if request.chunked else rest == after), theirs
        data = rest
    return any(request.state == "whole" for request in requests)


def _frame(reads: Iterable[bytes]) -> tuple[list[Framed], bool]:
    """The requests, and whether bytes were dropped. Each request gets its response at once."""
    framing, requests = Framing(), [Framed()]
    for data in reads:
        framing.receive(data)
        request = requests[-1]
        try:
            while part := framing.next_event():
                if isinstance(part, HeadPart):
                    request.head += part.data
                    if part.last:
                        length = _body_length(request.head)
                        request.state, request.chunked = "body", length is None
                        framing.expect_body(length)
                else:
                    request.body += part.data
                    request.state = "whole" if part.last else "body"
                if framing.state is DONE:
                    request.state = "whole"
                    requests.append(request := Framed())
                    framing.next_request()
        except (HeadTooLarge, MalformedHead, MalformedChunk) as error:
            # How much of a broken body is passed on does depend on the reads.
            request.state, request.body = type(error).__name__, b""
            return requests, True
    return requests, framing.dropped


@lru_cache(maxsize=256)
def _body_length(head: bytes) -> int | None:
    try:
        messages = HttpRequestParser(_UNUSED, _UNUSED, 2**16, auto_decompress=False).feed_data(head)[0]
    except HttpProcessingError:
        raise MalformedHead from None
    finally:
        _UNUSED.reset_mock()
    if len(messages) != 1:
        raise MalformedHead
    return body_length(messages[0][0])


def _with_h11(data: bytes) -> tuple[bool, bytes, bytes] | None:
    """Whether the first request is whole, its body, and what follows. None if h11 refuses it."""
    connection, body = h11.Connection(h11.SERVER), b""
    connection.receive_data(data)
    try:
        while (event := connection.next_event()) is not h11.NEED_DATA:
            if isinstance(event, h11.Data):
                body += event.data
            elif isinstance(event, h11.EndOfMessage):
                return True, body, connection.trailing_data[0]
    except h11.RemoteProtocolError:
        return None
    return False, body, b""


def _is_plainly_chunked(data: bytes) -> bool:
    """A part of the grammar that every parser must accept."""
    at = 0
    while line := _CHUNK_SIZE.match(data, at):
        if not (size := int(line[1], 16)):
            return _TRAILERS.match(data, line.end()) is not None
        if not data.startswith(b"\r\n", line.end() + size):
            break
        at = line.end() + size + 2
    return False
