"""Hypothesis strategies for raw responses, each with the result that parsing it must give."""

from dataclasses import dataclass
from itertools import pairwise

from hypothesis import strategies as st

from tests.strategies import one_from

INTERIM = [
    b"HTTP/1.1 100 Continue\r\n\r\n",
    b"HTTP/1.1 102 Processing\r\n\r\n",
    b"HTTP/1.1 103 Early Hints\r\nLink: </app.js>; rel=preload\r\n\r\n",
]
# Body content that looks like framing, which a faulty parser is most likely to misread.
LOOKALIKES = [b"\r\n", b"\r\n\r\n", b"0\r\n\r\n", b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nstale"]

pieces = st.lists(st.binary(min_size=1, max_size=40) | st.sampled_from(LOOKALIKES), max_size=4)
values = st.sampled_from(["", "a=1; Path=/", "x: y", "板子", "\udcff\udce9", "a\tb", "chunked", "\u2028\xa0"])
names = st.sampled_from(["Set-Cookie", "set-cookie", "X-TRACE", "Content-Encoding", "X_Content-Length"])
whitespace = st.sampled_from([" ", "", "\t ", "  "])


@dataclass
class Sample:
    method: str
    wire: bytes
    seen: tuple
    until_close: bool
    keeps_alive: bool


@st.composite
def chunked(draw, parts):
    size = draw(one_from(b"%x", b"%X", b"00%x"))
    extension = draw(one_from(b"", b";a", b";a=b", b';a="b;c"'))
    trailer = draw(one_from(b"", b"X-Sum: 1\r\n", b"Set-Cookie: late=1\r\nX-Sum: 2\r\n"))
    chunks = (size % len(part) + extension + b"\r\n" + part + b"\r\n" for part in parts)
    return b"".join(chunks) + b"0\r\n" + trailer + b"\r\n"


@st.composite
def samples(draw):
    method = draw(one_from("GET", "GET", "POST", "HEAD"))
    status = draw(one_from(200, 200, 201, 204, 205, 302, 304, 404, 500, 599))
    reason = draw(one_from("OK", "", "Not At All", "好"))
    framing = "close" if status == 204 else draw(one_from("length", "chunked", "close"))
    version = "1.1" if framing == "chunked" else draw(one_from("1.1", "1.1", "1.1", "1.0"))
    connection = draw(one_from(None, None, "keep-alive", "close", "X-Hop, Close"))
    parts = draw(pieces)
    body = encoded = b"".join(parts)
    headers = draw(st.lists(st.tuples(names, values), max_size=4))
    case = draw(one_from(str, str.lower, str.upper))
    if connection:
        headers.append((case("Connection"), connection))
    if framing == "length":
        headers.append((case("Content-Length"), str(len(body))))
    elif framing == "chunked":
        headers.append((case("Transfer-Encoding"), case("chunked")))
        encoded = draw(chunked(parts))
    headers = draw(st.permutations(headers))
    bodiless = method == "HEAD" or status in (204, 304)
    if bodiless:
        body = encoded = b""
    lines = [f"{name}:{draw(whitespace)}{value}{draw(one_from('', ' '))}" for name, value in headers]
    head = "\r\n".join([f"HTTP/{version} {status} {reason}", *lines, "\r\n"])
    interim = b"".join(draw(st.lists(st.sampled_from(INTERIM), max_size=2)))
    until_close = framing == "close" and not bodiless
    may_send_its_body = method == "HEAD" and (framing == "chunked" or (framing == "length" and any(parts)))
    return Sample(
        method,
        interim + head.encode("utf-8", "surrogateescape") + encoded,
        (status, reason, headers, body),
        until_close,
        keeps_alive=version == "1.1"
        and connection in (None, "keep-alive")
        and not (until_close or may_send_its_body),
    )


def split(wire, cuts):
    bounds = sorted({0, len(wire), *(point % (len(wire) + 1) for point in cuts)})
    return [wire[start:end] for start, end in pairwise(bounds)]


cuts = st.lists(st.integers(0, 1000), max_size=5) | st.just(range(1000))
