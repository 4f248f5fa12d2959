"""The one error that the client raises."""

from typing import Any

Json = dict[str, Any]


class ClientError(Exception):
    """A failure with a stable `code` for scripts and a `message` for people.

    `answer` is what the exchange gave, in the form that the core reads; None if the failure is
    not an exchange's. `sent` is False only when the request provably never left this machine.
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
    cause = "timeout" if code == "request_timeout" else "network"
    return ClientError(code, message, response_info={"status": 0, "error": cause}, sent=sent)
