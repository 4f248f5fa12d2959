"""What a check can say about a credential."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from edge.logins.credentials import Credential


@dataclass(frozen=True, slots=True)
class Caller:
    id: str
    # Empty when the login names no role: signed in, but in no route's `roles`.
    role: str


@dataclass(frozen=True, slots=True)
class Login:
    caller: Caller
    # Seconds since the epoch.
    expires: float | None = None


class CheckUnavailable(Exception):
    """The check could not be made, so the credential may well be valid. The message quotes no credential."""


class UnreadableCredential(CheckUnavailable):
    """The backend would not even read the credential. Unlike an outage, that is the sender's doing."""


class TooManyFailures(Exception):
    """This client address has presented too many invalid credentials to have another one checked."""

    def __init__(self, retry_after: float) -> None:
        super().__init__()
        self.retry_after = retry_after


# None means invalid.
LoginCheck = Callable[[Credential], Awaitable[Login | None]]
