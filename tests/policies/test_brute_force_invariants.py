"""Checks the prover against the independent oracle, which tries every request of a small world."""

import json
from functools import cache, partial
from itertools import product

from hypothesis import example, given, settings
from hypothesis import strategies as st

from edge.policies import PolicyError, RequestFacts, decide, match
from edge.policies.review.expectations import run_tests
from tests.policies import oracle as plain
from tests.policies import oracle_conditions as oracle
from tests.policies.builders import route
from tests.policies.oracle_conditions import (
    ADDRESSES,
    ENCODED,
    METHODS,
    NETWORKS,
    ORIGINS,
    Forwarded,
    Request,
)
from tests.policies.test_brute_force import target
from tests.policies.test_brute_force_conditions import in_oracle_form, load, only

# No route names c. Patterns have at most two segments, and the edge's own pages three.
PATHS = plain.paths(("a", "b", "c", "help", "z"), 2)
PATHS += [(*path, "z") for path in PATHS if len(path) == 2] + oracle.PATHS[-4:]
ENCODED_PATHS = [(*head, segment) for head in PATHS if len(head) < 2 for segment in ENCODED]
CASE_VARIANTS = plain.paths(("a", "A", "B", "C", "z"), 2)
STATUS = {"unauthenticated": 401} | dict.fromkeys(
    ("role_required", "route_denied", "network_denied", "cross_origin"), 403
)

patterns = st.lists(
    st.builds(
        lambda parts, rest: "/" + "/".join(parts + ["{r...}"] * rest),
        st.lists(st.sampled_from(("a", "a", "b", "c", "{p}", "{p}")), max_size=2),
        st.booleans(),
    ),
    min_size=1,
    max_size=2,
)
callers = st.lists(st.sampled_from(("anonymous", "admin", "ops", "user")), min_size=1, max_size=3)
networks = st.lists(st.sampled_from(list(NETWORKS)), min_size=1, max_size=2)
outcomes = st.sampled_from(("forward", "forward", "refuse", "local", 404, *STATUS, 401, 403))
keys = {
    "compress": st.booleans(),
    "backend": st.sampled_from(("upstream", "app")),
    **dict.fromkeys(("websocket", "pass_login", "encoded_paths", "cors"), st.booleans()),
}


def one_key(**values):
    return st.one_of(st.fixed_dictionaries({key: value}) for key, value in values.items())


scopes = {
    "paths": patterns,
    "except": patterns,
    "methods": st.lists(st.sampled_from((*METHODS, "writes")), min_size=1, max_size=2),
    "origin": st.sampled_from(("other", ORIGINS[1])),
}
# Built once, because Hypothesis validates each new strategy.
PARTS = [
    st.fixed_dictionaries({}, optional=scopes),
    st.just({}) | one_key(**{"as": callers, "unless": callers}),
    st.just({}) | one_key(**{"from": networks, "unless_from": networks}),
    st.just({"never": "forward"}) | one_key(never=outcomes, expect=outcomes) | one_key(**keys),
]


@st.composite
def invariants(draw):
    return {key: value for part in PARTS for key, value in draw(part).items()}


def has_path(invariant, path):
    listed = any(plain.matches(each, path) for each in invariant.get("paths", ["/{r...}"]))
    return listed and not any(plain.matches(each, path) for each in invariant.get("except", ()))


def has_method(invariant, method):
    names = {method, "GET" if method in oracle.READS else "writes"}
    return bool(names.intersection(invariant.get("methods", names)))


def has_sender(invariant, roles, address, origin):
    names = ("anonymous",) if roles is None else roles
    within = [each for each in NETWORKS if address in NETWORKS[each]]
    return (
        ("as" not in invariant or (len(names) == 1 and names[0] in invariant["as"]))
        and not set(names) & set(invariant.get("unless", ()))
        and ("from" not in invariant or bool(set(within) & set(invariant["from"])))
        and not set(within) & set(invariant.get("unless_from", ()))
        and invariant.get("origin", origin) in (origin, origin and "other")
    )


