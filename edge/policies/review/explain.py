"""Explains one request's verdict: which route wins, and why each other matching route loses."""

from collections.abc import Iterator
from typing import NamedTuple

from edge.policies.core.automaton import PathState
from edge.policies.core.decisions import AMBIGUOUS_CASE, Decision, Verdict
from edge.policies.core.matching import Policy, decide, locate, match
from edge.policies.core.routes import Access, Route


class Explanation(NamedTuple):
    decision: Decision
    reason: str
    others: list[tuple[Route, str]]


def explain(policy: Policy, method: str, target: str, role: str | None) -> Explanation:
    found = match(policy, method, target)
    decision = decide(found, role)
    if decision.route is None and decision.status in (400, 403) and decision is not AMBIGUOUS_CASE:
        return Explanation(decision, f"{decision.message} No route is consulted.", [])
    state, folded = locate(policy, found.segments)
    if decision is AMBIGUOUS_CASE:
        both_states = ((state, "wins as the path is written"), (folded, "wins if letter case is ignored"))
        winners = [(route, why) for at, why in both_states if (route := at.decision(method).route)]
        return Explanation(decision, decision.message or "", winners)
    return Explanation(
        decision, _reason(decision, state), list(_losing_routes(state, method, decision.route))
    )


def _reason(decision: Decision, state: PathState) -> str:
    if decision.route and decision.verdict is Verdict.FORWARD:
        return f"This route is for {decision.route.audience}."
    if decision.route or (state.reserved_prefixes and not state.own_page):
        return decision.message or ""
    owner = (
        "This is one of the edge's own pages."
        if state.own_page
        else "No route starts here, so the bundle answers."
    )
    return f"{owner} {decision.message or ''}".strip()


def _losing_routes(state: PathState, method: str, winner: Route | None) -> Iterator[tuple[Route, str]]:
    for route in state.routes:
        if route is winner:
            continue
        if not route.covers(method):
            yield route, f"does not take {method}"
        elif winner is None:
            yield route, "the edge's own pages always win"
        elif route.access is Access.DENY:
            yield route, "denies it too"
        elif winner.access is Access.DENY:
            yield route, "a deny always wins"
        else:
            yield route, "its path is wider than the winner's"
