"""The oracle for the prover: concrete requests, decided by `match` and `decide` as the server decides them.

A counterexample is in the invariant's scope and breaks its claim. If there is none, no sampled request in the
scope breaks the claim. Scopes and claims are judged here as the docs define them, with no code of the prover.
"""

from collections.abc import Iterator
from ipaddress import ip_address
from random import Random

from edge.policies import Decision, Policy, RequestFacts, decide, match
from edge.policies.core.paths import write_path
from edge.policies.core.patterns import Pattern, parse_pattern
from edge.policies.review.invariants import InvariantResult
from edge.policies.review.testfile import Expected, Invariant

_PATHS, _SENDERS = 24, 8
_METHODS = ("GET", "HEAD", "POST", "PUT", "OPTIONS", "LINK")
_Sender = tuple[tuple[str, ...] | None, RequestFacts]


def check_proof(policy: Policy, invariant: Invariant, result: InvariantResult, rng: Random) -> None:
    scope = _Scope(invariant)
    if result.counterexample:
        method, target, role, facts = request = result.counterexample.request
        found, roles = match(policy, method, target), None if role is None else (role,)
        assert method in scope.methods and scope.has_path(found.segments), f"{request} is outside the scope"
        assert scope.has_sender(roles, facts), f"{request} is outside the scope"
        assert _breaks(invariant, decide(found, roles, facts)), f"{request} does not break the claim"
        return
    senders = [sender for sender in _senders(policy, invariant, rng) if scope.has_sender(*sender)]
    methods = [method for method in _METHODS if method in scope.methods] or sorted(scope.methods)
    for segments in filter(scope.has_path, _paths(policy, scope, rng)):
        for method in methods:
            found = match(policy, method, write_path(segments))
            # A path that is refused for its spelling is in no scope.
            if found.decision.code in ("ambiguous_path", "path_traversal"):
                continue
            for roles, facts in rng.sample(senders, min(len(senders), _SENDERS if found.route else 1)):
                decision = decide(found, roles, facts)
                assert not _breaks(invariant, decision), (
                    f"proven, but {method} {write_path(segments)} as {roles}{facts} gets: {decision}"
                )


class _Scope:
    def __init__(self, invariant: Invariant) -> None:
        self._invariant = invariant
        self.methods = {method for group in invariant.methods for method in group}
        self.paths = [parse_pattern(each) for each in invariant.paths]
        self.excepted = [parse_pattern(each) for each in invariant.excepted]

    def has_path(self, segments: tuple[str, ...]) -> bool:
        listed, left_out = (
            any(each.matches(segments) for each in side) for side in (self.paths, self.excepted)
        )
        return listed and not left_out

    def has_sender(self, roles: tuple[str, ...] | None, facts: RequestFacts) -> bool:
        invariant = self._invariant
        names = (None,) if roles is None else roles
        if invariant.callers and not (len(names) == 1 and names[0] in invariant.callers):
            return False
        if networks := invariant.networks or invariant.unless_from:
            inside = facts.address is not None and any(ip_address(facts.address) in each for each in networks)
            if inside != bool(invariant.networks):
                return False
        in_origin = invariant.origin in (None, facts.origin, facts.origin and "other")
        return in_origin and set(names).isdisjoint(invariant.unless)


def _paths(policy: Policy, scope: _Scope, rng: Random) -> Iterator[tuple[str, ...]]:
    """Each fills the wildcards of one of the scope's patterns with the literals of another pattern."""
    patterns = [*scope.paths, *scope.excepted, *(route.pattern for route in policy.routes), Pattern(())]
    patterns += policy.pages.patterns()
    for _ in range(_PATHS):
        ours, theirs = rng.choice(scope.paths), rng.choice(patterns).segments
        length = max(len(ours.segments), len(theirs)) + rng.randint(0, 1) if ours.rest else len(ours.segments)
        padded = [(*each, *[None] * length)[:length] for each in (ours.segments, theirs)]
        filled = (
            own or rng.choice((other, other, other and other.upper()))
            for own, other in zip(*padded, strict=True)
        )
        yield tuple(segment or "unnamed" for segment in filled)


def _senders(policy: Policy, invariant: Invariant, rng: Random) -> Iterator[_Sender]:
    routes = policy.routes
    named = sorted({*filter(None, invariant.callers), *(role for route in routes for role in route.roles)})
    callers = [None, (), ("unnamed",), tuple(named), *((role,) for role in named)]
    origins = [None, None, "https://unnamed.example", *sorted(o for route in routes for o in route.origins)]
    origins += [invariant.origin] if invariant.origin != "other" else []
    addresses = ["198.18.0.1", "2001:2::1"]
    for network in (
        *invariant.networks,
        *invariant.unless_from,
        *(n for route in routes for n in route.networks),
    ):
        first, last = int(network.network_address), int(network.broadcast_address)
        for number in (first - 1, first, last, last + 1):
            # An IPv4-mapped address is read as IPv4.
            if number >> 32 != 0xFFFF:
                addresses.append(str(type(network.network_address)(number % 2**network.max_prefixlen)))
    for _ in range(60):
        yield (
            rng.choice(callers),
            RequestFacts(rng.choice(addresses), rng.choice(origins), rng.random() < 0.5),
        )


def _breaks(invariant: Invariant, decision: Decision) -> bool:
    outcomes = {decision.verdict.value, str(decision.status), decision.code} - {None}
    if invariant.never in outcomes:
        return True
    forged_write = decision.code == "cross_origin" and invariant.origin is None
    if invariant.expect and invariant.expect not in outcomes and not forged_write:
        return True
    if "forward" not in outcomes or decision.route is None:
        return False
    return any(
        (decision.cors if key == "cors" else decision.route.value(key)) != getattr(invariant, key)
        for key in invariant.model_fields_set & Expected.model_fields.keys()
    )
