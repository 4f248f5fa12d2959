"""The policy's two pure functions: `match` finds a request's route, and `decide` checks the caller."""

from dataclasses import dataclass, field
from typing import NamedTuple

from edge.policies.core.automaton import PathState
from edge.policies.core.decisions import AMBIGUOUS_CASE, Decision, Verdict, for_caller
from edge.policies.core.paths import PathRefused, fold_case, read_path
from edge.policies.core.routes import Access, Route


@dataclass(frozen=True, slots=True, eq=False)
class Policy:
    name: str
    digest: str
    routes: tuple[Route, ...]
    states: tuple[PathState, ...] = field(repr=False)  # the first is the start state


class Match(NamedTuple):
    route: Route | None
    segments: tuple[str, ...]
    needs_caller: bool
    decision: Decision  # before the caller is checked; `decide` gives the final decision


def match(policy: Policy, method: str, target: str) -> Match:
    """Find the route for a raw request target, which may include a query."""
    try:
        segments = read_path(target)
    except PathRefused as refusal:
        message = f"T{str(refusal)[1:]}."
        return Match(None, (), False, Decision(Verdict.REFUSE, refusal.status, refusal.code, message))
    decision = decision_at(*locate(policy, segments), method)
    route = decision.route
    return Match(route, segments, route is not None and route.access is Access.AUTHENTICATED, decision)


def decide(match: Match, role: str | tuple[str, ...] | None) -> Decision:
    """Return the final decision for a caller, who has one role or is anonymous (None)."""
    return for_caller(match.decision, role) if match.needs_caller else match.decision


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
