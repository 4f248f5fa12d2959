"""Reading from a request's head what the policy's conditions ask about."""

from edge.http.messages import Request
from edge.http.origins import normal_origin
from edge.http.websocket import is_upgrade
from edge.logins.credentials import PresentedCredentials
from edge.policies import Match, Policy, RequestFacts, match
from edge.policies.core.matching import match_preflight

# The origin of a page that is not ours, and that the request does not name. No route can list it.
_UNKNOWN_ORIGIN = "null"


def read_facts(
    request: Request, client: str, credentials: PresentedCredentials, public_origin: str | None
) -> RequestFacts:
    origin = other_origin(request, public_origin)
    return RequestFacts(client or None, origin, is_upgrade(request), credentials.has_explicit_key)


def match_request(policy: Policy, request: Request, facts: RequestFacts) -> Match:
    """Like `match`, but a preflight from a listed origin is matched as the request that it asks about."""
    asked = request.method == "OPTIONS" and request.headers.get("Access-Control-Request-Method")
    if asked and facts.origin and (found := match_preflight(policy, asked, request.target, facts.origin)):
        return found
    return match(policy, request.method, request.target)


def other_origin(request: Request, public_origin: str | None) -> str | None:
    """The origin of the page that sent the request. None if it is ours, or if no browser sent the request."""
    origins = request.headers.getall("Origin", ())
    site = request.headers.get("Sec-Fetch-Site")
    # Under `Referrer-Policy: no-referrer`, a page posts its own forms with `Origin: null` (Fetch, "append a
    # request Origin header"). A sandboxed page sends `null` too, but never with `same-origin`.
    if len(origins) > 1 or ("null" in origins and site != "same-origin"):
        return _UNKNOWN_ORIGIN
    origin = (normal_origin(origins[0]) or _UNKNOWN_ORIGIN) if origins else None
    if site is not None:
        # `none` means that the user started the request, as from a bookmark. `same-site` is not enough: it
        # includes other ports of this host.
        return None if site.lower() in ("same-origin", "none") else origin or _UNKNOWN_ORIGIN
    if origin is None or origin == public_origin:
        return None
    if public_origin is not None:
        return origin
    # A plain HTTP connection may come from a proxy that terminates TLS, so then either scheme may be ours.
    schemes = ("https",) if request.secure else ("http", "https")
    host = request.headers.get("Host", "")
    return None if any(origin == normal_origin(f"{scheme}://{host}") for scheme in schemes) else origin
