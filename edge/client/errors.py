"""`ClientError`, the only exception that the client raises."""

from typing import Any

Json = dict[str, Any]


class ClientError(Exception):
    """A failure with a stable `code` for scripts and a `message` for people.

    `response_info` describes how the request ended, in the form that the core reads: `status` (0 if no
    complete response arrived), and `body`, `retryAfterMs` or `error`. It is None for other failures, such as
    a bad setting or an expired total timeout.

    `sent` is False only when it is certain that the request never left this machine.
    """

    def __init__(
        self,
        code: str,
        message: str,
        *,
        details: Json | None = None,
        response_info: Json | None = None,
        sent: bool = True,
    ) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.details = details or {}
        self.response_info = response_info
        self.sent = sent

    @property
    def status(self) -> int | None:
        return (self.response_info or {}).get("status") or None


def no_response_error(code: str, message: str, *, sent: bool = True) -> ClientError:
    """The error for a request that got no complete response: a timeout or a network failure."""
    cause = "timeout" if code == "request_timeout" else "network"
    return ClientError(code, message, response_info={"status": 0, "error": cause}, sent=sent)
