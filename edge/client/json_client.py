"""One caller's requests: JSON in, and JSON or a `ClientError` out, whatever the transport."""

import json
import math
import time
from dataclasses import dataclass
from typing import Any, Protocol

from edge import __version__
from edge.client.dialect import Dialect, rest_of_result
from edge.client.errors import ClientError, Json, no_answer
from edge.client.transport import Request, Response, Transport

SILENCE_SECONDS = 30.0


class Clock(Protocol):
    def monotonic(self) -> float: ...
    def sleep(self, seconds: float, /) -> None: ...


@dataclass(slots=True)
class Exchange:
    """What is known of one request, for the envelope."""

    method: str
    path: str
    timeout_ms: int
    elapsed_ms: int = 0
    response: Response | None = None


class Connection:
    def __init__(
        self, transport: Transport, api_key: str | None, *, timeout_ms: int | None = None, clock: Clock = time
    ) -> None:
        """`timeout_ms` bounds everything that is done on this connection; without it, nothing does."""
        if api_key is not None and not (api_key.isascii() and api_key.isprintable() and " " not in api_key):
            message = "The API key holds a space or a character that no key has. Copy it again, whole."
            raise ClientError("invalid_api_key", message)
        self.transport = transport
        self.clock = clock
        self.last: Exchange | None = None
        self._credential = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        self._dialect = Dialect()
        self._timeout_ms = timeout_ms
        self._deadline = None if timeout_ms is None else clock.monotonic() + timeout_ms / 1000

    def request(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        *,
        silence: float | None = None,
        cookie: str | None = None,
    ) -> Json:
        """Make one request, once. `silence` is how long the peer may say nothing."""
        answer = self._dialect.ask(
            method, path, lambda target: self._send(method, target, body, silence, cookie)
        )
        if elsewhere := rest_of_result(path, answer):
            main = self.last
            try:
                answer |= self._send(method, elsewhere, None, silence, cookie)
            except ClientError as error:
                # The result stands without the rest, unless only the link failed.
                if error.status is None:
                    raise
            self.last = main
        return answer

    def _send(
        self, method: str, path: str, body: Json | None, silence: float | None, cookie: str | None
    ) -> Json:
        limit = self._time_left()
        timeout = silence or (self._timeout_ms / 1000 if self._timeout_ms else SILENCE_SECONDS)
        headers = {"Accept": "application/json", "User-Agent": f"hwlab-cli/{__version__}"}
        headers |= {"Cookie": cookie} if cookie else self._credential
        data = b""
        if body is not None:
            headers["Content-Type"] = "application/json"
            data = json.dumps(body, ensure_ascii=False).encode("utf-8", "backslashreplace")
        exchange = self.last = Exchange(method, path, round(timeout * 1000))
        started = self.clock.monotonic()
        try:
            exchange.response = self.transport.send(Request(method, path, headers, data), timeout, limit)
        finally:
            exchange.elapsed_ms = round((self.clock.monotonic() - started) * 1000)
        return read_answer(exchange.response)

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


def read_answer(response: Response) -> Json:
    status = response.status
    if status == 204:
        return {}
    if 300 <= status < 400:
        place = response.header("location").partition("?")[0][:200] or "another address"
        message = f"The server redirects to {place}. Keys follow no redirect: give the final address."
        raise ClientError("unexpected_redirect", message, answer={"status": status})
    body = _parse(response.body)
    if body is not None and 200 <= status < 300:
        return body
    wait = response.header("retry-after")
    retry_ms = int(wait) * 1000 if wait.isdecimal() and len(wait) < 7 else None
    answer = {"status": status, "body": body, "retryAfterMs": retry_ms}
    raise _not_json(response, answer) if body is None else _refusal(body, answer)


def _parse(data: bytes) -> Json | None:
    try:
        body = json.loads(data, parse_constant=_finite, parse_float=_finite)
    except (ValueError, RecursionError):
        return None
    return body if isinstance(body, dict) else None


def _finite(number: str) -> float | None:
    """Python reads NaN and 1e999, and would write them as what neither the core nor a script can read."""
    return value if math.isfinite(value := float(number)) else None


def _not_json(response: Response, answer: Json) -> ClientError:
    status, start = response.status, response.body.lstrip()[:1]
    # A cut can fall anywhere, also just after an inner object's brace.
    if start == b"{":
        return no_answer("truncated_response", f"The answer (HTTP {status}) was cut off, or is damaged.")
    if start == b"<" or "html" in response.header("content-type").lower():
        message = f"Got an HTML page (HTTP {status}) in place of JSON."
        return ClientError("html_response", message, answer=answer)
    if status >= 400:
        return ClientError("http_error", f"The server answered HTTP {status}, with no reason.", answer=answer)
    return ClientError("invalid_response", f"The answer (HTTP {status}) is not a JSON object.", answer=answer)


def _refusal(body: Json, answer: Json) -> ClientError:
    """The edge's or cloud-api's own error, in its own words."""
    given = body.get("error")
    error: Json = given if isinstance(given, dict) else {"message": given}
    audit = part(error, "audit")
    origin = {
        "serviceId": body.get("serviceId") or part(audit, "source").get("serviceId"),
        "requestId": body.get("requestId") or audit.get("requestId"),
    }
    return ClientError(
        str(error.get("code") or "http_error"),
        str(error.get("message") or f"The server answered HTTP {answer['status']}."),
        details=part(error, "details") | {key: value for key, value in origin.items() if value},
        answer=answer,
    )


def part(value: Any, *keys: str) -> Json:
    """The object under these keys, or an empty one: answers are read leniently."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def parts(value: Json, key: str) -> list[Json]:
    """The objects in the list under this key."""
    listed = value.get(key)
    return [item for item in listed if isinstance(item, dict)] if isinstance(listed, list) else []
