"""The possible results of a login check."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from edge.logins.credentials import Credential


@dataclass(frozen=True, slots=True)
class Caller:
    id: str
    # Empty if the login names no role. The caller is then signed in, but matches no route's `roles`.
    roles: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Login:
    caller: Caller
    # Seconds since the epoch.
    expires: float | None = None
    # The `Set-Cookie` lines with which the login check renewed the cookie.
    set_cookies: tuple[str, ...] = field(default=(), repr=False)


class CheckUnavailable(Exception):
    """The check could not be made, so the credential may be valid. The message quotes no credential."""


class UnreadableCredential(CheckUnavailable):
    """The backend refused the check as malformed (400 or 431). This counts as the client's failure."""


class TooManyFailures(Exception):
    """This client address has presented too many invalid credentials to have another one checked."""

    def __init__(self, retry_after: float) -> None:
        super().__init__()
        self.retry_after = retry_after


# None means invalid.
LoginCheck = Callable[[Credential], Awaitable[Login | None]]
