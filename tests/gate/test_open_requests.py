"""Which open requests a new policy still forwards."""

import pytest

from edge.logins.caller import CheckUnavailable
from tests.gate.builders import COOKIE, PEER, FakeLogins, admit, gate_of
from tests.policies.builders import policy_of, route

APP = "https://app.test"
UPGRADE = [("Connection", "Upgrade"), ("Upgrade", "websocket")]
TWO_KEYS = [("X-Api-Key", "a"), ("Authorization", "Bearer b")]
PUBLIC, SIGNED_IN = {"access": "public"}, {}

# The route's keys before and after the reload, the request's headers, and whether it stays open.
CASES = {
    "still public": (PUBLIC, PUBLIC, [], True),
    "now denied": (PUBLIC, {"access": "deny"}, [], False),
    "now needs a login, which it has": (PUBLIC, {"roles": ["user"]}, COOKIE, True),
    "now needs a login, which it lacks": (PUBLIC, SIGNED_IN, [], False),
    "now needs a login, and has two keys": (PUBLIC, SIGNED_IN, TWO_KEYS, False),
    "now needs another role": (SIGNED_IN, {"roles": ["admin"]}, COOKIE, False),
    "now only for its network": (PUBLIC, PUBLIC | {"networks": [PEER]}, [], True),
    "now only for another network": (PUBLIC, PUBLIC | {"networks": ["10.0.0.0/8"]}, [], False),
    "the backend may no longer have the login": (SIGNED_IN, {"pass_login": False}, COOKIE, False),
    "the backend may now have the login": ({"pass_login": False}, SIGNED_IN, COOKIE, True),
    "still a tunnel": ({"websocket": True}, {"websocket": True}, COOKIE + UPGRADE, True),
    "no longer a tunnel": ({"websocket": True}, SIGNED_IN, COOKIE + UPGRADE, False),
    "its origin is no longer listed": ({"origins": [APP]}, SIGNED_IN, [*COOKIE, ("Origin", APP)], False),
}


async def reloaded(before, after, headers, logins=None):
    gate = gate_of(policy_of(route("GET /a", **before)), logins)
    context = await admit(gate, "GET /a", headers)
    assert context.admitted
    gate.policy = policy_of(route("GET /a", **after))
    return await gate.still_forwards(context)


@pytest.mark.parametrize("before,after,headers,stays", CASES.values(), ids=CASES)
async def test_an_open_request_stays_only_if_the_new_policy_would_forward_it(before, after, headers, stays):
    assert await reloaded(before, after, headers) is stays


@pytest.mark.parametrize("before,after,checks", [(PUBLIC, PUBLIC, 0), (PUBLIC, {}, 1), ({}, {}, 1)])
async def test_a_login_is_checked_at_most_once(before, after, checks):
    await reloaded(before, after, COOKIE, logins := FakeLogins())
    assert logins.clients == [PEER] * checks


async def test_a_request_ends_if_the_login_that_it_now_needs_cannot_be_checked():
    assert not await reloaded(PUBLIC, SIGNED_IN, COOKIE, FakeLogins(error=CheckUnavailable("down")))
