"""Reading the client's request from a proxy's question."""

import re

from multidict import CIMultiDict

from edge.authz.proxies import PROXIES
from edge.authz.settings import AuthzSettings
from edge.gate.address import TrustedProxies
from edge.gate.responses import Refused
from edge.http.messages import Request
from edge.http.networks import parse_address

# The client's address where the proxy does not tell it. It is outside every network, as the proxy's is not.
UNKNOWN_CLIENT = "unknown"

_IS_METHOD = re.compile(r"(?!CONNECT$)[A-Z][A-Z_-]{0,31}").fullmatch
# Printable ASCII, as the parser of `serve` demands.
_IS_TARGET = re.compile(r"/[!-~]*").fullmatch


class BadQuestion(Refused):
    """The proxy is not set up for this `--for`, or something else is asking."""

    def __init__(self, message: str) -> None:
        super().__init__(400, "bad_request", message)


class QuestionReader:
    def __init__(self, settings: AuthzSettings) -> None:
        self._name = settings.proxy
        self._proxy = PROXIES[settings.proxy]
        self._trusted = TrustedProxies(settings.trusted_proxy) if settings.trusted_proxy else None

    def __call__(self, question: Request) -> Request:
        """Raises `Refused`."""
        proxy, asked = self._proxy, question.headers
        method, target = self._only(question, proxy.method), self._only(question, proxy.target)
        if not (_IS_METHOD(method) and _IS_TARGET(target)):
            raise Refused(400, "bad_request", "The request's method or target is not well-formed.")
        headers = CIMultiDict(asked)
        # These describe the question itself.
        for name in ("Host", "Content-Length", "Connection"):
            headers.popall(name, None)
        if host := asked.get(proxy.host):
            headers["Host"] = host
        if proxy.length and (length := asked.get(proxy.length)):
            headers["Content-Length"] = length
        # nginx and Traefik leave `Upgrade` out of the question. The handshake's other headers remain.
        if "Sec-WebSocket-Key" in asked or "Sec-WebSocket-Version" in asked:
            headers.setdefault("Upgrade", "websocket")
        if "Upgrade" in headers:
            headers["Connection"] = "Upgrade"
        # Traefik says `wss` for a WebSocket.
        secure = asked.get(proxy.scheme) in ("https", "wss")
        return Request(method, target, headers, self._peer(question), secure)

    def _only(self, question: Request, name: str) -> str:
        values = question.headers.getall(name, ())
        if len(values) != 1:
            found = f"has {len(values)}" if values else "has none"
            raise BadQuestion(f"With --for {self._name}, the proxy must send one {name} header; it {found}.")
        return values[0]

    def _peer(self, question: Request) -> str:
        """The gate reads `X-Forwarded-For` if it trusts this peer. It must not fall back to the proxy."""
        if self._trusted is None:
            return question.peer
        last_hop = ",".join(question.headers.getall("X-Forwarded-For", ())).rpartition(",")[2]
        is_told = self._trusted.trusts(question.peer) and parse_address(last_hop.strip())
        return question.peer if is_told else UNKNOWN_CLIENT
