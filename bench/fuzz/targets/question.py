"""The headers of a proxy's question to `authz`, one on each line, read as each proxy's.

Only `Refused` is raised. The method and the target are those that the proxy's own headers give, and another
proxy's headers change nothing. Nothing that a client puts before `X-Forwarded-For`'s first untrusted address
changes who the client is.
"""

from ipaddress import ip_network

from multidict import CIMultiDict

from bench.fuzz.inputs import as_text
from edge.authz.proxies import PROXIES
from edge.authz.question import UNKNOWN_CLIENT, QuestionReader, check_target
from edge.authz.settings import AuthzSettings
from edge.gate.responses import Refused
from edge.http.messages import Request
from edge.http.networks import parse_address

SEEDS = [
    b"X-Original-Method: GET\nX-Original-URI: /a?b\nX-Original-Proto: https\nHost: a.example\n"
    b"X-Original-Content-Length: 5\nX-Forwarded-For: 192.0.2.1, 10.0.0.2\nSec-WebSocket-Key: a",
    b"X-Forwarded-Method: POST\nX-Forwarded-Uri: /a\nX-Forwarded-Proto: wss\nX-Forwarded-Host: a.example\n"
    b"Content-Length: 0\nX-Forwarded-For: 10.0.0.3\nX-Forwarded-For: [2001:db8::1]:80",
]
WORDS = [
    *("\nX-Original-Method: PUT", "\nx-forwarded-method: PUT", "\nX-Original-URI: /b"),
    *("\nX-Forwarded-Uri: /b", "\nUpgrade: h2c", "CONNECT", "get", "*", "http://a/", " ", "é", ","),
    *(", 10.0.0.4", "::ffff:10.0.0.5", "unknown"),
]
_TRUSTED, _PEER = ip_network("10.0.0.0/8"), "10.0.0.1"
_READERS = {
    name: QuestionReader(AuthzSettings.model_construct(proxy=name, trusted_proxy=(_TRUSTED,)))
    for name in PROXIES
}
_Headers = list[tuple[str, str]]


def parse(data: bytes) -> None:
    _read("caddy", _headers(data))


def check(data: bytes) -> bool:
    headers, accepted = _headers(data), False
    for name in PROXIES:
        ours, theirs = ("x-original-", "x-forwarded-")[:: 1 if name == "nginx" else -1]
        request = _read(name, headers)
        forged = [
            (theirs + key, value) for key, value in (("method", "PUT"), ("uri", "/x"), ("proto", "https"))
        ]
        assert _summary(_read(name, forged + headers)) == _summary(request), f"{name} reads {theirs}*"
        if request:
            accepted = True
            assert [request.method] == _values(headers, ours + "method"), request
            assert [request.target] == _values(headers, ours + "uri"), request
            assert request.method.isupper() and request.method != "CONNECT", request
            assert request.target[0] == "/" and all(" " < char < "\x7f" for char in request.target), request
            _check_client(name, headers, request.peer)
    return accepted


def _check_client(name: str, headers: _Headers, client: str) -> None:
    hops = [parse_address(hop.strip()) for hop in ",".join(_values(headers, "x-forwarded-for")).split(",")]
    if hops[-1] is None:
        assert client == UNKNOWN_CLIENT, client
    else:
        assert client in map(str, hops), f"{client} is not in {hops}"
    if any(hop is None or hop not in _TRUSTED for hop in hops) and hops != [None]:
        forged = _read(name, [("X-Forwarded-For", "10.9.9.9, 203.0.113.9"), *headers])
        assert forged and forged.peer == client, f"a forged hop gives {forged}, not {client}"


def _headers(data: bytes) -> _Headers:
    lines = (line.partition(":") for line in as_text(data).split("\n"))
    return [(name, value.strip(" \t")) for name, _, value in lines if name.isascii()]


def _values(headers: _Headers, wanted: str) -> list[str]:
    return [value for name, value in headers if name.lower() == wanted]


def _read(name: str, headers: _Headers) -> Request | None:
    question, reader = Request("GET", "/", CIMultiDict(headers), _PEER), _READERS[name]
    try:
        check_target(request := reader.request(question, reader.client(question)))
    except Refused:
        return None
    return request


def _summary(request: Request | None) -> object:
    return request and (request.method, request.target, request.secure, request.headers.get("Host"))
