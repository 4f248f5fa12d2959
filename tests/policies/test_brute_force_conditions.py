"""Checks the conditions of routes, and their diff, against the independent oracle on random policies."""

import json
from functools import cache, lru_cache, partial
from itertools import product

from hypothesis import example, given, settings

from edge.policies import RequestFacts, behaviour, decide, match, parse_policy
from edge.policies.diff.compare import Diff
from tests.policies import oracle_conditions as oracle
from tests.policies.builders import route, text_of
from tests.policies.oracle_conditions import ENCODED, METHODS, PATHS, Forwarded, Request
from tests.policies.test_brute_force import oracle_outcome, target, within

ALL_PATHS = PATHS + [(*head, segment) for head in PATHS if len(head) < 3 for segment in ENCODED]
ALL_PATHS += [("z%2541", *tail) for tail in PATHS if 0 < len(tail) < 3]


def load(policy):
    return parse_policy(text_of(policy["routes"]) + f"pages: {json.dumps(policy['pages'])}\n", "p.yaml")


def in_oracle_form(decision):
    if forwarding := decision.forwarding:
        backend, _, keep_host, pass_login, _ = forwarding
        return Forwarded(
            oracle_outcome(decision), backend, keep_host, pass_login, decision.tunnel, decision.cors
        )
    return decision.page or (decision.code if decision.route else decision.status)


def requests(*policies):
    """Each request with its winners. Paths with the same winners get every condition only once."""
    seen = set()
    cached = [cache(partial(oracle.winner, policy)) for policy in policies]
    for method, path in product(METHODS, ALL_PATHS):
        winners = [oracle.winner_of_readings(winner_of, method, path) for winner_of in cached]
        key = method, path in PATHS, repr(winners)
        simple = [(None, "192.0.2.1", None, False), (("admin", "ops"), "10.1.0.1", None, False)]
        for conditions in simple if key in seen else oracle.conditions():
            yield Request(method, path, *conditions), winners
        seen.add(key)


def facts_of(request):
    return RequestFacts(request.address, request.origin, request.websocket)


@settings(max_examples=40)
@given(oracle.policies())
def test_every_request_gets_the_same_outcome_as_in_the_oracle(policy):
    matched = cache(partial(match, load(policy)))
    for request, [winner] in requests(policy):
        decision = decide(matched(request.method, target(request.path)), request.roles, facts_of(request))
        assert in_oracle_form(decision) == oracle.outcome(winner, request), request


def only(*routes):
    return {"routes": list(routes), "pages": {}}


WIDE = route("GET /a/{r...}", "public", encoded_paths=True)


@settings(max_examples=60)
@given(oracle.two_policies())
@example((only(WIDE, WIDE | {"path": "/a/b"}), only(WIDE)))
@example((only(WIDE | {"websocket": True}), only(WIDE | {"websocket": True, "origins": "any"})))
def test_the_diff_reports_every_real_change_and_no_other(policies):
    diff = Diff(*map(load, policies))
    found = set()
    for request, winners in requests(*policies):
        change = diff.find(request.method, target(request.path), request.roles, facts_of(request))
        found.add(change)
        before, after = (oracle.outcome(winner, request) for winner in winners)
        if not any(isinstance(each, Forwarded) and each.tunnel for each in (before, after)):
            # An upgrade that neither policy tunnels is compared as the plain GET that it becomes.
            before, after = (oracle.outcome(each, request._replace(websocket=False)) for each in winners)
        if before == after:
            assert change is None, request
        elif spans_routes(policies, request, winners):
            assert diff.encoded_path_changes or touched(diff, request), request
        else:
            check_change(diff, change, request, before, after)
    assert found >= set(diff.changes)
    for change in diff.changes + diff.spellings:
        method, path, role, facts = change.example
        before, after = (decide(match(policy, method, path), role, facts) for policy in (diff.old, diff.new))
        assert behaviour(before) != behaviour(after)
        assert diff.find(*change.example) is change
        if change in diff.changes:
            assert (change.kind == "widened") == oracle.gains(*map(in_oracle_form, (before, after))) or (
                change.kind == "narrowed"
                and any(each.kind == "widened" for each in touched_example(diff, change))
            )
            assert change.causes


def check_change(diff, change, request, before, after):
    plain = request.path in PATHS and request.origin is None
    forwarded = isinstance(before, Forwarded) or isinstance(after, Forwarded)
    if oracle.gains(before, after):
        # The property that a reviewer relies on: nothing is gained without a widening that covers it.
        assert any(each.kind == "widened" for each in touched(diff, request)), request
    if len(request.roles or ()) > 1 or not (plain or forwarded):
        # These only repeat the change for one role, or for a plain request.
        assert touched(diff, request), request
        return
    assert change in diff.changes, request
    assert any(within(scope, request.method, oracle.readings(request.path)[0]) for scope in change.scopes)
    if change.kind == "widened":
        assert oracle.gains(before, after), (request, change.summary)
    elif plain and not request.websocket:
        assert not oracle.gains(before, after)
        assert (change.kind == "narrowed") == oracle.gains(after, before), (request, change.summary)


def spans_routes(policies, request, winners):
    """Whether one policy refuses an encoded path only because its readings have different winners."""
    return any(
        winner == 400
        and len({id(oracle.winner(policy, request.method, each)) for each in oracle.readings(request.path)})
        > 1
        for policy, winner in zip(policies, winners, strict=True)
    )


def touched(diff, request):
    """The changes whose scope holds a reading of the request."""
    return changes_at(diff, request.method, request.path)


# Requests come path by path, each with hundreds of conditions.
@lru_cache(1)
def changes_at(diff, method, path):
    return [
        change
        for change in diff.changes
        if any(within(scope, method, each) for scope in change.scopes for each in oracle.readings(path))
    ]


def touched_example(diff, change):
    """A request can lose a grant and gain in a limit. The gain is then a change of its own."""
    method, path, *_ = change.example
    segments = match(diff.old, method, path).segments
    return [each for each in diff.changes if any(within(scope, method, segments) for scope in each.scopes)]
