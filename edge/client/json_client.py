"""Sends JSON requests with one API key over any transport, and returns JSON or raises `ClientError`."""

import json
import math
import time
from dataclasses import dataclass
from typing import Any, Protocol

from edge import __version__
from edge.client.dialect import Dialect, rest_of_result_path
from edge.client.errors import ClientError, Json, no_response_error
from edge.client.transport import ApiRequest, ApiResponse, Transport

READ_TIMEOUT_SECONDS = 30.0


class Clock(Protocol):
    def monotonic(self) -> float: ...
    def sleep(self, seconds: float, /) -> None: ...


@dataclass(slots=True)
class RequestRecord:
    """One request and its response, as `hwlab-cli` reports them in its JSON output."""

    method: str
    path: str
    timeout_ms: int
    elapsed_ms: int = 0
    response: ApiResponse | None = None


class JsonClient:
    def __init__(
        self, transport: Transport, api_key: str | None, *, timeout_ms: int | None = None, clock: Clock = time
    ) -> None:
        """`timeout_ms` limits the total time of all this client's requests and sleeps. None is no limit."""
        if api_key is not None and not (api_key.isascii() and api_key.isprintable() and " " not in api_key):
            message = "The API key contains a space or an invalid character. Copy the whole key again."
            raise ClientError("invalid_api_key", message)
        self.transport = transport
        self.clock = clock
        self.last: RequestRecord | None = None
        self._auth_header = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        self._dialect = Dialect()
        self._timeout_ms = timeout_ms
        self._deadline = None if timeout_ms is None else clock.monotonic() + timeout_ms / 1000

    def request(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        *,
        read_timeout: float | None = None,
        cookie: str | None = None,
    ) -> Json:
        """Send a request, with no retry. `read_timeout` is how many seconds the server may send nothing."""
        result = self._dialect.send_with_fallback(
            method, path, lambda target: self._send(method, target, body, read_timeout, cookie)
        )
        if extra_path := rest_of_result_path(path, result):
            main_record = self.last
            try:
                result |= self._send(method, extra_path, None, read_timeout, cookie)
            except ClientError as error:
                # The result is usable without the extra fields, so ignore an HTTP error. A failure with no
                # HTTP status, such as a lost connection, is raised so that the caller can retry.
                if error.status is None:
                    raise
            self.last = main_record
        return result

    def _send(
        self, method: str, path: str, body: Json | None, read_timeout: float | None, cookie: str | None
    ) -> Json:
        total_timeout = self._time_left()
        timeout = read_timeout or (self._timeout_ms / 1000 if self._timeout_ms else READ_TIMEOUT_SECONDS)
        headers = {"Accept": "application/json", "User-Agent": f"hwlab-cli/{__version__}"}
        headers |= {"Cookie": cookie} if cookie else self._auth_header
        data = b""
        if body is not None:
            headers["Content-Type"] = "application/json"
            data = json.dumps(body, ensure_ascii=False).encode("utf-8", "backslashreplace")
        record = self.last = RequestRecord(method, path, round(timeout * 1000))
        started = self.clock.monotonic()
        try:
            record.response = self.transport.send(
                ApiRequest(method, path, headers, data), timeout, total_timeout
            )
        finally:
            record.elapsed_ms = round((self.clock.monotonic() - started) * 1000)
        return parse_response(record.response)

    @property
    def last_status(self) -> int | None:
        return self.last.response.status if self.last and self.last.response else None

    def sleep(self, seconds: float) -> None:
        self.clock.sleep(min(seconds, self._time_left() or seconds))

    def _time_left(self) -> float | None:
        if self._deadline is None:
            return None
        left = self._deadline - self.clock.monotonic()
        if left <= 0:
            raise ClientError("wait_timeout", f"Stopped waiting after {self._timeout_ms} ms.", sent=False)
        return left


def parse_response(response: ApiResponse) -> Json:
    status = response.status
    if status == 204:
        return {}
    if 300 <= status < 400:
        location = response.header("location").partition("?")[0][:200] or "another URL"
        message = f"The server redirects to {location}. Redirects are not followed: give the final URL."
        raise ClientError("unexpected_redirect", message, response_info={"status": status})
    body = _parse(response.body)
    if body is not None and 200 <= status < 300:
        return body
    retry_after = response.header("retry-after")
    retry_ms = int(retry_after) * 1000 if retry_after.isdecimal() and len(retry_after) < 7 else None
    response_info = {"status": status, "body": body, "retryAfterMs": retry_ms}
    raise _not_json_error(response, response_info) if body is None else _server_error(body, response_info)


def _parse(data: bytes) -> Json | None:
    try:
        body = json.loads(data, parse_constant=_finite_or_none, parse_float=_finite_or_none)
    except (ValueError, RecursionError):
        return None
    return body if isinstance(body, dict) else None


def _finite_or_none(number: str) -> float | None:
    """Python parses NaN and 1e999, but writes them as invalid JSON, which breaks the core and scripts."""
    return value if math.isfinite(value := float(number)) else None


def _not_json_error(response: ApiResponse, response_info: Json) -> ClientError:
    status, start = response.status, response.body.lstrip()[:1]
    # A truncated body can end with an inner object's `}`, so only the first byte is checked.
    if start == b"{":
        return no_response_error(
            "truncated_response", f"The response (HTTP {status}) is truncated or damaged."
        )
    if start == b"<" or "html" in response.header("content-type").lower():
        message = f"Got an HTML page (HTTP {status}) instead of JSON."
        return ClientError("html_response", message, response_info=response_info)
    if status >= 400:
        return ClientError(
            "http_error", f"The server returned HTTP {status}, with no reason.", response_info=response_info
        )
    return ClientError(
        "invalid_response", f"The response (HTTP {status}) is not a JSON object.", response_info=response_info
    )


def _server_error(body: Json, response_info: Json) -> ClientError:
    """Convert a JSON error response of the edge or cloud-api, keeping its code and message."""
    given = body.get("error")
    error: Json = given if isinstance(given, dict) else {"message": given}
    audit = object_at(error, "audit")
    origin = {
        "serviceId": body.get("serviceId") or object_at(audit, "source").get("serviceId"),
        "requestId": body.get("requestId") or audit.get("requestId"),
    }
    return ClientError(
        str(error.get("code") or "http_error"),
        str(error.get("message") or f"The server returned HTTP {response_info['status']}."),
        details=object_at(error, "details") | {key: value for key, value in origin.items() if value},
        response_info=response_info,
    )


def object_at(value: Any, *keys: str) -> Json:
    """The nested object under `keys`, or `{}` if there is none, so that an unexpected body cannot raise."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def objects_at(value: Json, key: str) -> list[Json]:
    """The objects in the list under `key`. Items of other types are skipped."""
    listed = value.get(key)
    return [item for item in listed if isinstance(item, dict)] if isinstance(listed, list) else []
