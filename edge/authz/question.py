"""Reading the client's request from a proxy's question."""

import re

from multidict import CIMultiDict

from edge.authz.proxies import PROXIES
from edge.authz.settings import AuthzSettings
from edge.gate.address import TrustedProxies
from edge.gate.responses import Refused
from edge.http.messages import Request
from edge.http.networks import parse_address
from edge.logins.reasons import Reason

# The client's address where the proxy does not tell it. It is outside every network, as the proxy's is not.
UNKNOWN_CLIENT = "unknown"

_IS_METHOD = re.compile(r"(?!CONNECT$)[A-Z][A-Z_-]{0,31}").fullmatch
# Printable ASCII, as the parser of `serve` demands.
_IS_TARGET = re.compile(r"/[!-~]*").fullmatch


class QuestionReader:
    def __init__(self, settings: AuthzSettings) -> None:
        self._name = settings.proxy
        self._proxy = PROXIES[settings.proxy]
        self._trusted = TrustedProxies(settings.trusted_proxy) if settings.trusted_proxy else None

    def request(self, question: Request, client: str) -> Request:
        """Raises `Refused`."""
        proxy, asked = self._proxy, question.headers
        method, target = self._only(question, proxy.method), self._only(question, proxy.target)
        if not _IS_METHOD(method):
            raise Refused(400, "bad_request", "The request's method is not one that the edge takes.")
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
        return Request(method, target, headers, client, secure, direct=True, raw_headers=question.raw_headers)

    def _only(self, question: Request, name: str) -> str:
        values = question.headers.getall(name, ())
        if len(values) != 1:
            found = f"has {len(values)}" if values else "has none"
            message = f"With --for {self._name}, the proxy must send one {name} header; it {found}."
            raise Refused(400, "bad_request", message, reason=Reason.BAD_QUESTION)
        return values[0]

    def client(self, question: Request) -> str:
        """Unlike in `serve`, a missing address must not fall back to the peer's, which is the proxy's."""
        if self._trusted is None:
            return question.peer
        hops = ",".join(question.headers.getall("X-Forwarded-For", ()))
        is_told = self._trusted.trusts(question.peer) and parse_address(hops.rpartition(",")[2].strip())
        return self._trusted.client(question.peer, [hops]) if is_told else UNKNOWN_CLIENT


def check_target(request: Request) -> None:
    if not _IS_TARGET(request.target):
        raise Refused(400, "bad_request", "The request's target is not a path in printable ASCII.")
