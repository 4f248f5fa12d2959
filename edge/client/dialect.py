"""Falls back to another route when this version of cloud-api lacks the usual one.

A *dialect* is the set of routes that one version has. The core chooses the route. `Dialect` remembers, for
one `JsonClient`, which routes were missing.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from edge.client import core
from edge.client.errors import ClientError, Json


def is_missing_route(error: ClientError) -> bool:
    return error.status in (404, 405) and bool(core.call("isMissingRoute", error.response_info))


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

    def send_with_fallback(self, method: str, path: str, send: Callable[[str], Json]) -> Json:
        """Call `send` with `path`, or with the equivalent route that this cloud-api has instead."""
        missing_paths: list[str] = []
        last_error = ClientError(
            "not_found", "", response_info={"status": 404, "body": {"error": {"code": "not_found"}}}
        )
        while target := (choice := self._choose(method, path, missing_paths))["path"]:
            try:
                return send(target)
            except ClientError as error:
                if not is_missing_route(error):
                    raise
                missing_paths.append(target)
                last_error = error
        tried = f"{method} {' or '.join(each.partition('?')[0] for each in missing_paths or [path])}"
        if choice.get("unknownId"):
            message = f"cloud-api does not know this id: it has no {tried}."
        else:
            message = f"This cloud-api does not offer that: it has no {tried}."
        raise ClientError(
            last_error.code, message, details=last_error.details, response_info=last_error.response_info
        )

    def _choose(self, method: str, path: str, missing_paths: list[str]) -> Json:
        if not (self._missing or missing_paths):
            return {"path": path}  # No route is known to be missing, so QuickJS need not start.
        choice: Json = core.call("chooseRoute", self._missing, method, path, missing_paths)
        self._missing = choice["missing"]
        return choice


def rest_of_result_path(path: str, body: Json) -> str | None:
    """If `body` is a turn's result that lacks fields such as the reply, the path that returns them."""
    outline = dict.fromkeys(body) | {"status": body.get("status")}
    extra_path: str | None = core.call("restOfResult", path, outline) if "/result/" in path else None
    return extra_path
