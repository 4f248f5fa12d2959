"""The interface of a transport, which sends a request's bytes and knows nothing about the API."""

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
        """Send the request once and return its response, or raise `ClientError`.

        Fail after `read_timeout` seconds in which no data arrives, or after `total_timeout` seconds in all.
        """
        ...

    def close(self) -> None: ...