def breaks(invariant, outcome, keys_of_route):
    if isinstance(outcome, Forwarded):
        names = {"forward"}
    else:
        refused = outcome in STATUS or isinstance(outcome, int)
        names = {"refuse", outcome, STATUS.get(outcome)} if refused else {"local"}
    if "never" in invariant:
        return invariant["never"] in names
    if "expect" in invariant:
        return invariant["expect"] not in names and (outcome != "cross_origin" or "origin" in invariant)
    if not isinstance(outcome, Forwarded):
        return False
    values = {key: keys_of_route.get(key, False) for key in keys} | outcome._asdict()
    return any(values[key] != invariant[key] for key in keys if key in invariant)


def brute_force(policy, invariant, winner_of):
    """Whether the invariant holds, or None if its scope is empty."""
    senders = [each for each in oracle.conditions() if has_sender(invariant, *each[:3])]
    cells = {}
    for method, path in product(METHODS, PATHS + ENCODED_PATHS):
        in_scope = any(has_path(invariant, each) for each in oracle.readings(path))
        winner = oracle.winner_of_readings(winner_of, method, path)
        if in_scope and has_method(invariant, method) and winner != 400:
            cells[method, repr(winner)] = winner
    if not (senders and cells):
        return None
    return not any(
        breaks(invariant, oracle.outcome(winner, Request(method, (), *sender)), winner)
        for (method, _), winner in cells.items()
        for sender in senders
    )


def check_example(loaded, invariant, request):
    method, path, role, facts = request
    found = match(loaded, method, path)
    roles = role and (role,)
    assert has_path(invariant, found.segments) and has_method(invariant, method)
    assert facts.address or not {"from", "unless_from"} & invariant.keys()
    # Each of the oracle's networks is a union of these classes.
    like = {"10.0": "10.0.0.1", "10.1": "10.1.0.1", "::1": "::1"}.get((facts.address or "")[:4])
    like = like or (ADDRESSES[4] if ":" in (facts.address or "") else ADDRESSES[2])
    assert has_sender(invariant, roles, like, facts.origin)
    decision = decide(found, roles, facts)
    route_keys = decision.forwarding and decision.forwarding._asdict() | decision.limits._asdict()
    assert breaks(invariant, in_oracle_form(decision), route_keys)


@settings(max_examples=120)
@given(oracle.policies(), st.lists(invariants(), min_size=6, max_size=6))
@example(
    only(route("GET /a", websocket=True)),
    [{"paths": ["/a"], "methods": ["GET"], "origin": "other", "never": "cross_origin"}],
)
def test_an_invariant_is_proven_exactly_when_no_request_breaks_it(policy, entries):
    loaded, winner_of = load(policy), cache(partial(oracle.winner, policy))
    for invariant in entries:
        want = brute_force(policy, invariant, winner_of)
        try:
            text = json.dumps({"version": 1, "invariants": [invariant]})
            [result] = run_tests(loaded, text.encode(), "t").invariants
        except PolicyError as error:
            assert want is None and "scope is empty" in str(error), invariant
            continue
        assert (result.counterexample is None) == want, invariant
        if result.counterexample:
            check_example(loaded, invariant, result.counterexample.request)
        elif invariant.get("never") == "forward":
            check_other_spellings(loaded, invariant)


def check_other_spellings(loaded, invariant):
    """Whether or not a backend ignores letter case, it gets no request that it would take to be in scope."""
    senders = [each for each in oracle.conditions() if has_sender(invariant, *each[:3])]
    for method, path in product(METHODS, CASE_VARIANTS):
        in_scope = has_path(invariant, path) or has_path(invariant, tuple(map(str.lower, path)))
        if (
            in_scope
            and has_method(invariant, method)
            and (found := match(loaded, method, target(path))).route
        ):
            assert not any(decide(found, roles, RequestFacts(*facts)).limits for roles, *facts in senders)
