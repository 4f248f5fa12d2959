"""A login check that renews the cookie."""

import asyncio
from types import SimpleNamespace

import pytest

from edge.logins.caller import Caller, Invalid, Login
from edge.logins.credentials import PresentedCredentials
from edge.logins.identify import Logins
from edge.logins.reasons import Reason
from tests.logins.services import identify_with, json_reply  # noqa: F401
from tests.wire import ask

# ruff: noqa: F811
ACTOR = {"actor": {"id": "a"}}
NEW, GONE = "sid=new; Path=/; HttpOnly", "sid=deleted; Path=/old; Expires=Thu, 01-Jan-1970 00:00:01 GMT"
LINES = {
    "only the login cookie": (["_csrf=x", NEW, "sid2=y"], [NEW]),
    "an old path is cleared too": ([NEW, GONE], [NEW, GONE]),
    "cleared, not renewed": ([GONE, "sid=x; Max-Age=0", "sid="], []),
    "Max-Age wins": ([line := "sid=new; Max-Age=9; Expires=Thu, 01 Jan 1970 00:00:01 GMT"], [line]),
    "not ASCII": (["sid=n\udcffew"], []),
}


@pytest.mark.parametrize("sent,want", LINES.values(), ids=LINES)
async def test_the_lines_for_the_login_cookie_are_kept(identify_with, backend, sent, want):
    backend.check_reply = json_reply(ACTOR, *sent)
    who = await (await identify_with(cookie_name="sid"))(("Cookie", "sid=old"))
    assert list(who.set_cookies) == want
    assert (who.renewed and who.renewed.as_header()) == (("Cookie", "sid=new") if want else None)
    assert "new" not in repr(who)


async def test_a_cookie_that_is_set_for_a_key_is_dropped(identify_with, backend):
    backend.check_reply = json_reply(ACTOR, "hwlab_session=new")
    assert (await (await identify_with())(("X-Api-Key", "k"))).set_cookies == ()


def presented(*values):
    return PresentedCredentials([("Cookie", f"hwlab_session={value}") for value in values])


@pytest.fixture
def rotating():
    """Each check of a valid cookie makes it invalid, and issues the same with one more `+`."""
    state = SimpleNamespace(now=0, valid={"a", "b"}, checks=0, may_respond=asyncio.Event())
    state.may_respond.set()

    async def check(credential):
        state.checks += 1
        if (old := credential.secret) not in state.valid:
            return Invalid(Reason.TURNED_DOWN)
        state.valid ^= {old, old + "+"}
        await state.may_respond.wait()
        return Login(Caller("one user"), set_cookies=(f"hwlab_session={old}+",))

    async def renew(*values):
        who = await state.logins.identify(presented(*values), "192.0.2.1")
        return (who.renewed.secret if who.renewed else "kept") if who else None

    state.logins, state.ask = Logins(check, check, lambda: state.now), renew
    return state


async def test_every_request_with_the_old_value_gets_the_new_one_and_no_other_does(rotating):
    assert await asyncio.gather(*map(rotating.ask, "aaba")) == ["a+", "a+", "b+", "a+"]
    rotating.now = 4.9
    assert [await rotating.ask(value) for value in "abc"] == ["a+", "b+", None]
    rotating.now = 5
    assert await rotating.ask("a") is None


async def test_a_late_request_cannot_set_the_cookie_back(rotating):
    assert [await rotating.ask(value) for value in ("a", "a+", "a")] == ["a+", "kept", "a+"]
    rotating.now = 5
    assert [await rotating.ask(value) for value in ("a+", "a")] == ["a++", None]


async def test_the_renewal_is_kept_beside_a_stale_cookie(rotating):
    assert await rotating.ask("stale", "a") == "a+"


@pytest.mark.parametrize("value", ["a", "a+"])
async def test_a_logout_with_either_value_forgets_both(rotating, value):
    await rotating.ask("a")
    await rotating.ask("b")
    rotating.valid.clear()
    rotating.logins.signed_out(presented(value))
    assert [await rotating.ask(each) for each in ("a", "a+", "b+")] == [None, None, "kept"]


async def test_a_check_that_a_logout_overtakes_renews_nothing(rotating):
    rotating.may_respond.clear()
    waiting = asyncio.create_task(rotating.ask("a"))
    while not rotating.checks:
        await asyncio.sleep(0)
    rotating.logins.signed_out(presented("a"))
    rotating.may_respond.set()
    assert await waiting == "kept"


async def test_the_client_and_the_backend_get_the_renewed_cookie(start_edge, backend):
    edge = await start_edge(cookie_name="sid")
    backend.check_reply = json_reply(ACTOR, NEW)
    assert (await ask(edge, "GET", "/v1/x", [("Cookie", "a=1; sid=old")])).all("set-cookie") == [NEW]
    backend.check_reply = json_reply(ACTOR)
    assert (await ask(edge, "GET", "/v1/x", [("Cookie", "sid=other")])).all("set-cookie") == []
    assert [each.get("cookie") for each in backend.seen] == ["a=1; sid=new", "sid=other"]
