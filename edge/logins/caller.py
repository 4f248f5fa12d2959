"""The possible results of a login check."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Literal, final

from edge.logins.credentials import Credential
from edge.logins.reasons import Reason


@dataclass(frozen=True, slots=True)
class Caller:
    id: str
    # Empty if the login names no role. The caller is then signed in, but matches no route's `roles`.
    roles: tuple[str, ...] = ()


@final
@dataclass(frozen=True, slots=True)
class Login:
    caller: Caller
    # Seconds since the epoch.
    expires: float | None = None
    # The `Set-Cookie` lines with which the login check renewed the cookie.
    set_cookies: tuple[str, ...] = field(default=(), repr=False)


@dataclass(frozen=True, slots=True)
class Invalid:
    """There is no login. It is false in a condition, so that it cannot be taken for one."""

    reason: Reason

    def __bool__(self) -> Literal[False]:
        return False


class CheckUnavailable(Exception):
    """The check could not be made, so the credential may be valid. The message quotes no credential."""

    def __init__(self, message: str, reason: Reason = Reason.CHECK_BAD_RESPONSE) -> None:
        super().__init__(message)
        self.reason = reason


class UnreadableCredential(CheckUnavailable):
    """The backend refused the check as malformed (400 or 431). This counts as the client's failure."""


class TooManyFailures(Exception):
    """This client address has presented too many invalid credentials to have another one checked."""

    def __init__(self, retry_after: float) -> None:
        super().__init__()
        self.retry_after = retry_after


CheckResult = Login | Invalid
LoginCheck = Callable[[Credential], Awaitable[CheckResult]]
