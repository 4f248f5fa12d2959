"""Explains one request's verdict: which route wins, and why each other matching route loses."""

from collections.abc import Iterator
from typing import NamedTuple

from edge.policies.core.automaton import PathState
from edge.policies.core.conditions import NO_FACTS, RequestFacts
from edge.policies.core.decisions import AMBIGUOUS_CASE, NOT_FOUND, Decision, Verdict
from edge.policies.core.matching import Policy, decide, decision_at, locate, match
from edge.policies.core.paths import write_path
from edge.policies.core.readings import readings
from edge.policies.core.routes import Access, Roles, Route


class Explanation(NamedTuple):
    decision: Decision
    reason: str
    others: list[tuple[Route, str]]


def explain(
    policy: Policy, method: str, target: str, role: Roles, facts: RequestFacts = NO_FACTS
) -> Explanation:
    found = match(policy, method, target)
    decision = decide(found, role, facts)
    if decision.route is None and decision.status in (400, 403) and decision is not AMBIGUOUS_CASE:
        rivals = _winners_of_readings(policy, method, target) if decision.code == "ambiguous_path" else []
        return Explanation(
            decision, f"{decision.message}{'' if rivals else ' No route is consulted.'}", rivals
        )
    state, folded = locate(policy, found.segments)
    if decision is AMBIGUOUS_CASE:
        both_states = ((state, "wins as the path is written"), (folded, "wins if letter case is ignored"))
        winners = [(route, why) for at, why in both_states if (route := at.decision(method).route)]
        return Explanation(decision, decision.message or "", winners)
    reason = _reason(decision, state, facts)
    if method == "OPTIONS" and facts.origin:
        reason += " This is a plain OPTIONS request. For a preflight, explain the request that it asks about."
    return Explanation(decision, reason, list(_losing_routes(state, method, decision.route)))


def _winners_of_readings(policy: Policy, method: str, target: str) -> list[tuple[Route, str]]:
    """The routes that win some reading of an encoded path. Empty unless one of them allows such paths."""
    winners: dict[Route, str] = {}
    for reading in readings(target):
        if route := decision_at(*locate(policy, reading), method).route:
            winners.setdefault(route, f"wins if the path is read as {write_path(reading)}")
    return list(winners.items()) if any(route.forwarding.encoded_paths for route in winners) else []


def _reason(decision: Decision, state: PathState, facts: RequestFacts) -> str:
    route = decision.route
    if route and decision.verdict is Verdict.FORWARD:
        declined = facts.websocket and not decision.tunnel
        upgrade = " The upgrade is declined: it needs a GET route with websocket: true." if declined else ""
        return f"This route is for {route.audience_and_networks}.{upgrade}"
    if route and decision.code == "network_denied":
        hint = "" if facts.address else " Give the client's address with --from."
        return f"This route is for {route.audience_and_networks}.{hint}"
    if route or decision is NOT_FOUND or (state.reserved_prefixes and not state.own_page):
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
