"""Warnings at start about settings and a policy that are each valid, but do not fit each other."""

from collections.abc import Iterator

from edge.gate.settings import GateSettings
from edge.gate.sign_in import sign_in_path
from edge.logins.settings import login_origin
from edge.policies import Policy, match
from edge.policies.core.forwarding import UPSTREAM
from edge.policies.core.routes import Access


def advice(policy: Policy, settings: GateSettings) -> Iterator[str]:
    path = sign_in_path(settings.sign_in_url, settings.public_origin) if settings.sign_in_url else None
    if path and (found := match(policy, "GET", path)).needs_caller and found.route:
        yield f"nobody can open --sign-in-url: its route, {found.route.id}, needs a login; make it public"
    if login_origin(settings, settings.upstream) != settings.upstream:
        forwardings = (route.forwarding for route in policy.routes if route.access is not Access.DENY)
        passes = [each.pass_login for each in forwardings if each.backend == UPSTREAM]
        # A policy that sets the key on any route has made its choice.
        if passes and all(passes):
            yield (
                "--upstream gets each user's login, although another service checks it; "
                "unless it needs the login, put pass_login: false under the policy's defaults"
            )
