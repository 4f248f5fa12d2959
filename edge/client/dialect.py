"""Which routes this cloud-api has. The core decides; this keeps what it has learnt for one connection."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from edge.client import core
from edge.client.errors import ClientError

T = TypeVar("T")


def is_missing_route(error: ClientError) -> bool:
    return error.status in (404, 405) and bool(core.call("isMissingRoute", error.answer))


@contextmanager
def suppress_missing_route() -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        if not is_missing_route(error):
            raise


class Dialect:
    def __init__(self) -> None:
        self._missing: list[str] = []

    def ask(self, method: str, path: str, send: Callable[[str], T]) -> T:
        """Send to `path`, or to the route that this cloud-api has in its place."""
        refused: list[str] = []
        refusal = ClientError(
            "not_found", "", answer={"status": 404, "body": {"error": {"code": "not_found"}}}
        )
        while target := self._choose(method, path, refused):
            try:
                return send(target)
            except ClientError as error:
                if not is_missing_route(error):
                    raise
                refused.append(target)
                refusal = error
        tried = " or ".join(each.partition("?")[0] for each in refused or [path])
        message = f"This cloud-api does not offer that: it has no {method} {tried}."
        raise ClientError(refusal.code, message, details=refusal.details, answer=refusal.answer)

    def _choose(self, method: str, path: str, refused: list[str]) -> str | None:
        if not (self._missing or refused):
            return path  # without starting the engine
        choice = core.call("chooseRoute", self._missing, method, path, refused)
        self._missing = choice["missing"]
        target: str | None = choice["path"]
        return target
