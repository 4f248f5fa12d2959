"""Proves invariants, or finds a request that breaks one.

A scope holds infinitely many requests, but the policy tells only a few classes apart. `scope_walk` gives the
classes of paths. For each decision there, the winning route gives the classes of callers, addresses, origins
and upgrades. One request of each class goes through the server's own `apply_conditions`.
"""

import unicodedata
from collections.abc import Hashable, Iterator
from itertools import product
from typing import NamedTuple

from edge.http.networks import collapse
from edge.policies.core.automaton import PathState
from edge.policies.core.conditions import SAFE_METHODS, RequestFacts, apply_conditions
from edge.policies.core.decisions import FORWARD, Decision
from edge.policies.core.matching import Policy
from edge.policies.core.paths import write_path
from edge.policies.core.patterns import Pattern, parse_pattern
from edge.policies.core.problems import Budget, PolicyError, Problem, TooComplex, quoted
from edge.policies.core.routes import ANONYMOUS, Route
from edge.policies.diff.addresses import address_classes
from edge.policies.diff.changes import ExampleRequest
from edge.policies.diff.effects import other_role
from edge.policies.diff.examples import method_rank
from edge.policies.diff.grants import other_origin
from edge.policies.review.claims import by_route, has_outcome, named_keys, wrong_cors, wrong_key
from edge.policies.review.scope_walk import ScopeError, misspelt, states_in_scope
from edge.policies.review.testfile import OTHER_ORIGINS, Invariant

MAX_STEPS = 50_000_000
_STEPS_PER_REQUEST = 4


class Counterexample(NamedTuple):
    request: ExampleRequest
    decision: Decision
    failure: str


class InvariantResult(NamedTuple):
    line: int
    name: str
    counterexample: Counterexample | None
    # If it holds, wholly or in part, for lack of anything to judge: why. A path or a role may be misspelt.
    vacuous: str | None = None


class _Breach(NamedTuple):
    role: str | None
    facts: RequestFacts


def prove(policy: Policy, invariants: list[tuple[int, Invariant]], file: str) -> list[InvariantResult]:
    """Raises PolicyError for an invariant that cannot be judged."""
    budget = Budget(MAX_STEPS, "proving the invariants up to this one")
    # Routes with the same conditions let the same requests in, so one of them can stand for all.
    numbers: dict[Hashable, int] = {}
    conditions = {route.id: numbers.setdefault(route.conditions, len(numbers)) for route in policy.routes}
    results, problems = [], []
    exact = {role for route in policy.routes for role in route.roles}
    callers = {_as_read(name): name for name in (ANONYMOUS, *sorted(exact))}
    for line, invariant in invariants:
        try:
            for role in filter(None, invariant.callers + invariant.unless):
                if role not in exact and (meant := callers.get(_as_read(role))):
                    raise _mistaken_role(role, meant)
            results.append(_Prover(invariant, conditions, budget).result(policy, line))
        except ScopeError as error:
            problems.append(Problem(file, line, 1, str(error)))
        except TooComplex as error:
            raise PolicyError([*problems, Problem(file, line, 1, str(error))]) from None
    if problems:
        raise PolicyError(problems)
    return results


def _as_read(name: str) -> str:
    """A comparison key: equal for names that a reviewer takes to be the same, as in full-width letters."""
    return unicodedata.normalize("NFKC", name).casefold().strip(" .;。")


def _mistaken_role(role: str, meant: str) -> ScopeError:
    """The proof would be about a role that nobody has, and could hold for that reason alone."""
    if role.casefold() == meant.casefold():
        return misspelt(role, meant)
    return ScopeError(f"{quoted(role)} looks like {quoted(meant)}, but is another caller; write {meant}")


