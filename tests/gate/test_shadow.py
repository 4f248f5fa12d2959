"""What the shadow policy counts and logs when it disagrees."""

import logging

import pytest

from edge.gate.shadow import Shadow
from tests.gate.builders import COOKIE, PEER, admit, gate_of
from tests.policies.builders import policy_of, route

PUBLIC, PROTECTED, DENIED = route("GET /a", "public"), route("GET /a"), route("GET /a", "deny")
UPGRADE = [("Connection", "Upgrade"), ("Upgrade", "websocket")]
OUR_PAGE = [("Origin", "https://lab.test")]


@pytest.fixture
def shadowed(caplog):
    caplog.set_level(logging.INFO, "edge")

    def build(enforced, candidate):
        gate = gate_of(policy_of(*enforced), public_origin="https://lab.test")
        gate.shadow = Shadow(policy_of(*candidate))
        return gate

    return build


# The enforced route, the candidate's, the request's headers, the shadow verdict, and the end of the log line.
CASES = {
    "a denial": (PUBLIC, DENIED, [], "refuse", "forward (r0); it would refuse with route_denied (r0)"),
    "a login that nobody checked": (PUBLIC, PROTECTED, COOKIE, "needs_login", "it would need a login (r0)"),
    "a missing login": (PROTECTED, PUBLIC, [], "forward", "unauthenticated (r0); it would forward (r0)"),
    "another role": (PROTECTED, route("GET /a", roles=["admin"]), COOKIE, "refuse", "role_required (r0)"),
    "other limits": (PUBLIC, PUBLIC | {"max_body": "1B"}, [], "forward", "forward (r0) with other limits"),
    "another backend": (PUBLIC, PUBLIC | {"backend": "wiki"}, [], "forward", "it would forward to wiki (r0)"),
    "a tunnel": (PUBLIC, PUBLIC | {"websocket": True}, UPGRADE, "forward", "it would tunnel (r0)"),
    "no route": (PUBLIC, route("GET /b"), [], "local", "it would serve it from the bundle (none)"),
}


@pytest.mark.parametrize("enforced,candidate,headers,verdict,end", CASES.values(), ids=CASES)
async def test_a_disagreement_is_counted_each_time_and_logged_once(
    shadowed, caplog, enforced, candidate, headers, verdict, end
):
    gate = shadowed([enforced], [candidate])
    for _ in range(2):
        context = await admit(gate, "GET /a?secret", headers)
    assert context.shadow == verdict
    assert gate.shadow.disagreements == {("r0", context.decision.verdict, verdict): 2}
    [line] = caplog.messages
    assert line.startswith("shadow policy disagrees on GET /a (req_1): we ")
    assert line.endswith(end)


async def test_each_kind_of_disagreement_is_logged(shadowed, caplog):
    gate = shadowed([route("GET,POST /a", "public")], [route("/a", "deny")])
    for method in ("GET", "POST"):
        await admit(gate, f"{method} /a")
    assert len(caplog.messages) == 2


async def test_the_candidate_is_judged_with_the_clients_address_and_the_public_origin(shadowed):
    write = route("POST /a", "public")
    context = await admit(shadowed([write], [write | {"networks": [PEER]}]), "POST /a", OUR_PAGE)
    assert (context.admitted, context.shadow) == (True, None)


async def test_a_preflight_that_only_the_candidate_serves_is_named(shadowed, caplog):
    gate = shadowed([PUBLIC], [PUBLIC | {"origins": ["https://app.test"]}])
    await admit(
        gate, "OPTIONS /a", [("Origin", "https://app.test"), ("Access-Control-Request-Method", "GET")]
    )
    assert caplog.messages[0].endswith("it would serve its own preflight response (r0)")
