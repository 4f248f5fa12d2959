"""The passing of time, on a fake clock."""

import asyncio

import pytest

from edge.logins import cache
from edge.logins.caller import Caller, CheckUnavailable, Login, TooManyFailures
from edge.logins.credentials import PresentedCredentials
from edge.logins.identify import Logins


class World:
    def __init__(self):
        self.now = 1000.0
        self.valid = {"good"}
        self.asked = []
        self.takes = 0
        self.may_answer = asyncio.Event()
        self.may_answer.set()
        self.logins = Logins(self.check, self.check, lambda: self.now)

    async def check(self, credential):
        self.asked.append(credential.secret)
        login = Login(Caller("a", "user")) if credential.secret in self.valid else None
        self.now += self.takes
        await self.may_answer.wait()
        if credential.secret.startswith("unknown"):
            raise CheckUnavailable("down")
        return login

    async def is_in(self, secret, client="198.51.100.7"):
        return bool(await self.logins.identify(presenting(secret), client))

    async def spend_budget(self):
        for number in range(60):
            assert not await self.is_in(f"junk-{self.now}-{number}")


def presenting(secret):
    return PresentedCredentials([("Cookie", f"hwlab_session={secret}")])


@pytest.fixture
def world():
    return World()


async def test_a_revocation_holds_within_five_seconds_of_the_question(world):
    world.takes = 2
    assert await world.is_in("good")
    world.valid.clear()
    world.now += 2.5
    assert await world.is_in("good")
    world.now += 0.5
    assert not await world.is_in("good")


async def test_a_refusal_is_kept_too(world):
    assert [await world.is_in("bad"), await world.is_in("bad"), world.asked] == [False, False, ["bad"]]


async def test_a_check_that_began_before_a_logout_is_not_kept(world):
    world.may_answer.clear()
    early = asyncio.create_task(world.is_in("good"))
    while not world.asked:
        await asyncio.sleep(0)
    world.valid.clear()
    world.logins.signed_out(presenting("good"))
    world.may_answer.set()
    assert await early
    assert not await world.is_in("good")


async def test_a_check_outlives_the_request_that_began_it(world):
    world.may_answer.clear()
    first, second = (asyncio.create_task(world.is_in("good")) for _ in range(2))
    while not world.asked:
        await asyncio.sleep(0)
    first.cancel()
    world.may_answer.set()
    assert (await second, world.asked) == (True, ["good"])


async def test_a_spent_budget_stops_only_strangers_at_that_address_for_a_minute(world):
    assert await world.is_in("good")
    await world.spend_budget()
    world.now += 59
    with pytest.raises(TooManyFailures) as refused:
        await world.is_in("more")
    assert refused.value.retry_after == 1
    assert await world.is_in("good")
    assert not await world.is_in("other", client="198.51.100.8")
    world.now += 1
    await world.spend_budget()


async def test_a_revoked_login_loses_its_exemption(world):
    assert await world.is_in("good")
    world.valid.clear()
    await world.spend_budget()
    world.now += 6
    assert not await world.is_in("good")
    world.now += 6
    with pytest.raises(TooManyFailures):
        await world.is_in("good")


async def test_a_stale_cookie_beside_a_valid_one_is_charged_once(world):
    both = [presenting(f"stale{number}; hwlab_session=good") for number in range(10)]
    for _ in range(9):
        for presented in both:
            assert await world.logins.identify(presented, "198.51.100.7")
        world.now += 6
    for number in range(50):
        assert not await world.is_in(f"junk{number}")
    with pytest.raises(TooManyFailures):
        await world.is_in("more")


async def test_a_cookie_that_was_just_issued_is_not_held_to_its_earlier_refusal(world):
    assert not await world.is_in("new")
    world.valid.add("new")
    world.logins.signed_in(presenting("new").cookies[0])
    assert await world.is_in("new")


async def test_several_junk_cookies_get_round_no_budget(world):
    await world.spend_budget()
    world.now += 6
    for secrets in ("a; hwlab_session=b", "junk-1000.0-0; hwlab_session=junk-1000.0-1"):
        with pytest.raises(TooManyFailures):
            await world.is_in(secrets)
    assert len(world.asked) == 60


async def test_fresh_junk_beside_a_valid_cookie_is_charged(world):
    for number in range(70):
        assert await world.is_in(f"good; hwlab_session=junk{number}")
    assert len(world.asked) == 61


@pytest.mark.parametrize("secret", ["goodé", "good\x7f"])
async def test_a_secret_that_no_header_carries_faithfully_is_not_asked_about(world, secret):
    assert (await world.is_in(secret), world.asked) == (False, [])


async def test_each_kind_of_answer_is_counted(world):
    await world.is_in("good")
    with pytest.raises(CheckUnavailable):
        await world.is_in("unknown")
    await world.spend_budget()
    with pytest.raises(TooManyFailures):
        await world.is_in("more")
    assert world.logins.checks == {"valid": 1, "invalid": 60, "unknown": 1, "throttled": 1}


async def test_closing_ends_the_checks_under_way(world):
    world.may_answer.clear()
    waiting = asyncio.create_task(world.is_in("good"))
    while not world.asked:
        await asyncio.sleep(0)
    await world.logins.close()
    with pytest.raises(asyncio.CancelledError):
        await waiting


async def test_an_outage_spends_no_budget(world):
    for number in range(100):
        with pytest.raises(CheckUnavailable):
            await world.is_in(f"unknown{number}")
    assert await world.is_in("good")


async def test_the_cache_is_bounded(monkeypatch):
    monkeypatch.setattr(cache, "MAX_ENTRIES", 2)
    world = World()
    for secret in "abcca":
        await world.is_in(secret)
    assert world.asked == list("abca")
