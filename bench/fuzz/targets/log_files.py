"""Any bytes as an access log.

Only `CaptureError` is raised, and each field of a request has its documented form. The lines are the same
when the file is gzipped, in one member or many, and wherever its head ends. A gzip file that is cut gives
only lines that the whole file has.
"""

import gzip
import math
import re
from random import Random
from unittest.mock import patch

from bench.fuzz.inputs import pieces, saved
from bench.fuzz.targets.log_lines import lines_of
from edge.traffic import CaptureError
from edge.traffic.formats import source
from edge.traffic.formats.access_log import read_log
from edge.traffic.formats.log_lines import LogLine

_LINES = [f"{line}\n" for line in lines_of(b"/v1/a%2Fb?c", b"alice", b"curl/8.5").values()]
SEEDS = [
    *(line.encode() for line in _LINES),
    "".join(_LINES).encode(),
    _LINES[0].encode("utf-16"),
    gzip.compress(_LINES[0].encode(), mtime=0),
    b'::1 - - [01/Jun/2026:08:00:00 +0000] "GET http://a.example/ws HTTP/1.1" 0 0 "-" "-" 1 "a" "-" 3ms\n',
    b'{"method":"GET","path":"/v1/a","status":429,"verdict":"refuse","code":"rate_limited","websocket":true}\n',
    b'{"method":"GET","path":"/v1/admin/a","status":200,"verdict":"forward","roles":["a\\u001b"]}\n',
]
WORDS = [
    *("null", "true", "[]", "{}", '""', '[""]', "[[1]]", "[null]", '{"a":1}', "0", "-1", "101", "200.0"),
    *('"401"', "1e308", "9" * 19, '"\\u0000"', '"\\ud800"', '"\\uffff"', "\udcff", "\ufeff", "\r", "\n"),
    *("\\x00", "\\", '"', '"0001-01-01T00:00:00+23:59"', '"9999-12-31T23:59:59Z"', '"refuse"', '"local"'),
    *("OPTIONS", "GET", "HEAD", '"Upgrade"', '"Cookie"', '"Authorization"'),
    *('"Access-Control-Request-Method"', '"request_Origin"', '"tls"', "http://u:p@[::1]:80", "/.."),
    *(";a=b", "%25", "%00", "%7B", "{a}", "*", "#", "é", "health", "reset"),
]
_Lines = list[tuple[int, LogLine | str]]


def parse(data: bytes) -> _Lines | None:
    try:
        return list(read_log(source.Source(saved(data))))
    except CaptureError:
        return None


def check(data: bytes) -> bool:
    lines = parse(data)
    for _, line in lines or ():
        if isinstance(line, LogLine):
            _check_fields(line)
    if data.startswith(b"\x1f\x8b"):
        return lines is not None
    rng, packed = Random(data), gzip.compress(data, 1, mtime=0)
    assert parse(packed) == lines, "gzip changes the lines"
    # An archive is recognised within 265 bytes.
    with patch.object(source, "HEAD_BYTES", rng.randint(265, 400)):
        members = b"".join(gzip.compress(piece, 1, mtime=0) for piece in pieces(data))
        assert parse(members) == lines, "several gzip members, or a short head, change the lines"
    if lines:
        cut = parse(packed[: rng.randrange(len(packed))]) or []
        assert {each for each in cut if isinstance(each[1], LogLine)} <= set(lines), f"a cut file gives {cut}"
    return lines is not None


def _check_fields(line: LogLine) -> None:
    assert re.fullmatch("[!-~]{1,32}", line.method) and re.fullmatch("/[!-~]*", line.path), line
    assert type(line.status) is int and 0 <= line.status < 1000 and math.isfinite(line.started), line
    assert type(line.size) is int and line.size >= 0, line
    texts = (line.client, line.host, line.user, *(line.roles or ()), *(value for _, value in line.headers))
    assert all(type(text) is str for text in texts), line
    "".join(texts).encode()  # raises on a lone surrogate, which no report could print
