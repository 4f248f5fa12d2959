"""Text that is easy to misread gets an error that names its place."""

import pytest

from edge.policies import PolicyError, parse_policy
from edge.policies.review.expectations import run_tests
from edge.policies.review.openapi import read_operations

POLICY = "version: 1\nroutes: [{id: a, methods: GET, path: /a, access: authenticated, roles: [admin, ops.]}]"
READERS = {
    "policy": lambda path: parse_policy(path.read_bytes(), "file"),
    "tests": lambda path: run_tests(parse_policy(POLICY, "policy"), path.read_bytes(), "file"),
    "openapi": read_operations,
}


@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
@pytest.mark.parametrize(
    "text,place",
    [("a: /%FF!\nb: !x%C0%80 1\n", (2, 4)), ("# a\n%TAG !e! x%ED%A0%80\n---\na: !e!b 1\n", (2, 1))],
)
def test_a_tag_that_is_not_utf8_is_a_problem(tmp_path, read, text, place):
    (path := tmp_path / "file.yaml").write_text(text)
    with pytest.raises(PolicyError, match="this tag has %-escapes that are not UTF-8") as caught:
        read(path)
    assert [(each.line, each.column) for each in caught.value.problems] == [place]


def prove(scope):
    text = f"version: 1\ninvariants: [{{{scope}, never: forward}}]"
    return run_tests(parse_policy(POLICY, "policy"), text.encode(), "file").invariants[0]


@pytest.mark.parametrize("key", ["as", "unless"])
@pytest.mark.parametrize(
    "name,meant", [("ａｎｏｎｙｍｏｕｓ", "anonymous"), ("anonymous.", "anonymous"), ("ａｄｍｉｎ", "admin")]
)
def test_a_caller_that_only_looks_like_another_proves_nothing(key, name, meant):
    with pytest.raises(PolicyError, match=f"file:2:1: '{name}' looks like '{meant}', but is another caller"):
        prove(f"{key}: {name}")


def test_a_role_that_the_policy_spells_so_is_judged():
    assert prove("as: ops.").counterexample.request.role == "ops."