class _Prover:
    def __init__(self, invariant: Invariant, conditions: dict[str, int], budget: Budget) -> None:
        self._invariant, self._conditions, self._budget = invariant, conditions, budget
        self._methods = sorted({method for group in invariant.methods for method in group}, key=method_rank)
        self._networks = collapse(invariant.networks or invariant.unless_from)
        self._keys = named_keys(invariant)
        self._forwards = False
        self._breaches: dict[Hashable, tuple[tuple[bool, ...], _Breach] | None] = {}

    def result(self, policy: Policy, line: int) -> InvariantResult:
        invariant = self._invariant
        if not self._addresses(None):
            raise ScopeError("its scope is empty: no client has an address that it covers")
        paths, excepted = ([*map(parse_pattern, each)] for each in (invariant.paths, invariant.excepted))
        worst: tuple[tuple[int, ...], Decision, str, tuple[str, ...], _Breach] | None = None
        empty = True
        for state, path, bare in states_in_scope(policy.states[0], paths, excepted, self._budget):
            empty = False
            for method, decision in self._decisions(state):
                if found := self._judge(decision, method):
                    rank = (*found[0], method_rank(method), bare)
                    if worst is None or rank < worst[0]:
                        worst = rank, decision, method, path, found[1]
        if empty:
            raise ScopeError("its scope is empty: except leaves out every one of its paths")
        if worst is None:
            return InvariantResult(line, invariant.name, None, self._vacuity(policy, paths, excepted))
        _, decision, method, path, (role, facts) = worst
        final = apply_conditions(decision, method, role, facts)
        request = ExampleRequest(method, write_path(path), role, facts)
        return InvariantResult(
            line, invariant.name, Counterexample(request, final, self._failure(final) or "")
        )

    def _vacuity(self, policy: Policy, paths: list[Pattern], excepted: list[Pattern]) -> str | None:
        if self._invariant.expect:
            return None
        for pattern, text in zip(paths, self._invariant.paths, strict=True):
            states = (
                each[0] for each in states_in_scope(policy.states[0], [pattern], excepted, self._budget)
            )
            if not any(state.own_page or any(d.route for _, d in self._decisions(state)) for state in states):
                return f"no route decides its requests for {text}"
        return None if self._invariant.never or self._forwards else "none of its requests is forwarded"

    def _decisions(self, state: PathState) -> Iterator[tuple[str, Decision]]:
        """The default decision comes once: it is a refusal, with no condition that looks at the method."""
        self._budget.spend(1 + len(state.decisions))
        named, default_seen = state.decisions, False
        for method in self._methods:
            if method in named:
                yield method, named[method]
            elif not default_seen:
                default_seen = True
                yield method, state.default_decision

    def _judge(self, decision: Decision, method: str) -> tuple[tuple[bool, ...], _Breach] | None:
        """The worst request that this decision gets wrong, with its rank."""
        route = decision.route if decision.verdict is FORWARD else None
        key: Hashable = decision.code
        if route:
            upgrades = method == "GET" and route.forwarding.websocket
            keys_differ = bool(self._keys and wrong_key(self._invariant, self._keys, decision))
            key = self._conditions[route.id], method in SAFE_METHODS, upgrades, keys_differ
        if key not in self._breaches:
            breaches = self._find_breaches(decision, route, method)
            self._breaches[key] = min(breaches, key=lambda each: each[0], default=None)
        return self._breaches[key]

    def _find_breaches(
        self, decision: Decision, route: Route | None, method: str
    ) -> Iterator[tuple[tuple[bool, ...], _Breach]]:
        upgrades = (False, True) if route and method == "GET" and route.forwarding.websocket else (False,)
        classes = self._callers(route), self._addresses(route), self._origins(route), upgrades
        for role, address, origin, upgrade in product(*classes):
            self._budget.spend(_STEPS_PER_REQUEST)
            facts = RequestFacts(address, origin, upgrade)
            final = apply_conditions(decision, method, role, facts)
            self._forwards |= final.verdict is FORWARD
            if self._failure(final):
                # An upgrade shows best that a route tunnels.
                shows_tunnel = final.tunnel and "websocket" in self._keys
                yield (final.verdict is not FORWARD, role is not None, not shows_tunnel), _Breach(role, facts)

    def _callers(self, route: Route | None) -> list[str | None]:
        """One caller each who is anonymous, lacks the route's roles, and has one, if the scope has them.

        A caller with several roles is treated as one of those roles alone is.
        """
        listed = route.roles if route else frozenset()
        named, unless = self._invariant.callers, self._invariant.unless
        self._budget.spend(len(listed) + len(named) + len(unless))
        everyone = [None, other_role(listed.union(filter(None, unless))), *sorted(listed)]
        classes: dict[tuple[bool, bool], str | None] = {}
        for caller in named or everyone:
            if caller not in unless:
                classes.setdefault((caller is None, caller in listed), caller)
        return list(classes.values())

    def _addresses(self, route: Route | None) -> list[str | None]:
        networks = route.networks if route else ()
        self._budget.spend(_STEPS_PER_REQUEST * (len(networks) + len(self._networks)))
        wanted = not self._invariant.unless_from
        classes = address_classes(networks, self._networks).items()
        return [each.example for (_, listed), each in classes if listed is wanted]

    def _origins(self, route: Route | None) -> list[str | None]:
        listed, named = route.origins if route else frozenset(), self._invariant.origin
        self._budget.spend(len(listed))
        if named not in (None, OTHER_ORIGINS):
            return [named]
        origins = [None, other_origin(listed), *sorted(listed)[:1]]
        return origins[1:] if named else origins

    def _failure(self, decision: Decision) -> str | None:
        invariant = self._invariant
        # Nobody expects a forged write to pass, or to get as far as the login check.
        forged = decision.code == "cross_origin" and invariant.origin is None
        if invariant.expect and not forged and not has_outcome(decision, invariant.expect):
            return f"expected {invariant.expect}, got {decision}{by_route(decision)}"
        if invariant.never and has_outcome(decision, invariant.never):
            return f"{decision}{by_route(decision)}"
        if decision.verdict is not FORWARD:
            return None
        return wrong_cors(invariant, decision) or wrong_key(invariant, self._keys, decision)
