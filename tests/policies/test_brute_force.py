"""Checks the automaton, the diff and the warnings against an independent oracle, on random policies."""

from itertools import product

from hypothesis import given, settings
from hypothesis import strategies as st

from edge.policies import PolicyError, behaviour, decide, match
from edge.policies.core.routes import UNNAMED_METHOD
from edge.policies.diff.compare import Diff
from edge.policies.review.lint import lint
from tests.policies import oracle
from tests.policies.builders import policy_of
from tests.policies.oracle import CASE_VARIANTS, METHODS, PATHS, ROLES


def target(path):
    return "/" + "/".join(path)


def oracle_outcome(decision):
    """Convert a decision to the form that `oracle.outcomes` returns."""
    if limits := decision.limits:
        rate = limits.rate_limit and str(limits.rate_limit)
        return limits.as_strings()["max_body"], rate, rate and decision.route.access, limits.compress
    return "denied" if decision.code == "route_denied" else decision.status or "local"


def within(scope, method, path):
    takes = method in scope.methods or (UNNAMED_METHOD in scope.methods and method not in scope.other_methods)
    return (
        takes
        and scope.path_set.pattern.matches(path)
        and not any(p.matches(path) for p in scope.path_set.excepted)
    )


@settings(max_examples=300)
@given(oracle.any_routes)
def test_a_policy_loads_exactly_when_no_request_ties(routes):
    try:
        policy_of(*routes)
    except PolicyError as error:
        assert oracle.has_tie(routes)
        for problem in error.problems:
            method, path = problem.message.split()[:2]
            shown = tuple(
                part if part in (*oracle.LITERALS, "health", "live") else "z"
                for part in path.split("/")
                if part
            )
            assert oracle.winner(routes, method, shown) == "tie"
    else:
        assert not oracle.has_tie(routes)


@settings(max_examples=60)
@given(oracle.routes_without_ties)
def test_every_request_gets_the_same_outcome_as_in_the_oracle(routes):
    policy = policy_of(*routes)
    for method, path in product(METHODS, PATHS + CASE_VARIANTS):
        found = match(policy, method, target(path))
        outcomes = [oracle_outcome(decide(found, role)) for role in ROLES]
        assert outcomes == oracle.outcomes(routes, method, path), (method, path)
        assert found.needs_caller == (len(set(outcomes)) > 1)


@settings(max_examples=60)
@given(oracle.two_policies())
def test_the_diff_reports_every_real_change_and_no_other(policies):
    old, new = policies
    diff = Diff(policy_of(*old), policy_of(*new))
    seen = set()
    for method, path in product(METHODS, PATHS + CASE_VARIANTS):
        outcomes = zip(
            ROLES, oracle.outcomes(old, method, path), oracle.outcomes(new, method, path), strict=True
        )
        here = set()
        for role, before, after in outcomes:
            change = diff.find(method, target(path), role)
            assert (change is not None) == (before != after), (method, path, role)
            if change and 400 in (before, after):
                assert change in diff.spellings
            elif change:
                assert change in diff.changes
                assert change.kind == oracle.kind(before, after)
                assert any(within(scope, method, path) for scope in change.scopes), change.summary
            here.add(change)
        seen |= here
        if target(path).lower() == target(path):
            # The scopes are exact too: a scope contains no request that its change does not affect.
            for change in set(diff.changes) - here:
                assert not any(within(s, method, path) for s in change.scopes if not s.path_set.partly)
    assert seen >= set(diff.changes)
    assert diff.changes or not diff.spellings
    for change in diff.changes + diff.spellings:
        method, path, role, _ = change.example
        before, after = (decide(match(policy, method, path), role) for policy in (diff.old, diff.new))
        assert (before, after) == (change.before, change.after)
        assert behaviour(before) != behaviour(after)
        assert diff.find(method, path, role) is change
        assert change.causes or change in diff.spellings


@settings(max_examples=60)
@given(oracle.two_policies())
def test_an_allow_header_never_changes_without_a_reported_change_on_that_path(policies):
    diff = Diff(*(policy_of(*routes) for routes in policies))
    for path in map(target, PATHS):
        if match(diff.old, "PUT", path).decision.allow != match(diff.new, "PUT", path).decision.allow:
            assert any(diff.find(method, path, role) for method in METHODS for role in ROLES)


@settings(max_examples=60)
@given(oracle.routes_without_ties, st.randoms(use_true_random=False))
def test_reordering_renaming_and_splitting_by_method_show_nothing(routes, random):
    split = []
    for route in routes:
        methods = route.get("methods", [])
        apart = len(methods) > 1 and methods != ["GET", "HEAD"]
        split += [route | {"methods": [method]} for method in methods] if apart else [route]
    random.shuffle(split)
    renamed = (r | {"id": f"new{n}", "path": r["path"].replace("{p}", "{q}")} for n, r in enumerate(split))
    diff = Diff(policy_of(*routes), policy_of(*renamed))
    assert diff.changes + diff.spellings == []


@settings(max_examples=100)
@given(oracle.routes_without_ties)
def test_removing_a_route_that_lint_calls_useless_does_not_change_what_is_forwarded(routes):
    for code, problem in lint(policy_of(*routes)):
        rest = [route for line, route in enumerate(routes, 4) if line != problem.line]
        if code in ("never-wins", "redundant") and rest:
            changes = Diff(policy_of(*routes), policy_of(*rest)).changes
            assert not [change for change in changes if change.before.route or change.after.route]
