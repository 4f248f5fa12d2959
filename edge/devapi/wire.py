"""cloud-api's wire format: HTTP responses, error bodies, ids and timestamps."""

import secrets
from collections.abc import AsyncGenerator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import orjson

SERVICE_ID = "hwlab-cloud-api"
MAX_BODY = 1024 * 1024

Json = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Answer:
    """An HTTP response."""

    status: int
    headers: list[tuple[str, str]] = field(default_factory=list)
    body: bytes = b""
    stream: AsyncGenerator[bytes, None] | None = None  # server-sent events, in place of a body


class ApiError(Exception):
    """Raised to send an error response. Raising it rolls back the request's transaction."""

    def __init__(self, status: int, code: str, message: str, **details: object) -> None:
        super().__init__(message)
        self.status, self.code, self.message, self.details = status, code, message, details

    def response(self, operation: str) -> Answer:
        error: Json = {"code": self.code, "message": self.message}
        if self.details:
            error["details"] = self.details
        error["audit"] = {
            "requestId": new_id("req"),
            "source": {"serviceId": SERVICE_ID},
            "operation": operation,
            "result": "failed",
            "timestamp": now(),
        }
        return json_response({"error": error}, self.status)


def id_conflict(name: str) -> ApiError:
    return ApiError(409, "id_conflict", f"This {name} was already used for a different request.")


def json_response(value: object, status: int = 200, *headers: tuple[str, str]) -> Answer:
    standard = [("Content-Type", "application/json; charset=utf-8"), ("Cache-Control", "no-store")]
    return Answer(status, [*standard, *headers], orjson.dumps(value))


def redirect(location: str, status: int = 303, *headers: tuple[str, str]) -> Answer:
    return Answer(status, [("Location", location), ("Cache-Control", "no-store"), *headers])


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(12)}"


def format_time(seconds: float) -> str:
    """Format a Unix time as ISO 8601 in UTC. The text sorts in time order, so SQL can compare it."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def parse_time(time: str) -> float:
    return datetime.fromisoformat(time).timestamp()


def now(plus: float = 0) -> str:
    return format_time(datetime.now(UTC).timestamp() + plus)
