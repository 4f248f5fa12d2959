"""An origin, as a setting or a policy gives it.

Only `InvalidUrl` is raised. yarl reads the same scheme, host and port. The result is in the form in which a
request's `Origin` is compared, and reads as itself. A valid `Host` is ASCII.
"""

from yarl import URL

from bench.fuzz.inputs import as_text
from edge.http.origins import InvalidUrl, Url, is_host, normal_origin, parse_origin

SEEDS = [
    b"https://App.example:443/",
    b"http://[::1]:8080",
    b" http://192.0.2.1:80",
    b"https://u:p@a.example/b?c",
]
WORDS = [
    *("http", "HTTPS", "://", ":", "@", "[", "]", "0", "0:0", "080", "65536", "\\", "#", "?", "\t", "ß"),
    *("٣", "%41"),
]


def parse(data: bytes) -> Url | None:
    try:
        return parse_origin(as_text(data))
    except InvalidUrl:
        return None


def check(data: bytes) -> bool:
    text = as_text(data)
    host = text.rpartition("/")[2]
    assert host.isascii() or not is_host(host), f"{host!r} counts as a host"
    if (url := parse(data)) is None:
        return False
    theirs = URL(text.strip())
    assert (url.scheme, url.host, url.port) == (theirs.scheme, theirs.raw_host, theirs.port), (url, theirs)
    assert normal_origin(url.origin) == url.origin == parse_origin(url.origin).origin, url
    return True
