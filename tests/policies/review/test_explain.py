import pytest

from edge.policies import RequestFacts
from edge.policies.review.explain import explain
from tests.policies.builders import policy_of, route

POLICY = policy_of(
    route("GET /v1/{rest...}"),
    route("/v1/a/{rest...}", "deny"),
    route("GET /v1/a/b", "deny"),
    route("GET /health"),
)

REASONS = {
    "GET /v1/../a": ("The path has a dot segment. No route is consulted.", {}),
    "GET /v1//a": ("The path has a doubled slash. No route is consulted.", {}),
    "GET /v1/x": ("Sign in, or send an API key.", {}),
    "PUT /v1/x": ("This path takes only GET, HEAD.", {"r0": "does not take PUT"}),
    "GET /v1/a/b": ("The policy denies this route.", {"r0": "a deny always wins", "r1": "denies it too"}),
    "GET /health": ("This is one of the edge's own pages.", {"r3": "the edge's own pages always win"}),
    "GET /docs": ("No route starts here, so the bundle answers.", {}),
    "POST /docs": ("No route starts here, so the bundle answers. This path takes only GET, HEAD.", {}),
}


@pytest.mark.parametrize(("request_line", "want"), REASONS.items(), ids=REASONS)
def test_the_reason_and_why_each_other_route_loses(request_line, want):
    _, reason, others = explain(POLICY, *request_line.split(), None)
    assert (reason, {loser.id: why for loser, why in others}) == want


def test_options_from_another_origin_says_how_to_explain_a_preflight():
    reason = explain(POLICY, "OPTIONS", "/v1/x", None, RequestFacts(origin="https://a.test")).reason
    assert reason.endswith("For a preflight, explain the request that it asks about.")
