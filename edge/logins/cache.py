"""The cache of login checks: recent results, and the checks that are running."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from hashlib import blake2b

from cachetools import FIFOCache, LRUCache, TTLCache

from edge.logins.caller import CheckResult, Login
from edge.logins.credentials import Credential
from edge.logins.renewal import renewed_cookie

TTL_SECONDS = 5
MAX_ENTRIES = 50_000
MAX_RENEWAL_BYTES = 16 * 2**20
# How long a logout with a cookie's old value also covers the new one, and the reverse.
_LINK_SECONDS = 60


def fingerprint(credential: Credential) -> bytes:
    """The cache key of a credential. It is a hash, so the cache has a bounded size and holds no secret."""
    text = f"{credential.header}\n{credential.name}\n{credential.secret}"
    return blake2b(text.encode("utf-8", "surrogateescape"), digest_size=20).digest()


def _size(result: tuple[float, Login]) -> int:
    return 512 + sum(map(len, result[1].set_cookies))


class LoginCache:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._results = FIFOCache[bytes, tuple[float, CheckResult]](MAX_ENTRIES)
        # Kept separately from the results, so that a flood of invalid credentials cannot evict these.
        self._once_valid = LRUCache[bytes, bool](MAX_ENTRIES)
        # The results that hold a renewed cookie. That is a secret, so they are dropped once they are stale.
        self._renewed = TTLCache[bytes, tuple[float, Login]](MAX_RENEWAL_BYTES, TTL_SECONDS, clock, _size)
        self._links = TTLCache[bytes, set[bytes]](MAX_ENTRIES, _LINK_SECONDS, clock)
        self._checking: dict[bytes, asyncio.Task[CheckResult]] = {}

    def fresh(self, key: bytes) -> CheckResult:
        """The cached result. Raises `KeyError` if there is none, or it has expired."""
        try:
            until, login = self._results[key]
        except KeyError:
            until, login = self._renewed[key]
        if until <= self._clock():
            raise KeyError
        return login

    def holds(self, key: bytes, login: Login) -> bool:
        """Whether this very result is cached and fresh."""
        try:
            return self.fresh(key) is login
        except KeyError:
            return False

    async def check(self, key: bytes, run: Callable[[], Awaitable[CheckResult]]) -> CheckResult:
        """Concurrent requests share one check.

        It keeps running if the request that started it is canceled.
        """
        if (task := self._checking.get(key)) is None:
            task = self._checking[key] = asyncio.create_task(self._run(key, run))
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
        return await asyncio.shield(task)

    async def _run(self, key: bytes, run: Callable[[], Awaitable[CheckResult]]) -> CheckResult:
        # The TTL starts before the check, because the result may describe the login at that time.
        until = self._clock() + TTL_SECONDS
        try:
            login = await run()
        finally:
            forgotten = self._checking.get(key) is not asyncio.current_task()
            if not forgotten:
                del self._checking[key]
        if forgotten:
            # A renewed cookie would sign the browser in again after its logout.
            return login and replace(login, set_cookies=())
        self._renewed.expire()
        self._renewed.pop(key, None)
        if not login:
            self._once_valid.pop(key, None)
        else:
            self._once_valid[key] = True
            if login.expires is not None:
                until = min(until, self._clock() + login.expires - time.time())
        if login and (renewed := renewed_cookie(login.set_cookies)):
            self._keep_renewal(key, fingerprint(renewed), until, login)
        else:
            self._results[key] = until, login
        return login

    def _keep_renewal(self, old: bytes, new: bytes, until: float, login: Login) -> None:
        """Requests that still have the old value get the new one too, because the old may now be invalid."""
        self._results.pop(old, None)
        self._renewed[old] = until, login
        if new == old:
            return
        # Do not check the new value before the old one's result expires. The check could renew it again, and
        # a late request with the old value would then set the browser's cookie back.
        self._results[new] = until, replace(login, set_cookies=())
        self._once_valid[new] = True
        for one, other in ((old, new), (new, old)):
            # Drop the links that have expired, or a client that never takes the new value would add up many.
            self._links[one] = {other, *filter(self._links.__contains__, self._links.get(one, ()))}

    def was_valid(self, key: bytes) -> bool:
        return key in self._once_valid

    def was_invalid(self, key: bytes) -> bool:
        return key in self._results and not self._results[key][1]

    def mark_issued(self, key: bytes) -> None:
        """Note that the backend has just issued this credential.

        It is still checked, but even if the client's address has used up its budget of failures.
        """
        self._once_valid[key] = True
        if self.was_invalid(key):
            del self._results[key]

    def forget(self, key: bytes) -> None:
        """Also keeps a running check from being cached, because its result may be from before the logout."""
        waiting, seen = [key], {key}
        while waiting:
            key = waiting.pop()
            self._results.pop(key, None)
            self._renewed.pop(key, None)
            self._checking.pop(key, None)
            linked = self._links.get(key, set()) - seen
            waiting += linked
            seen |= linked

    async def close(self) -> None:
        tasks = list(self._checking.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
