"""The conditions of the winning route, in the order in which they are checked: network, origin, caller."""

from typing import NamedTuple

from edge.policies.core.decisions import FORWARD, Decision, Verdict
from edge.policies.core.routes import Access, Roles, Route

# Any other method is a *write*: a page of another origin may not send it, unless the route says so.
SAFE_METHODS = frozenset({"GET", "HEAD", "OPTIONS"})


class RequestFacts(NamedTuple):
    """What a decision depends on besides the method, the path and the caller."""

    # The client's IP address. None is outside every listed network.
    address: str | None = None
    # The origin of the page that sent the request. None if it is the edge's own, or no browser sent it.
    origin: str | None = None
    # The request asks for a WebSocket upgrade.
    websocket: bool = False
    # The request has an API key, which another origin's page cannot make a browser send.
    has_key: bool = False

    def __str__(self) -> str:
        """The words that follow "GET /path as caller" in a report. Empty for a plain request."""
        return (
            (f" from {self.address}" if self.address else "")
            + (f" on a page of {self.origin}" if self.origin else "")
            + (" (WebSocket)" if self.websocket else "")
        )

    def as_json(self) -> dict[str, object]:
        """Only the facts that are set, under the names that a policy test uses."""
        facts = {"from": self.address, "origin": self.origin, "websocket": self.websocket}
        return {name: value for name, value in facts.items() if value}


NO_FACTS = RequestFacts()
_PUBLIC = Access.PUBLIC


def apply_conditions(decision: Decision, method: str, roles: Roles, facts: RequestFacts) -> Decision:
    """The final decision, from the one that the automaton stores."""
    route = decision.route
    if route is None or (decision.verdict is not FORWARD and not decision.page):
        return decision
    if facts is not NO_FACTS or route.networks:
        decision = _for_facts(decision, route, method, facts)
    if route.access is _PUBLIC or decision.verdict is not FORWARD:
        return decision
    if roles is None:
        return _refuse(401, "unauthenticated", "Sign in, or send an API key.", route, decision.cors)
    if route.roles and not route.takes_caller(roles):
        return _refuse(403, "role_required", f"This route is for {route.audience}.", route, decision.cors)
    return decision


def _for_facts(decision: Decision, route: Route, method: str, facts: RequestFacts) -> Decision:
    tunnel = facts.websocket and method == "GET" and route.forwarding.websocket
    # Browsers do not apply CORS to a WebSocket. That is why its origin is checked as a write's is.
    cors = facts.origin in route.origins and not tunnel
    if not route.takes_address(facts.address):
        return _refuse(403, "network_denied", "This route is not open to your network.", route, cors)
    needs_own_origin = (tunnel or method not in SAFE_METHODS) and not facts.has_key
    if needs_own_origin and not route.takes_origin(facts.origin):
        message = (
            f"A {'WebSocket' if tunnel else 'write'} from a browser must come from this site's own pages."
        )
        return _refuse(403, "cross_origin", message, route, cors)
    if tunnel or cors:
        return Decision(decision.verdict, route=route, page=decision.page, tunnel=tunnel, cors=cors)
    return decision


def _refuse(status: int, code: str, message: str, route: Route, cors: bool) -> Decision:
    return Decision(Verdict.REFUSE, status, code, message, route, cors=cors)
