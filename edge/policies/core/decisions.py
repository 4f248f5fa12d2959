"""What the edge does with a request: forward, refuse or serve it. A refusal is a value, not an exception."""

from collections.abc import Hashable
from dataclasses import dataclass
from enum import StrEnum

from edge.policies.core.forwarding import Delivery, Forwarding
from edge.policies.core.limits import Limits
from edge.policies.core.own_pages import Page
from edge.policies.core.routes import Access, Route


class Verdict(StrEnum):
    FORWARD = "forward"
    REFUSE = "refuse"
    LOCAL = "local"  # the edge responds itself, with one of its own pages or from the bundle


# An alias for the code that every request runs, because looking up an enum member is slow.
FORWARD = Verdict.FORWARD


@dataclass(frozen=True, slots=True)
class Decision:
    verdict: Verdict
    status: int | None = None
    code: str | None = None
    message: str | None = None
    route: Route | None = None
    allow: tuple[str, ...] = ()  # the methods for the Allow header of a 405
    page: Page | None = None  # what the edge serves, if the verdict is `local`
    tunnel: bool = False  # the request is forwarded as a WebSocket upgrade
    cors: bool = False  # the page of another origin that sent the request may read the response

    @property
    def limits(self) -> Limits | None:
        return self.route.limits if self.route and self.verdict is Verdict.FORWARD else None

    @property
    def forwarding(self) -> Forwarding | None:
        return self.route.forwarding if self.route and self.verdict is Verdict.FORWARD else None

    @property
    def delivery(self) -> Delivery | None:
        if (keys := self.forwarding) is None:
            return None
        return Delivery(keys.backend, keys.keep_host, keys.pass_login, self.tunnel, self.cors)

    def __str__(self) -> str:
        if self.verdict is Verdict.REFUSE:
            return f"{self.status} {self.code}"
        if self.verdict is Verdict.LOCAL:
            return "served by the edge"
        return "tunnelled" if self.tunnel else "forwarded with CORS headers" if self.cors else "forwarded"

    def as_json(self) -> dict[str, object]:
        forwarding = self.forwarding
        return {
            "verdict": self.verdict.value,
            "status": self.status,
            "code": self.code,
            "route": self.route.id if self.route else None,
            "line": self.route.line if self.route else None,
            "allow": list(self.allow),
            "limits": self.limits.as_strings() if self.limits else None,
            **({"forwarding": forwarding._asdict()} if forwarding and forwarding.unusual() else {}),
            **({"tunnel": True} if self.tunnel else {}),
            **({"cors": True} if self.cors else {}),
        }


def behaviour(decision: Decision) -> Hashable:
    """A comparison key: equal for two decisions exactly when they have the same effect, whatever the route.

    The Allow header of a 405 is left out, because it only repeats the decisions for the other methods. So are
    the CORS headers of a refusal, which only repeat the decision for the callers who are let in.
    """
    if delivery := decision.delivery:
        return decision.limits, delivery
    return decision.verdict, decision.status, decision.code, decision.page


SERVED = {page: Decision(Verdict.LOCAL, page=page) for page in Page}
NOT_FOUND = Decision(Verdict.REFUSE, 404, "route_not_found", "No route matches this path.")
AMBIGUOUS_CASE = Decision(
    Verdict.REFUSE,
    400,
    "ambiguous_path",
    "The path has letter case that would select another route if ignored.",
)


def method_not_allowed(allow: tuple[str, ...]) -> Decision:
    message = f"This path takes only {', '.join(allow)}."
    return Decision(Verdict.REFUSE, 405, "method_not_allowed", message, allow=allow)


def route_decision(route: Route) -> Decision:
    """The decision for a request that `route` wins, before the route's conditions are checked."""
    if route.access is Access.DENY:
        return Decision(Verdict.REFUSE, 403, "route_denied", "The policy denies this route.", route)
    return Decision(Verdict.FORWARD, route=route)
