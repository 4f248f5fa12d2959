"""What the edge does with a request: forward, refuse or serve it. A refusal is a value, not an exception."""

from collections.abc import Hashable
from dataclasses import dataclass
from enum import StrEnum

from edge.policies.core.limits import Limits
from edge.policies.core.routes import Access, Route


class Verdict(StrEnum):
    FORWARD = "forward"
    REFUSE = "refuse"
    LOCAL = "local"  # the edge responds itself, with one of its own pages or from the bundle


@dataclass(frozen=True, slots=True)
class Decision:
    verdict: Verdict
    status: int | None = None
    code: str | None = None
    message: str | None = None
    route: Route | None = None
    allow: tuple[str, ...] = ()  # the methods for the Allow header of a 405

    @property
    def limits(self) -> Limits | None:
        return self.route.limits if self.route and self.verdict is Verdict.FORWARD else None

    def __str__(self) -> str:
        if self.verdict is Verdict.REFUSE:
            return f"{self.status} {self.code}"
        return "forwarded" if self.verdict is Verdict.FORWARD else "served by the edge"

    def as_json(self) -> dict[str, object]:
        return {
            "verdict": self.verdict.value,
            "status": self.status,
            "code": self.code,
            "route": self.route.id if self.route else None,
            "line": self.route.line if self.route else None,
            "allow": list(self.allow),
            "limits": self.limits.as_strings() if self.limits else None,
        }


def behaviour(decision: Decision) -> Hashable:
    """A comparison key: equal for two decisions exactly when they have the same effect, whatever the route.

    The Allow header of a 405 is left out, because it only repeats the decisions for the other methods.
    """
    return decision.verdict, decision.status, decision.code, decision.limits


LOCAL = Decision(Verdict.LOCAL)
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
    """The decision for a request that `route` wins, before the caller is checked."""
    if route.access is Access.DENY:
        return Decision(Verdict.REFUSE, 403, "route_denied", "The policy denies this route.", route)
    return Decision(Verdict.FORWARD, route=route)


def for_caller(decision: Decision, role: str | tuple[str, ...] | None) -> Decision:
    """Apply the route's `access` and `roles` to a caller. The role None is an anonymous caller."""
    route = decision.route
    if route is None or route.access is not Access.AUTHENTICATED:
        return decision
    if role is None:
        return Decision(Verdict.REFUSE, 401, "unauthenticated", "Sign in, or send an API key.", route)
    if route.roles and route.roles.isdisjoint((role,) if isinstance(role, str) else role):
        return Decision(Verdict.REFUSE, 403, "role_required", f"This route is for {route.audience}.", route)
    return decision
