"""Choosing a request's one caller from the credentials that it presents."""

import logging
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Protocol, final

from edge.log_throttle import LogThrottle
from edge.logins.cache import LoginCache, fingerprint
from edge.logins.caller import Caller, CheckResult, CheckUnavailable, Invalid, LoginCheck, TooManyFailures
from edge.logins.credentials import Credential, PresentedCredentials
from edge.logins.failures import FailureBudget
from edge.logins.reasons import Reason
from edge.logins.renewal import renewed_cookie
from edge.logins.tokens import ByShape, TokenCheck
from edge.timeouts import peer_timeout
from edge.timings import Timings

log = logging.getLogger(__name__)

CHECK_SECONDS = 3.0


@final
class Identified(NamedTuple):
    caller: Caller
    credential: Credential | None
    # The `Set-Cookie` lines with which the login check renewed `credential`. They go to this client alone.
    set_cookies: tuple[str, ...] = ()
    # Tells whether the same credentials are sure to give this result again, with no new check.
    is_cached: Callable[[], bool] = lambda: False

    @property
    def renewed(self) -> Credential | None:
        """The cookie to forward in place of `credential`."""
        return renewed_cookie(self.set_cookies)

    def __repr__(self) -> str:
        return f"<identified {self.caller}>"


class Identity(Protocol):
    """What the gate needs from this package. `Logins` implements it."""

    async def identify(self, presented: PresentedCredentials, client: str) -> Identified | Invalid:
        """Raises `CheckUnavailable` or `TooManyFailures`."""

    def signed_in(self, cookie: Credential) -> None: ...

    def signed_out(self, presented: PresentedCredentials) -> None: ...


class Logins:
    def __init__(
        self, check_cookie: LoginCheck, check_key: LoginCheck, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._check_cookie = check_cookie
        self._check_key = check_key
        self._clock = clock
        self._cache = LoginCache(clock)
        self._budget = FailureBudget(clock)
        self._log_throttle = LogThrottle(clock)
        self.checks = Counter[str](valid=0, invalid=0, unknown=0, throttled=0)
        # Cache hits and throttled checks are left out: they would hide a slow login service.
        self.timings = Timings()

    async def identify(self, presented: PresentedCredentials, client: str) -> Identified | Invalid:
        candidates = presented.keys[:1] or presented.cookies
        if not candidates:
            return Invalid(Reason.UNKNOWN_SCHEME if presented.other_schemes else Reason.NO_CREDENTIAL)
        if len(candidates) > 1:
            return await self._identify_among(candidates, client)
        key = fingerprint(credential := candidates[0])
        if not (login := await self._login(credential, key, client)):
            return login
        return Identified(login.caller, credential, login.set_cookies, partial(self._cache.holds, key, login))

    async def _identify_among(self, cookies: list[Credential], client: str) -> Identified | Invalid:
        """Check several login cookies. They give a caller only if the valid ones all name the same user.

        Browsers share cookies between ports, so another deployment on this host may have set one of the same
        name.
        """
        valid: list[Identified] = []
        invalid: list[Invalid] = []
        throttled = None
        stale = {cookie: self._cache.was_invalid(fingerprint(cookie)) for cookie in cookies}
        for cookie in sorted(cookies, key=stale.__getitem__):
            # Do not charge a known-invalid cookie that comes with a valid one. A browser keeps sending it for
            # hours, and five such browsers would use up their address's budget.
            charged_client = None if valid and stale[cookie] else client
            try:
                if login := await self._login(cookie, fingerprint(cookie), charged_client):
                    valid.append(Identified(login.caller, cookie, login.set_cookies))
                else:
                    invalid.append(login)
            except TooManyFailures as error:
                throttled = error
        if valid:
            return valid[0] if len({each.caller.id for each in valid}) == 1 else Invalid(Reason.TWO_USERS)
        if throttled:
            raise throttled
        return invalid[0]

    async def _login(self, credential: Credential, key: bytes, charged_client: str | None) -> CheckResult:
        """Check one credential, through the cache. A failure counts against `charged_client`, if given."""
        try:
            return self._cache.fresh(key)
        except KeyError:
            pass
        return await self._cache.check(key, partial(self._check, credential, key, charged_client))

    def check_for(self, credential: Credential) -> LoginCheck:
        """The check that decides on this credential, without the cache and the failure budget."""
        check = self._check_cookie if credential.header == "Cookie" else self._check_key
        return check.choose(credential) if isinstance(check, ByShape) else check

    async def _check(self, credential: Credential, key: bytes, charged_client: str | None) -> CheckResult:
        # Other characters might be encoded differently in the check and in the forwarded request.
        if not (credential.secret.isascii() and credential.secret.isprintable()):
            return Invalid(Reason.MALFORMED)
        check = self.check_for(credential)
        if isinstance(check, TokenCheck) or self._cache.was_valid(key):
            charged_client = None
        began = self._clock()
        try:
            # The fetch has its own, shorter timeout. This one also covers the wait for the failure budget.
            async with peer_timeout(2 * CHECK_SECONDS):
                run = partial(check, credential)
                login = await (run() if charged_client is None else self._budget.spend(charged_client, run))
        except TooManyFailures:
            self.checks["throttled"] += 1
            raise
        except (CheckUnavailable, TimeoutError) as error:
            self.checks["unknown"] += 1
            self.timings.add(self._clock() - began)
            message = str(error) or "too many login checks are waiting"
            if self._log_throttle.allow(message):
                log.warning("responding with 503: %s", message)
            reason = error.reason if isinstance(error, CheckUnavailable) else Reason.CHECK_TIMEOUT
            raise CheckUnavailable(message, reason) from None
        self.timings.add(self._clock() - began)
        self.checks["valid" if login else "invalid"] += 1
        return login

    def signed_in(self, cookie: Credential) -> None:
        self._cache.mark_issued(fingerprint(cookie))

    def signed_out(self, presented: PresentedCredentials) -> None:
        for credential in presented.cookies + presented.keys:
            self._cache.forget(fingerprint(credential))

    async def close(self) -> None:
        await self._cache.close()
