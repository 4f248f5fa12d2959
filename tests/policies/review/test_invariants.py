"""Invariants: their scopes, their claims, and the request that is shown for a broken one."""

import json

import pytest

from edge.policies import SHIPPED_POLICY, PolicyError, parse_policy
from edge.policies.review import invariants, reports
from edge.policies.review.expectations import run_tests
from tests.policies.builders import policy_of, route

API = route("GET,POST /v1/{rest...}")
ADMIN = route("GET,POST /v1/admin/{rest...}", roles=["admin"])
ONLY_ADMINS = {"paths": "/v1/admin/{rest...}", "unless": "admin", "never": "forward"}
APP = "https://app.example"


def run(routes, *entries):
    text = "version: 1\ninvariants:\n" + "".join(f"- {json.dumps(entry)}\n" for entry in entries)
    return run_tests(policy_of(*routes), text.encode(), "t.yaml")


# name: (routes, invariant, the counterexample or None)
CASES = {
    "the admin API is closed": ([API, ADMIN], ONLY_ADMINS, None),
    "three lost dots open what is deeper": (
        [API, ADMIN | {"path": "/v1/admin/{rest}"}],
        ONLY_ADMINS,
        "POST /v1/admin/x/x as user",
    ),
    "a deleted route": ([API], ONLY_ADMINS, "POST /v1/admin/x as user"),
    "one more role": ([API, ADMIN | {"roles": ["admin", "ops"]}], ONLY_ADMINS, "POST /v1/admin/x as ops"),
    "anonymous is the worst caller": (
        [route("DELETE /v1/admin/a"), route("GET /v1/admin/b", "public")],
        ONLY_ADMINS,
        "GET /v1/admin/b as anonymous",
    ),
    "an exception": (
        [API, ADMIN, route("GET /v1/admin/status")],
        ONLY_ADMINS | {"except": "/v1/admin/status"},
        None,
    ),
    "below an exception": (
        [API, ADMIN, route("GET /v1/admin/status/{rest...}")],
        ONLY_ADMINS | {"except": "/v1/admin/status"},
        "GET /v1/admin/status/x as user",
    ),
    "a role that is excepted is no example": (
        [API],
        ONLY_ADMINS | {"unless": "user"},
        "POST /v1/admin/x as other",
    ),
    "GET covers HEAD": (
        [route("HEAD /v1/admin")],
        ONLY_ADMINS | {"methods": "get"},
        "HEAD /v1/admin as user",
    ),
    "writes include the rare ones": (
        [route("GET,OPTIONS,PROPPATCH /a", "public")],
        {"methods": "Writes", "never": "forward"},
        "PROPPATCH /a as anonymous",
    ),
    "one address is enough": (
        [route("GET /m", "public", networks=["10.0.0.0/8", "2001:db8::7"])],
        {"unless_from": "10.0.0.0/8", "never": "forward"},
        "GET /m as anonymous from 2001:db8::7",
    ),
    "from one address": (
        [route("GET /m", "public", networks=["10.0.0.0/8"])],
        {"from": "192.0.2.9", "never": "forward"},
        None,
    ),
    "expect covers every address": (
        [route("GET /m", "public", networks=["10.0.0.0/8"])],
        {"paths": "/m", "methods": "GET", "expect": "forward"},
        "GET /m as anonymous from 192.0.2.1",
    ),
    "a forged write does not break expect": (
        [API, ADMIN],
        {"paths": "/v1/{rest...}", "methods": "POST", "as": "anonymous", "expect": 401},
        None,
    ),
    "unless its origin is named": (
        [API],
        {"paths": "/v1/a", "methods": "POST", "as": "user", "origin": APP, "expect": "forward"},
        f"POST /v1/a as user on a page of {APP}",
    ),
    "no other site may write": (
        [API, route("POST /v1/hook", origins=[APP])],
        {"methods": "writes", "origin": "other", "never": "forward"},
        f"POST /v1/hook as user on a page of {APP}",
    ),
    "no other site may read": (
        [route("GET /a", origins=[APP])],
        {"cors": False},
        f"GET /a as user on a page of {APP}",
    ),
    "no tunnel": ([route("GET /a", websocket=True)], {"websocket": False}, "GET /a as user (WebSocket)"),
    "a key holds for whatever is forwarded": ([API, route("/v1/a", "deny")], {"compress": False}, None),
    "a key on one method": (
        [API, route("GET /v1/keys/{id}", compress=True)],
        {"paths": "/v1/keys/{rest...}", "compress": False},
        "GET /v1/keys/x as user",
    ),
    "Chinese paths": (
        [route("GET /固件/{image}", "public")],
        {"paths": "/%E5%9B%BA%E4%BB%B6/{rest...}", "never": "forward"},
        "GET /%E5%9B%BA%E4%BB%B6/x as anonymous",
    ),
}


