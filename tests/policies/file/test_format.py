"""The stored files of each released format still load with every value, and a newer format is refused."""

from pathlib import Path

import pytest

from edge.policies import PolicyError, RateLimit, load_policy, parse_policy
from edge.policies.core.patterns import Pattern
from edge.policies.review.expectations import run_tests
from edge.policies.review.lint import lint

POLICY = Path(__file__).with_name("format-1.yaml")
TESTS = POLICY.with_suffix(".tests.yaml")
USUAL = "GET POST PUT PATCH DELETE OPTIONS"
RARE = "TRACE CONNECT QUERY PROPFIND PROPPATCH MKCOL COPY MOVE LOCK UNLOCK REPORT SEARCH PURGE"


def run(data):
    return run_tests(load_policy(POLICY), data, "tests")


def test_a_policy_of_format_1_loads_with_every_value():
    policy = load_policy(str(POLICY))
    assert {r.id: (" ".join(r.methods), r.pattern, r.audience) for r in policy.routes} == {
        "sign-in": ("POST", Pattern(("auth", "login")), "anyone"),
        "api": (USUAL, Pattern(("v1",), rest=True), "signed-in users"),
        "admin": (USUAL, Pattern(("v1", "admin"), rest=True), "roles admin, ops"),
        "audit": ("HEAD", Pattern(("v1", "admin", None, "a b")), "role auditor"),
        "files": (RARE, Pattern(("固件", None)), "signed-in users"),
        **{str(n): ("GET", Pattern((path,)), "anyone") for n, path in enumerate("abcd", 7)},
        "no-leases": ("", Pattern(("v1", None, "leases")), "nobody"),
    }
    assert [(r.max_body, r.idle_timeout, r.rate_limit, r.compress) for r in policy.routes[:-1]] == [
        (16_000, 0.5, RateLimit(2, 1), False),
        (2**21, 90, RateLimit(600, 60), True),
        (2**30, None, None, True),
        (0, 3600, RateLimit(5, 86400), True),
        (3_000_000, 30, RateLimit(7, 3600), True),
        (4096, 120, RateLimit(1, 1), True),
        (10**9, 90, RateLimit(2, 1), True),
        (2**21, 90, RateLimit(3, 60), True),
        (2**21, 90, RateLimit(4, 3600), True),
    ]
    assert policy.routes[0].description == "登录"
    assert "loosens-roles" not in [code for code, _ in lint(policy)]
    assert policy.digest == "b7e5ec27848c", "the stored file must never change"


def test_policy_tests_of_format_1_load_with_every_value():
    done = run(TESTS.read_bytes())
    assert (len(done.results), done.failures, done.coverage, done.min_coverage) == (17, [], 40, 40)
    assert done.ok and done.results[0].name == "signing in"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("route: sign-in", "route: api"),
        ("16KB", "1B"),
        ("0.5s", "1s"),
        ("2/second", "none"),
        ("false", "true"),
    ],
)
def test_each_stored_expectation_is_checked(old, new):
    assert len(run(TESTS.read_bytes().replace(old.encode(), new.encode())).failures) == 1


@pytest.mark.parametrize(("path", "read"), [(POLICY, lambda data: parse_policy(data, "p")), (TESTS, run)])
def test_a_newer_format_gets_one_message(path, read):
    with pytest.raises(PolicyError) as caught:
        read(path.read_bytes().replace(b"version: 1", b"version: 2\nnovelty: true"))
    [problem] = caught.value.problems
    assert problem.message == "version 2 is newer than this release reads (1); upgrade hwlab-edge"
