"""What carries a request: bytes in, bytes out, and no knowledge of the API."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol


class ApiRequest(NamedTuple):
    method: str
    target: str
    headers: Mapping[str, str]
    body: bytes


class ApiResponse(NamedTuple):
    status: int
    headers: tuple[tuple[str, str], ...]
    body: bytes

    def header(self, name: str) -> str:
        return next((value for key, value in self.headers if key.lower() == name), "")


class Transport(Protocol):
    @property
    def base_url(self) -> str: ...

    def send(self, request: ApiRequest, read_timeout: float, total_timeout: float | None) -> ApiResponse:
        """Carry one request once, or raise `ClientError`.

        Gives up after `timeout` seconds of silence, or `limit` seconds in all.
        """
        ...

    def close(self) -> None: ...
