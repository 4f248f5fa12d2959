"""What a policy says that cannot be enforced from beside the proxy, which moves the bytes."""

from collections.abc import Callable, Iterator
from math import inf

from edge.authz.proxies import PROXIES
from edge.authz.settings import AuthzSettings
from edge.policies import Access, Policy, Route
from edge.policies.core.forwarding import UPSTREAM
from edge.policies.core.limits import format_size

_MAX_NAMED_ROUTES = 5

# Named only if a route has the key.
_KEYS: dict[str, Callable[[Route], object]] = {
    "websocket: a reload does not close the WebSockets that it no longer allows": (
        lambda route: route.forwarding.websocket
    ),
    "keep_host: the Host header that the backend gets": lambda route: route.forwarding.keep_host,
    "pass_login: the login is removed from requests, but a response can still set its cookie": (
        lambda route: not route.forwarding.pass_login
    ),
    "origins: their writes pass, but preflights are refused and responses get no CORS headers": (
        lambda route: route.origins
    ),
}


def unsupported(settings: AuthzSettings, route: Route) -> str | None:
    """Why the policy must not be served: ignoring this key would let more through."""
    if route.networks and not settings.trusted_proxy:
        return (
            "`networks` needs --trusted-proxy, with the proxy's address; "
            "without it, every client would count as coming from the proxy's network"
        )
    return None


def gaps(policy: Policy, settings: AuthzSettings) -> Iterator[str]:
    routes = [route for route in policy.routes if route.access is not Access.DENY]
    largest = f" (the largest is {format_size(max((route.max_body for route in routes), default=0))})"
    if length := PROXIES[settings.proxy].length:
        yield f"max_body: the size of a chunked body, or of any body if the proxy sends no {length}{largest}"
    else:
        yield f"max_body: the size of any body, even if not chunked, without forwardBody{largest}"
    longest = max((route.idle_timeout or inf for route in routes), default=inf)
    limit = "some routes have none" if longest == inf else f"the longest is {longest:g}s"
    yield f"idle_timeout: how long a backend may stay silent ({limit})"
    yield f"compress: which responses are compressed{_named([each for each in routes if each.compress])}"
    elsewhere = [route for route in routes if route.forwarding.backend != UPSTREAM]
    yield f"backend: which backend gets a request{_named(elsewhere)}"
    for text, applies in _KEYS.items():
        if affected := list(filter(applies, routes)):
            yield text + _named(affected)
    by_address = [route for route in routes if route.limits.rate_per == "address"]
    if by_address and not settings.trusted_proxy:
        yield f"rate_limit: without --trusted-proxy, all clients share one count{_named(by_address)}"


def _named(routes: list[Route]) -> str:
    names = ", ".join(route.id for route in routes[:_MAX_NAMED_ROUTES])
    more = f" and {len(routes) - _MAX_NAMED_ROUTES} more" if len(routes) > _MAX_NAMED_ROUTES else ""
    return f" (set on {names}{more})" if routes else ""
