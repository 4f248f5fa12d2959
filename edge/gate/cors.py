"""The CORS headers for the origins that a route lists (the Fetch standard, section 3.2)."""

from collections.abc import Iterable

from edge.http.messages import Headers, Request, Response

# Short, so that browsers soon notice when a policy drops an origin. The request itself is always checked.
PREFLIGHT_MAX_AGE_SECONDS = 600
# The backend's own headers of these names are replaced: a browser refuses a response that has one twice.
REPLACED = frozenset(
    {"access-control-allow-origin", "access-control-allow-credentials", "access-control-expose-headers"}
)
_EDGE_HEADERS = ("X-Request-Id", "Retry-After", "WWW-Authenticate")


def cors_headers(origin: str | None, exposed: Iterable[str] = ()) -> Headers:
    """For any response on a route that lists origins. `origin` is None unless its page may read it."""
    if origin is None:
        return [("Vary", "Origin")]
    return [
        ("Vary", "Origin"),
        ("Access-Control-Allow-Origin", origin),
        ("Access-Control-Allow-Credentials", "true"),
        # By name, because `*` is no wildcard for a request with credentials.
        ("Access-Control-Expose-Headers", ", ".join((*_EDGE_HEADERS, *exposed))),
    ]


def preflight_response(request: Request) -> Response:
    """Allows the method and the headers that were asked about. `cors_headers` adds the origin."""
    headers = [
        ("Access-Control-Allow-Methods", request.headers["Access-Control-Request-Method"]),
        ("Access-Control-Max-Age", str(PREFLIGHT_MAX_AGE_SECONDS)),
    ]
    if asked := ", ".join(request.headers.getall("Access-Control-Request-Headers", ())):
        headers.append(("Access-Control-Allow-Headers", asked))
    return Response(204, headers, b"")
