"""The login cache and the failure budget (failed checks allowed per address), on a fake clock."""

import asyncio

import pytest

from edge.logins import cache
from edge.logins.caller import Caller, CheckUnavailable, Invalid, Login, TooManyFailures
from edge.logins.credentials import PresentedCredentials
from edge.logins.identify import Logins
from edge.logins.reasons import Reason


class LoginsHarness:
    def __init__(self):
        self.now = 1000.0
        self.valid = {"good"}
        self.checked = []
        self.check_seconds = 0
        self.may_respond = asyncio.Event()
        self.may_respond.set()
        self.logins = Logins(self.check, self.check, lambda: self.now)

    async def check(self, credential):
        self.checked.append(credential.secret)
        login = (
            Login(Caller("a", ("user",))) if credential.secret in self.valid else Invalid(Reason.TURNED_DOWN)
        )
        self.now += self.check_seconds
        await self.may_respond.wait()
        if credential.secret.startswith("unknown"):
            raise CheckUnavailable("down")
        return login

    async def is_signed_in(self, secret, client="198.51.100.7"):
        return bool(await self.logins.identify(cookie_credentials(secret), client))

    async def spend_budget(self):
        for number in range(60):
            assert not await self.is_signed_in(f"junk-{self.now}-{number}")


def cookie_credentials(secret):
    return PresentedCredentials([("Cookie", f"hwlab_session={secret}")])


@pytest.fixture
def harness():
    return LoginsHarness()


async def test_a_revocation_takes_effect_within_five_seconds_of_the_start_of_the_last_check(harness):
    harness.check_seconds = 2
    assert await harness.is_signed_in("good")
    harness.valid.clear()
    harness.now += 2.5
    assert await harness.is_signed_in("good")
    harness.now += 0.5
    assert not await harness.is_signed_in("good")


async def test_an_invalid_result_is_cached_too(harness):
    assert [await harness.is_signed_in("bad"), await harness.is_signed_in("bad"), harness.checked] == [
        False,
        False,
        ["bad"],
    ]


async def test_a_check_that_began_before_a_logout_is_not_cached(harness):
    harness.may_respond.clear()
    early = asyncio.create_task(harness.is_signed_in("good"))
    while not harness.checked:
        await asyncio.sleep(0)
    harness.valid.clear()
    harness.logins.signed_out(cookie_credentials("good"))
    harness.may_respond.set()
    assert await early
    assert not await harness.is_signed_in("good")


async def test_a_shared_check_continues_when_the_request_that_started_it_is_cancelled(harness):
    harness.may_respond.clear()
    first, second = (asyncio.create_task(harness.is_signed_in("good")) for _ in range(2))
    while not harness.checked:
        await asyncio.sleep(0)
    first.cancel()
    harness.may_respond.set()
    assert (await second, harness.checked) == (True, ["good"])


async def test_a_spent_failure_budget_blocks_only_unknown_credentials_from_that_address_for_a_minute(harness):
    assert await harness.is_signed_in("good")
    await harness.spend_budget()
    harness.now += 59
    with pytest.raises(TooManyFailures) as refused:
        await harness.is_signed_in("more")
    assert refused.value.retry_after == 1
    assert await harness.is_signed_in("good")
    assert not await harness.is_signed_in("other", client="198.51.100.8")
    harness.now += 1
    await harness.spend_budget()


async def test_a_revoked_login_is_no_longer_exempt_from_the_failure_budget(harness):
    assert await harness.is_signed_in("good")
    harness.valid.clear()
    await harness.spend_budget()
    harness.now += 6
    assert not await harness.is_signed_in("good")
    harness.now += 6
    with pytest.raises(TooManyFailures):
        await harness.is_signed_in("good")


async def test_a_stale_cookie_beside_a_valid_one_counts_as_one_failure(harness):
    both = [cookie_credentials(f"stale{number}; hwlab_session=good") for number in range(10)]
    for _ in range(9):
        for presented in both:
            assert await harness.logins.identify(presented, "198.51.100.7")
        harness.now += 6
    for number in range(50):
        assert not await harness.is_signed_in(f"junk{number}")
    with pytest.raises(TooManyFailures):
        await harness.is_signed_in("more")


async def test_issuing_a_cookie_clears_its_cached_invalid_result(harness):
    assert not await harness.is_signed_in("new")
    harness.valid.add("new")
    harness.logins.signed_in(cookie_credentials("new").cookies[0])
    assert await harness.is_signed_in("new")


async def test_several_invalid_cookies_do_not_bypass_the_failure_budget(harness):
    await harness.spend_budget()
    harness.now += 6
    for secrets in ("a; hwlab_session=b", "junk-1000.0-0; hwlab_session=junk-1000.0-1"):
        with pytest.raises(TooManyFailures):
            await harness.is_signed_in(secrets)
    assert len(harness.checked) == 60


async def test_each_new_invalid_cookie_beside_a_valid_one_counts_as_a_failure(harness):
    for number in range(70):
        assert await harness.is_signed_in(f"good; hwlab_session=junk{number}")
    assert len(harness.checked) == 61


@pytest.mark.parametrize("secret", ["goodé", "good\x7f"])
async def test_a_secret_that_is_not_printable_ascii_is_refused_without_a_check(harness, secret):
    assert (await harness.is_signed_in(secret), harness.checked) == (False, [])


async def test_each_kind_of_check_result_is_counted(harness):
    await harness.is_signed_in("good")
    with pytest.raises(CheckUnavailable):
        await harness.is_signed_in("unknown")
    await harness.spend_budget()
    with pytest.raises(TooManyFailures):
        await harness.is_signed_in("more")
    assert harness.logins.checks == {"valid": 1, "invalid": 60, "unknown": 1, "throttled": 1}


async def test_closing_cancels_the_checks_in_progress(harness):
    harness.may_respond.clear()
    waiting = asyncio.create_task(harness.is_signed_in("good"))
    while not harness.checked:
        await asyncio.sleep(0)
    await harness.logins.close()
    with pytest.raises(asyncio.CancelledError):
        await waiting


async def test_an_outage_does_not_spend_the_failure_budget(harness):
    for number in range(100):
        with pytest.raises(CheckUnavailable):
            await harness.is_signed_in(f"unknown{number}")
    assert await harness.is_signed_in("good")


async def test_the_cache_is_bounded(monkeypatch):
    monkeypatch.setattr(cache, "MAX_ENTRIES", 2)
    harness = LoginsHarness()
    for secret in "abcca":
        await harness.is_signed_in(secret)
    assert harness.checked == list("abca")
