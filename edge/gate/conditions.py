"""Conditions that a request must meet besides the policy's decision. Each is pure, and raises `Refused`.

To add one, write a function here and list it in `BEFORE_LOGIN` or `AFTER_LOGIN`. The server, the mitmproxy
addon and offline replay then all apply it to each new request. Conditions are not part of `decide`, so the
re-check of open requests after a reload, the shadow policy and the `policy` commands do not run them.
"""

from collections.abc import Callable

from edge.gate.context import RequestContext
from edge.gate.responses import Refused, too_large
from edge.gate.settings import GateSettings
from edge.http.messages import Request
from edge.http.origins import normal_origin
from edge.policies import Route

Condition = Callable[[RequestContext, Route, GateSettings], None]

_SAFE_METHODS = frozenset({"GET", "HEAD", "OPTIONS"})


def check_origin(context: RequestContext, route: Route, settings: GateSettings) -> None:
    """Prevent CSRF. Another site's page can make a browser send cookies, but not an API key."""
    request = context.request
    if request.method in _SAFE_METHODS or context.credentials.keys:
        return
    if _is_cross_origin(request, settings.public_origin):
        raise Refused(403, "cross_origin", "A write from a browser must come from this site's own pages.")


def check_credentials(context: RequestContext, route: Route, settings: GateSettings) -> None:
    """Refuse credentials that cannot be checked, such as two different API keys."""
    if context.match.needs_caller and (problem := context.credentials.problem()):
        raise Refused(400, "bad_request", problem)


def check_content_length(context: RequestContext, route: Route, settings: GateSettings) -> None:
    """Refuse a body that is announced as too large. The carrier counts a chunked body as it arrives."""
    if (length := context.request.headers.get("Content-Length")) is None:
        return
    if not (length.isascii() and length.isdigit() and len(length) <= 20):
        raise Refused(400, "bad_request", "Content-Length is not a number.")
    if int(length) > route.max_body:
        raise too_large(route)


# In order. They apply to every request whose route is public or needs a login.
BEFORE_LOGIN: tuple[Condition, ...] = (check_origin, check_credentials)
# In order. They apply once the policy has allowed the caller, and before the rate limit counts the request.
AFTER_LOGIN: tuple[Condition, ...] = (check_content_length,)


def _is_cross_origin(request: Request, public_origin: str | None) -> bool:
    origins = request.headers.getall("Origin", ())
    if "null" in origins or len(origins) > 1:
        return True
    if (site := request.headers.get("Sec-Fetch-Site")) is not None:
        # `none` means that the user started the request, as from a bookmark. `same-site` is not enough: it
        # includes other ports of this host.
        return site.lower() not in ("same-origin", "none")
    if not origins:
        return False
    origin = normal_origin(origins[0])
    if public_origin is not None:
        return origin != public_origin
    # A plain HTTP connection may come from a proxy that terminates TLS, so then either scheme may be ours.
    schemes = ("https",) if request.secure else ("http", "https")
    host = request.headers.get("Host", "")
    return all(origin != normal_origin(f"{scheme}://{host}") for scheme in schemes)
