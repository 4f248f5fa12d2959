"""The upstream wire format, with no socket: malformed responses, the limits, and a fuzz test."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.gate.upstream import UpstreamError, UpstreamRequest
from edge.http.limits import MAX_HEAD_BYTES, MAX_HEADER_COUNT, MAX_LINE_BYTES
from edge.server.upstream.wire import MAX_INTERIM_RESPONSES, ResponseParser, request_head
from tests.server.upstream import responses
from tests.server.upstream.backend import CHUNKED, ok
from tests.strategies import one_from


def parse(pieces, method="GET"):
    """Parse `pieces`, then EOF. Returns ((status, reason, headers, body), reusable), or None if invalid."""
    parser, left_over = ResponseParser(method), False
    try:
        for piece in pieces:
            if parser.complete:
                left_over = True
            else:
                parser.feed(piece)
    except UpstreamError as error:
        assert "secret" not in str(error)
        return None
    parser.feed_eof()
    if not parser.complete:
        return None
    seen = parser.status, parser.reason, parser.headers.pairs(), b"".join(parser.pieces)
    return seen, parser.reusable and not left_over


def head(*lines, first=b"HTTP/1.1 200 OK"):
    return b"\r\n".join([first, *lines, b"\r\n"])


def line(size):
    return b"X: ".ljust(size, b"a")


END = b"0\r\n\r\n"
MALFORMED = {
    "not HTTP": b"SSH-2.0-secret\r\n",
    "RTSP": head(first=b"RTSP/1.0 200 OK"),
    "HTTP/2.0": head(first=b"HTTP/2.0 200 OK"),
    "status under 100": head(first=b"HTTP/1.1 099 secret") + ok(),
    "status of four digits": head(first=b"HTTP/1.1 2000 OK"),
    "control character in the reason": head(first=b"HTTP/1.1 200 secret\x00"),
    "upgrade": head(b"Connection: upgrade", b"Upgrade: secret", first=b"HTTP/1.1 101 Go") + ok(),
    "bare 101": head(first=b"HTTP/1.1 101 Go") + ok(),
    "too many interim responses": responses.INTERIM[0] * (MAX_INTERIM_RESPONSES + 1) + ok(),
    "two lengths": head(b"Content-Length: 1", b"Content-Length: 2") + b"ab",
    "one length twice": head(b"Content-Length: 1", b"Content-Length: 1") + b"a",
    "list of lengths": head(b"Content-Length: 1, 1") + b"a",
    "signed length": head(b"Content-Length: +1") + b"a",
    "empty length": head(b"Content-Length:"),
    "length past 64 bits": head(b"Content-Length: " + b"9" * 5000),
    "length, then chunked": head(b"Content-Length: 5", b"Transfer-Encoding: chunked") + END,
    "chunked, then length": head(b"Transfer-Encoding: chunked", b"Content-Length: 5") + END,
    "unknown coding": head(b"Transfer-Encoding: secret") + END,
    "empty coding": head(b"Transfer-Encoding:") + END,
    "gzip under chunked": head(b"Transfer-Encoding: gzip, chunked") + END,
    "chunked twice": head(b"Transfer-Encoding: chunked", b"Transfer-Encoding: chunked") + END,
    "chunked in HTTP/1.0": head(b"Transfer-Encoding: chunked", first=b"HTTP/1.0 200 OK") + END,
    "space before the colon": head(b"X : secret"),
    "space after a framing name": head(b"Content-Length : 1") + b"a",
    "no colon": head(b"secret"),
    "folded line": head(b"X: a", b" secret"),
    "folded empty line": head(b"X:", b" secret"),
    "bare LF": head(b"X: a\nSet-Cookie: secret"),
    "bare CR": head(b"X: a\rSet-Cookie: secret"),
    "NUL in a value": head(b"X: secret\x00"),
    "chunk size that is not a number": CHUNKED + b"secret\r\n" + END,
    "chunk longer than its size": CHUNKED + b"1\r\nsecret\r\n" + END,
    "chunk ended by a bare LF": CHUNKED + b"1\r\na\n" + END,
    "line over the limit": head(line(MAX_LINE_BYTES + 1)),
    "head over the limit": head(line(MAX_LINE_BYTES), line(MAX_HEAD_BYTES - MAX_LINE_BYTES - 22)),
    "too many headers": head(*[b"X: a"] * (MAX_HEADER_COUNT + 1)),
}
AT_THE_LIMIT = {
    "line": head(line(MAX_LINE_BYTES)),
    "head": head(line(MAX_LINE_BYTES), line(MAX_HEAD_BYTES - MAX_LINE_BYTES - 23)),
    "headers": head(*[b"X: a"] * MAX_HEADER_COUNT),
    "interim responses": responses.INTERIM[0] * MAX_INTERIM_RESPONSES + head(),
    "zeros before a length": head(b"Content-Length: " + b"0" * 5000 + b"4"),
    "no reason": head(first=b"HTTP/1.1 200"),
}


def bytewise(wire):
    return responses.split(wire, range(len(wire)))


@pytest.mark.parametrize("wire", MALFORMED.values(), ids=MALFORMED)
def test_a_malformed_response_is_refused_without_being_quoted(wire):
    assert parse([wire]) is None
    assert parse(bytewise(wire)) is None


@pytest.mark.parametrize("wire", AT_THE_LIMIT.values(), ids=AT_THE_LIMIT)
def test_a_response_exactly_at_a_limit_is_accepted(wire):
    for pieces in ([wire + b"body"], bytewise(wire + b"body")):
        (status, _, _, body), _ = parse(pieces)
        assert (status, body) == (200, b"body")


@pytest.mark.parametrize("start", [b"SSH-2.0", b"HTTP/1.1 200 OK\r\n" + line(MAX_HEAD_BYTES)], ids=len)
def test_a_head_that_cannot_become_valid_is_refused_before_it_ends(start):
    with pytest.raises(UpstreamError):
        ResponseParser("GET").feed(start)


@pytest.mark.parametrize(
    ("framing", "reusable"),
    [(b"Content-Length: 0", True), (b"Content-Length: 2", False), (b"Transfer-Encoding: chunked", False)],
)
def test_a_204_that_announces_a_body_ends_its_connection(framing, reusable):
    (_, _, _, body), kept = parse([head(framing, first=b"HTTP/1.1 204 No Content")])
    assert (body, kept) == (b"", reusable)


FRAGMENTS = [
    *(bytes([byte]) for byte in b"\r\n\t :;,0f-\x00\x7f\xff"),
    b"",
    b"\r\n",
    b"\r\n ",
    b"\r\nContent-Length: 3",
    b"\r\nTransfer-Encoding: chunked",
    b"\r\nConnection: upgrade\r\nUpgrade: x",
]


@st.composite
def mutants(draw):
    sample = draw(responses.samples())
    wire = bytearray(sample.wire)
    for _ in range(draw(st.integers(1, 3))):
        # Half of the edits fall at a line's end or a colon, where they change the structure.
        delimiters = [found.start() for found in re.finditer(rb"\r|:|$", wire)]
        places = delimiters if draw(st.booleans()) else range(len(wire) + 1)
        at = places[draw(st.integers(0, len(places) - 1))]
        wire[at : at + draw(st.integers(0, 2))] = draw(one_from(*FRAGMENTS))
    return sample.method, bytes(wire)


@settings(max_examples=1500)
@given(mutant=mutants(), cuts=responses.cuts)
def test_corrupted_responses_are_refused_or_safe_to_forward_however_they_are_split(mutant, cuts):
    method, wire = mutant
    result = parse([wire], method)
    assert parse(responses.split(wire, cuts), method) == result
    if result is None:
        return
    (status, reason, headers, body), reusable = result
    assert 200 <= status <= 999
    assert all(re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII) for name, _ in headers)
    assert not re.search(r"[\x00-\x08\x0a-\x1f\x7f]", reason + "".join(value for _, value in headers))
    framing = [(n.lower(), v) for n, v in headers if n.lower() in ("content-length", "transfer-encoding")]
    assert len(framing) <= 1
    if method == "HEAD" or status in (204, 304):
        assert body == b""
    elif "content-length" in dict(framing):
        assert len(body) == int(framing[0][1])
    if reusable:
        # The response ends exactly at the last byte: one less is incomplete, and one more prevents reuse.
        assert parse([wire[:-1]], method) is None
        assert parse([wire + b"\n"], method) == (result[0], False)


@pytest.mark.parametrize(
    "request_",
    [
        UpstreamRequest("GET", "/a b", []),
        UpstreamRequest("GET /x", "/", []),
        UpstreamRequest("GET", "/\n", []),
        UpstreamRequest("GET", "/", [("X", "a\rb")]),
        UpstreamRequest("GET", "/", [("X\n", "a")]),
        UpstreamRequest("GET", "/", [("X", "\0")]),
    ],
)
def test_a_method_target_or_header_cannot_inject_request_syntax(request_):
    with pytest.raises(ValueError, match="line break"):
        request_head(request_, "Host: backend")


@pytest.mark.parametrize(("method", "framing"), [("GET", b""), ("POST", b"Content-Length: 0\r\n")])
def test_a_request_keeps_its_bytes_and_gains_only_host_and_framing(method, framing):
    written = request_head(UpstreamRequest(method, "/\udcff", [("x-A", "\udce9")]), "Host: backend")
    assert (
        written == method.encode() + b" /\xff HTTP/1.1\r\nHost: backend\r\nx-A: \xe9\r\n" + framing + b"\r\n"
    )
