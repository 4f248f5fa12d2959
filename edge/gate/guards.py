"""Guards: what a request must pass besides the policy's decision. Each is pure, and raises `Refused`.

To add one, write a function here and list it in `BEFORE_LOGIN` or `AFTER_LOGIN`. Every carrier, and offline
replay, then applies it to each new request. Guards are not part of `decide`, so the
re-check of open requests after a reload, the shadow policy and the `policy` commands do not run them.
So whatever changes who can reach what belongs in `edge.policies.core.conditions`.

A guard must not read the query, a clock or any state: `admissions` reuses its result for a repeated request.
"""

from collections.abc import Callable

from edge.gate.context import RequestContext
from edge.gate.responses import Refused, too_large
from edge.gate.settings import GateSettings
from edge.policies import Route

Guard = Callable[[RequestContext, Route, GateSettings], None]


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


# In order. They apply once the route has allowed the client's address and the page's origin.
BEFORE_LOGIN: tuple[Guard, ...] = (check_credentials,)
# In order. They apply once the policy has allowed the caller, and before the rate limit counts the request.
AFTER_LOGIN: tuple[Guard, ...] = (check_content_length,)
