"""Writing the gate's verdict as the answer to a proxy's question."""

from edge.authz.proxies import PROXIES
from edge.authz.settings import AuthzSettings
from edge.gate.context import RequestContext
from edge.gate.headers import OVERRIDES, plain_name
from edge.gate.responses import CODE_HEADER, Refused
from edge.http.messages import Headers, Response
from edge.logins.credentials import CREDENTIAL_HEADERS
from edge.logins.reasons import Reason
from edge.logins.renewal import renewed_cookie

_SITE_HEADERS = ("X-Forwarded-Proto", "X-Forwarded-Host")


class AnswerWriter:
    def __init__(self, settings: AuthzSettings) -> None:
        self._proxy = PROXIES[settings.proxy]
        names = (*settings.identity_header, *map(str.title, sorted(CREDENTIAL_HEADERS)))
        # The headers that the proxy replaces with those of the answer, by lower-case name.
        self._replaced = {name.lower(): name for name in (*names, *_SITE_HEADERS)}
        self._never_omitted = settings.identity_header if self._proxy.copies_empty_headers else names
        # A proxy's variables spell a header's name in their own way. With these fixed names, a configuration
        # has each identity header only once, as it is written, so a rename cannot miss a place.
        self._fixed_names = {
            f"X-Edge-{what.title()}": name for name, what in settings.identity_header.items()
        }
        self._guarded = OVERRIDES.union(map(plain_name, names))

    def forward(self, context: RequestContext, backend: str, is_logout: bool) -> Response:
        """Raises `Refused` if the request has something that `serve` would remove, and an answer cannot."""
        request, tunnel = context.request, context.decision.tunnel
        for name in request.headers:
            if plain_name(name) in self._guarded and name.lower() not in self._replaced:
                message = f"The header {name} cannot be forwarded."
                raise Refused(400, "bad_request", message, reason=Reason.UNREMOVABLE_HEADER)
        # The proxy would open a tunnel, whose origin was not checked and whose contents never are.
        if "Upgrade" in request.headers and not tunnel:
            message = "This route takes no WebSocket, or other protocol upgrade."
            raise Refused(400, "bad_request", message, reason=Reason.UPGRADE_DENIED)
        values = dict.fromkeys(self._never_omitted, "")
        for header, value in context.upstream_headers:
            if name := self._replaced.get(header.lower(), ""):
                separator = "; " if name == "Cookie" else ", "
                values[name] = values[name] + separator + value if values.get(name) else value
        headers = [*values.items(), ("X-Edge-Backend", backend), ("Cache-Control", "no-store")]
        headers += [(fixed, values[name]) for fixed, name in self._fixed_names.items()]
        if tunnel:
            headers.append(("Upgrade", "websocket"))
        # nginx and Traefik would let a renewal win over the backend's line that clears the cookie.
        if not is_logout:
            headers += _renewal(context.added_headers)
        return Response(200, headers, b"")

    def refuse(self, refusal: Response, code: str) -> Response:
        if self._proxy.relays_refusals:
            return refusal
        folded = ("WWW-Authenticate", "Set-Cookie", CODE_HEADER)
        headers = [header for header in refusal.headers if header[0] not in folded]
        headers += [("X-Edge-Status", str(refusal.status)), (CODE_HEADER, code), *_renewal(refusal.headers)]
        # JSON has no raw line end.
        headers.append(("X-Edge-Body", bytes(refusal.body).decode()))
        # nginx before 1.23 passes on only the first of these lines.
        if challenges := [value for name, value in refusal.headers if name == "WWW-Authenticate"]:
            headers.append(("WWW-Authenticate", ", ".join(challenges)))
        # With no body, nginx can keep its connection: it never reads an answer's.
        return Response(401 if code == "unauthenticated" else 403, headers, b"")


def _renewal(headers: Headers) -> Headers:
    """Only the line that sets the new cookie. nginx and Caddy would join several lines with commas."""
    return [(name, line) for name, line in headers if name == "Set-Cookie" and renewed_cookie((line,))][-1:]