@pytest.mark.parametrize(("routes", "invariant", "want"), CASES.values(), ids=CASES)
def test_the_verdict_and_its_example(routes, invariant, want):
    done = run(routes, invariant)
    [result] = done.invariants
    assert (result.counterexample and str(result.counterexample.request)) == want
    assert done.ok == (want is None)


@pytest.mark.parametrize(
    ("invariant", "want"),
    [
        (ONLY_ADMINS | {"except": "/v1/{rest...}"}, "its scope is empty"),
        (
            ONLY_ADMINS | {"except": ["/v1/admin", "/v1/{a}/{b}", "/{a}/admin/{b}/{c}/{rest...}"]},
            "its scope is empty",
        ),
        (ONLY_ADMINS | {"unless_from": ["0.0.0.0/0", "::/0"]}, "its scope is empty"),
        (ONLY_ADMINS | {"paths": "/v1/Admin/{rest...}"}, "'Admin' differs only in letter case from 'admin'"),
        ({"as": "Admin", "never": "forward"}, "'Admin' differs only in letter case from 'admin'"),
        (ONLY_ADMINS | {"paths": []}, "paths: it is empty"),
        (ONLY_ADMINS | {"paths": "/v1/admin/*"}, "'*' is not a segment"),
        (ONLY_ADMINS | {"as": "user"}, "as or unless, not both"),
        (ONLY_ADMINS | {"from": "::1", "unless_from": "::2"}, "from or unless_from, not both"),
        (ONLY_ADMINS | {"expect": 403}, "expect or never, not both"),
        (ONLY_ADMINS | {"unless": "admin, ops"}, "is not one role"),
        (ONLY_ADMINS | {"methods": "all"}, "remove the key"),
        (ONLY_ADMINS | {"never": 200}, "write forward"),
        (ONLY_ADMINS | {"websocket": True}, "websocket does not narrow the scope"),
        (ONLY_ADMINS | {"never": 400}, "proves nothing"),
        ({"path": "/a", "never": "forward"}, "did you mean 'paths'?"),
        ({"paths": "/a"}, "claims nothing"),
    ],
)
def test_one_that_cannot_be_judged_is_an_error_with_its_line(invariant, want):
    with pytest.raises(PolicyError) as caught:
        run([API, ADMIN], ONLY_ADMINS, invariant)
    [problem] = caught.value.problems
    assert problem.line == 4 and want in problem.message


def test_a_route_in_another_letter_case_does_not_slip_past():
    with pytest.raises(PolicyError, match="spell them alike"):
        run([API, route("GET /v1/ADMIN/{rest...}", "public")], ONLY_ADMINS)


def test_a_proof_with_nothing_to_judge_is_noted():
    typo = ONLY_ADMINS | {"name": "typo", "paths": [ADMIN["path"], "/v1/amdin/{rest...}"]}
    done = run([ADMIN], ONLY_ADMINS, typo, {"as": "user", "max_body": "1B"}, {"max_body": "1MiB"})
    assert list(reports.run_text(done)) == [
        "t.yaml:4:1: note: invariant 'typo' holds, but no route decides its requests for /v1/amdin/{rest...}",
        "t.yaml:5:1: note: an invariant holds, but none of its requests is forwarded",
        "4 invariants proven, 0 broken.",
    ]


def test_the_json_report():
    report = reports.run_json(run([API], ONLY_ADMINS | {"name": "a"}, {"name": "b", "compress": False}))
    assert not report["ok"]
    assert [(each["name"], each["holds"], each["example"]) for each in report["invariants"]] == [
        ("a", False, {"method": "POST", "path": "/v1/admin/x", "as": "user"}),
        ("b", True, None),
    ]


def test_the_work_and_the_number_of_invariants_are_limited(monkeypatch):
    with pytest.raises(PolicyError, match="limit of 1,000"):
        run([API], *[ONLY_ADMINS] * 1001)
    overlapping = ["/{a}" * depth + "/z" + "/{a}" * (25 - depth) + f"/end{depth}" for depth in range(25)]
    with pytest.raises(PolicyError, match=r"t\.yaml:3:1: too many of its patterns overlap"):
        run([API], {"paths": overlapping, "never": "forward"})
    monkeypatch.setattr(invariants, "MAX_STEPS", 1000)
    with pytest.raises(PolicyError, match="more than 1,000 steps"):
        run([API], *[ONLY_ADMINS] * 100)


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        ("leases/{rest...}", "leases/{rest}", "nobody reaches a lease"),
        ("m3/io\n    access: authenticated", "m3/io\n    access: public", "no anonymous write but"),
        ("compress: false", "compress: true", "keys are never compressed"),
    ],
)
def test_each_shipped_invariant_can_be_broken(old, new, name):
    policy = parse_policy(SHIPPED_POLICY.read_text().replace(old, new), "p.yaml")
    [broken] = run_tests(policy, SHIPPED_POLICY.with_suffix(".tests.yaml").read_bytes(), "t").broken
    assert broken.name.startswith(name)
