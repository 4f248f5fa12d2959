"""The policy's two pure functions: `match` finds a request's route, and `decide` checks its conditions."""

from dataclasses import dataclass, field
from typing import NamedTuple

from edge.policies.core.automaton import PathState
from edge.policies.core.conditions import NO_FACTS, RequestFacts, apply_conditions
from edge.policies.core.decisions import AMBIGUOUS_CASE, Decision, Verdict
from edge.policies.core.own_pages import OwnPages, Page
from edge.policies.core.paths import PathRefused, fold_case, read_path
from edge.policies.core.patterns import DEEPEST
from edge.policies.core.readings import readings
from edge.policies.core.routes import Access, Roles, Route


@dataclass(frozen=True, slots=True, eq=False)
class Policy:
    name: str
    digest: str
    routes: tuple[Route, ...]
    states: tuple[PathState, ...] = field(repr=False)  # the first is the start state
    pages: OwnPages = field(default_factory=OwnPages)


class Match(NamedTuple):
    route: Route | None
    segments: tuple[str, ...]
    needs_caller: bool
    decision: Decision  # before the route's conditions are checked; `decide` gives the final decision
    method: str = "GET"


def match(policy: Policy, method: str, target: str) -> Match:
    """Find the route for a raw request target, which may include a query."""
    try:
        segments = read_path(target)
        decision = decision_at(*locate(policy, segments), method)
    except PathRefused as refusal:
        segments, decision = _match_encoded(policy, method, target, refusal)
    route = decision.route
    return Match(
        route, segments, route is not None and route.access is Access.AUTHENTICATED, decision, method
    )


def match_preflight(policy: Policy, method: str, target: str, origin: str) -> Match | None:
    """Match a CORS preflight that asks about `method`. None unless that request's route lists `origin`."""
    found = match(policy, method, target)
    if found.route is None or origin not in found.route.origins:
        return None
    decision = Decision(Verdict.LOCAL, route=found.route, page=Page.PREFLIGHT)
    return Match(found.route, found.segments, False, decision, "OPTIONS")


def decide(match: Match, role: Roles, facts: RequestFacts = NO_FACTS) -> Decision:
    """Return the final decision for a caller, who has one role or several, or is anonymous (None)."""
    return apply_conditions(match.decision, match.method, role, facts)


def _match_encoded(
    policy: Policy, method: str, target: str, refusal: PathRefused
) -> tuple[tuple[str, ...], Decision]:
    """An encoded path passes if every reading goes to the bundle, or to one route with `encoded_paths`."""
    found = readings(target) if refusal.code == "ambiguous_path" else []
    decisions = (decision_at(*locate(policy, each[:DEEPEST]), method) for each in found)
    first = next(decisions, None)
    allowed = first and (first.page is Page.BUNDLE or (first.forwarding and first.forwarding.encoded_paths))
    if first and allowed and all(d.route is first.route and d.page is first.page for d in decisions):
        return found[0], first
    other = ", and a backend could read it as a path of another route" if first and allowed else ""
    return (), Decision(Verdict.REFUSE, refusal.status, refusal.code, f"T{str(refusal)[1:]}{other}.")


def locate(policy: Policy, segments: tuple[str, ...]) -> tuple[PathState, PathState]:
    """Return two states: the one for the path as written, and the one for the path with case ignored."""
    written = folded = policy.states[0]
    for segment in segments:
        if written is folded and (child := written.transitions.get(segment)):
            written = folded = child
        else:
            written = written.transitions.get(segment, written.default_transition)
            folded = folded.folded_transitions.get(fold_case(segment), folded.default_transition)
    return written, folded


def decision_at(written: PathState, folded: PathState, method: str) -> Decision:
    """The decision for the path as written, or a 400 if ignoring letter case would select another rule.

    A backend that ignores case would treat `/v1/ADMIN` as `/v1/admin`, which may have a stricter rule.
    """
    decision = written.decision(method)
    if written is not folded:
        # Compare rules, not routes, so that splitting a route in two changes no decision.
        written_route, folded_route = decision.route, folded.decision(method).route
        if written_route is not folded_route and (
            written_route is None or folded_route is None or written_route.rule != folded_route.rule
        ):
            return AMBIGUOUS_CASE
    return decision
