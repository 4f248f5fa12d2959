"""The shipped policy, and the files that go with it."""

import json

import pytest
import yaml
from jsonschema import Draft7Validator

from edge.devapi import openapi_document
from edge.policies import SHIPPED_POLICY, load_policy
from edge.policies.file.model import policy_schema
from edge.policies.review.drift import drift
from edge.policies.review.expectations import run_tests
from edge.policies.review.lint import lint
from edge.policies.review.openapi import read_operations
from tests.policies.builders import ask, policy_of, problems_of, route, text_of

POLICY = load_policy(SHIPPED_POLICY)
SCHEMA = SHIPPED_POLICY.with_name("policy.schema.json")


def test_it_has_no_warnings():
    assert lint(POLICY) == []


def test_its_tests_pass_and_cover_every_route():
    run = run_tests(POLICY, SHIPPED_POLICY.with_suffix(".tests.yaml").read_bytes(), "tests")
    assert (run.failures, run.uncovered, run.min_coverage) == ([], [], 100)


def test_it_agrees_with_the_built_in_backend(tmp_path):
    (path := tmp_path / "openapi.json").write_text(json.dumps(openapi_document()))
    found = drift(POLICY, read_operations(path))
    assert (found.unrouted, found.withheld, found.unused) == ([], [], [])


def test_no_agent_route_has_an_idle_timeout():
    routes = {
        d.route for p in POLICY.states if p.example[:2] == ("v1", "agent") for d in p.decisions.values()
    }
    assert {route.idle_timeout for route in routes} == {None}


@pytest.mark.parametrize("poll", ["result", "trace"])
def test_poll_rate_limits_allow_100_people_with_two_tabs_at_one_address(poll):
    rate = ask(POLICY, f"GET /v1/agent/chat/{poll}/trc_1").limits.rate_limit
    assert rate.count > 100 * 2 * rate.seconds


def test_the_schema_is_up_to_date_and_named_in_the_policy():
    assert json.loads(SCHEMA.read_text()) == policy_schema(), f"run: hwlab-edge policy schema > {SCHEMA}"
    assert SHIPPED_POLICY.read_text().startswith(f"# yaml-language-server: $schema={SCHEMA.name}\n")
    Draft7Validator.check_schema(policy_schema())
    Draft7Validator(policy_schema()).validate(yaml.safe_load(SHIPPED_POLICY.read_text()))


@pytest.mark.parametrize(
    ("entry", "good"),
    [
        (route("/a", "deny"), True),
        (
            route("/a", methods="get", roles="admin", max_body="2 kb", idle_timeout="none", rate_limit="1/s"),
            True,
        ),
        (route("/a"), False),
        (route("GET a"), False),
        (route("GET /a", "off"), False),
        (route("GET /a", "public", roles=["admin"]), False),
        (route("GET /a", roles=[]), False),
        (route("GET /a", idle_timeout=600), False),
        (route("GET /a", rate_limit="10"), False),
        (route("GET /a", role="admin"), False),
    ],
)
def test_the_schema_agrees_with_the_loader(entry, good):
    assert Draft7Validator(policy_schema()).is_valid(yaml.safe_load(text_of([entry]))) == good
    assert policy_of(entry) if good else problems_of(text_of([entry]))
