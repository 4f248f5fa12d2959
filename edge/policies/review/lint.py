"""Warns about routes that are valid, but probably do not do what their author meant."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from edge.policies.core.automaton import PathState, reserved_prefix, select_route
from edge.policies.core.conditions import SAFE_METHODS
from edge.policies.core.matching import Policy
from edge.policies.core.paths import write_path
from edge.policies.core.patterns import Pattern
from edge.policies.core.problems import Problem, quoted
from edge.policies.core.routes import READ_METHODS, UNNAMED_METHOD, Access, Route
from edge.policies.diff.addresses import address_classes


class LintWarning(NamedTuple):
    code: str
    problem: Problem


_Wins = list[tuple[PathState, str]]


def winning_requests(policy: Policy) -> dict[Route, _Wins]:
    """For each route, the states and methods for which it makes the decision."""
    wins: dict[Route, _Wins] = {route: [] for route in policy.routes}
    for state in policy.states:
        for method, decision in (*state.decisions.items(), (UNNAMED_METHOD, state.default_decision)):
            if decision.route:
                # Every matching deny counts as a winner, not only the deny that the decision names.
                denied = decision.route.access is Access.DENY
                for route in _denials(state, method) if denied else [decision.route]:
                    wins[route].append((state, method))
    return wins


def lint(policy: Policy) -> list[LintWarning]:
    wins = winning_requests(policy)
    example_state = {route: state for state in reversed(policy.states) for route in state.routes}
    # If a route other than a deny starts with a wildcard, assume that its author wants no bundle.
    has_bundle = policy.pages.bundle and not any(
        _reserves_every_path(route) and route.access is not Access.DENY for route in policy.routes
    )
    return [
        LintWarning(
            code, Problem(policy.name, route.line, route.column, f"route {quoted(route.id)} {message}")
        )
        for route in policy.routes
        for code, message in _warnings(route, wins[route], example_state[route], has_bundle)
        if code not in route.accept_warnings
    ]


def _warnings(
    route: Route, wins: _Wins, example_state: PathState, has_bundle: bool
) -> Iterator[tuple[str, str]]:
    if not wins:
        winner = example_state.decision(route.methods[0] if route.methods else "GET").route
        reason = (
            f"routes such as {_named(winner)} take all its requests; remove it"
            if winner
            else "the edge serves that path itself; remove it, or move the edge's pages with pages.prefix"
        )
        yield "never-wins", f"can never win: {reason}"
        return
    if equivalent := _equivalent_route(route, wins):
        yield (
            "redundant",
            f"changes nothing: without it, {_named(equivalent)} gives the same decisions; remove it",
        )
    for key, admits_more in (("roles", _admits_more_roles), ("networks", _admits_more_addresses)):
        if loosened := next(_loosened(route, wins, admits_more), None):
            outer, request = loosened
            audiences = f"{route.audience_and_networks}, not only to {outer.audience_and_networks}"
            fix = f"repeat the {key} or, if it is meant, add accept_warnings: [loosens-{key}]"
            yield f"loosens-{key}", f"loosens {_named(outer)}: {request} is open to {audiences}; {fix}"
    if missed := next(_missed(route, wins), None):
        wider, method, path = missed
        leak = f"{method} {path} falls to {_named(wider)}, which is open to {wider.audience_and_networks}"
        fix = f"add {method} or, if it is meant, accept_warnings: [misses-method]"
        yield "misses-method", f"keeps reads for {route.audience_and_networks}, but {leak}; {fix}"
    writes = [method for method in route.methods if method not in READ_METHODS]
    if route.access is Access.PUBLIC and writes and route.rate_limit is None:
        yield "unlimited-public-write", f"lets anyone {', '.join(writes)} with no rate limit; add rate_limit"
    if unused := next(_unused_keys(route), None):
        yield "unused-key", f"{unused}; remove the key"
    if has_bundle and _reserves_every_path(route):
        harm = "starts with a wildcard, so the bundle's files and pages get 404"
        yield "hides-bundle", f"{harm}; start its path with a literal"


def _unused_keys(route: Route) -> Iterator[str]:
    """Describe the keys that the route sets itself, and that affect none of its requests."""
    keys = {key for key in route.options if key not in route.inherited}
    tunnels = route.forwarding.websocket and route.covers("GET")
    if "websocket" in keys and not tunnels:
        yield "has websocket, but does not take GET, which opens one"
    if "encoded_paths" in keys and not (route.pattern.rest or None in route.pattern.segments):
        yield "has encoded_paths, but no {name} segment that could hold one"
    if route.any_origin and not tunnels and SAFE_METHODS.issuperset(route.methods):
        yield "has origins: any, but takes no write, and any sets no CORS headers"


def _reserves_every_path(route: Route) -> bool:
    return reserved_prefix(route) == Pattern((None,), rest=True)


def _equivalent_route(route: Route, wins: _Wins) -> Route | None:
    """A route that would take over from `route`, if removing `route` would change the rule for no request."""
    if route.rate_limit and route.access is not Access.DENY:
        return None  # the route has its own rate counter, so removing it changes behaviour
    runners_up = (_runner_up(route, state, method) for state, method in wins)
    alike = all(other and other.rule == route.rule for other in runners_up)
    return _runner_up(route, *wins[0]) if alike else None


def _named(route: Route) -> str:
    return f"{quoted(route.id)} (line {route.line})"


def _denials(state: PathState, method: str) -> list[Route]:
    return [route for route in state.routes if route.access is Access.DENY and route.covers(method)]


def _runner_up(route: Route, state: PathState, method: str) -> Route | None:
    """The route that would win without `route`, or None if there would be a tie or no route.

    If `route` is a deny, only another deny counts.
    """
    others = (other for other in state.routes if other is not route)
    if route.access is Access.DENY:
        return next((other for other in others if other.access is Access.DENY and other.covers(method)), None)
    best, tied = select_route(others, method)
    return None if tied else best


def _loosened(
    route: Route, wins: _Wins, admits_more: Callable[[Route, Route], bool]
) -> Iterator[tuple[Route, str]]:
    """Yield each wider route that excludes callers whom `route` allows, with an example request."""
    if route.access is Access.DENY:
        return
    # A route that encloses this one matches all its paths, so the first state has them all.
    stricter = [
        outer
        for outer in wins[0][0].routes
        if outer.pattern != route.pattern
        and outer.pattern.contains(route.pattern)
        and admits_more(route, outer)
    ]
    for state, method in wins:
        for outer in stricter:
            # A write counts even if the outer route does not cover its method: a DELETE that is added below
            # an admin-only path is probably meant for admins too.
            if outer.covers(method) or method not in READ_METHODS:
                yield outer, f"{method} {write_path(state.example)}"


def _missed(route: Route, wins: _Wins) -> Iterator[tuple[Route, str, str]]:
    """Yield the writes that a wider route allows to callers whom `route` does not allow to GET the same path.

    The reverse, reads that are more open than writes, is normal and gets no warning.
    """
    for state in (state for state, method in wins if (route.roles or route.networks) and method == "GET"):
        for method, decision in state.decisions.items():
            wider = decision.route
            if wider is None or wider.access is Access.DENY or method in READ_METHODS:
                continue
            admits_more = _admits_more_roles(wider, route) or _admits_more_addresses(wider, route)
            if admits_more and not route.pattern.contains(wider.pattern):
                yield wider, method, write_path(state.example)


def _admits_more_roles(route: Route, restricted: Route) -> bool:
    return bool(restricted.roles) and not (route.roles and route.roles <= restricted.roles)


def _admits_more_addresses(route: Route, restricted: Route) -> bool:
    return (False, True) in address_classes(restricted.networks, route.networks)
