"""The shadow policy: a candidate that is evaluated on live traffic, but never enforced."""

import logging
from collections import Counter

from edge.gate.context import RequestContext
from edge.gate.facts import match_request
from edge.gate.printable import printable_path
from edge.log_throttle import LogThrottle
from edge.policies import Decision, Policy, RequestFacts, behaviour, decide
from edge.policies.core.forwarding import UPSTREAM
from edge.policies.core.own_pages import Page

log = logging.getLogger(__name__)


class Shadow:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        # Counts by (the enforced route's id, the enforced verdict, the shadow verdict).
        self.disagreements = Counter[tuple[str, str, str]]()
        self._log_throttle = LogThrottle()

    def compare(self, context: RequestContext, facts: RequestFacts) -> None:
        request, caller, enforced = context.request, context.caller, context.decision
        found = match_request(self.policy, request, facts)
        candidate = decide(found, caller.roles if caller else None, facts)
        if behaviour(candidate) == behaviour(enforced):
            return
        verdict, outcome = candidate.verdict.value, _describe(candidate)
        # The shadow policy must not slow requests or add load to the backend, so it never starts a login
        # check. If only the shadow policy needs a login, the caller is unknown.
        if candidate.code == "unauthenticated":
            verdict, outcome = "needs_login", f"need a login ({_route(candidate)})"
        elif candidate.limits and enforced.limits and candidate.limits != enforced.limits:
            outcome += " with other limits"
        context.shadow = verdict
        self.disagreements[_route(enforced), enforced.verdict.value, verdict] += 1
        if self._log_throttle.allow((request.method, _describe(enforced), outcome)):
            log.info(
                "shadow policy disagrees on %s %s (%s): we %s; it would %s",
                *(request.method, printable_path(request.target), context.id, _describe(enforced), outcome),
            )


def _route(decision: Decision) -> str:
    return decision.route.id if decision.route else "none"


def _describe(decision: Decision) -> str:
    if delivery := decision.delivery:
        backend = "" if delivery.backend == UPSTREAM else f" to {delivery.backend}"
        action = f"{'tunnel' if delivery.tunnel else 'forward'}{backend}{delivery.manner}"
    elif decision.page:
        action = (
            "serve it from the bundle"
            if decision.page is Page.BUNDLE
            else f"serve its own {decision.page} response"
        )
    else:
        action = f"refuse with {decision.code}"
    return f"{action} ({_route(decision)})"
