"""`CloudApi`: takes an HTTP request, calls the matching route's handler and returns the response."""

import inspect
import logging
import sqlite3
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from urllib.parse import parse_qsl, unquote

from pydantic import ValidationError

from edge.devapi import accounts
from edge.devapi.agents.runner import TurnRunner
from edge.devapi.database import FILE_NAME, Database
from edge.devapi.dialects import routes_of
from edge.devapi.options import BackendError, Options
from edge.devapi.process_lock import ProcessLock
from edge.devapi.routes.table import ApiRoute, Body, RouteRequest, invalid_request_error, is_form
from edge.devapi.wire import MAX_BODY, Answer, ApiError

log = logging.getLogger(__name__)

DEFAULTS = Options()


class CloudApi:
    """The built-in backend, with its data in `data_dir`. It opens no port.

    Use it from one thread only. Turns run as tasks on that thread's event loop.
    """

    def __init__(self, data_dir: Path, options: Options = DEFAULTS) -> None:
        self._options = options
        self._routes = routes_of(options.dialect)
        try:
            with ExitStack() as opened:
                data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._db = Database(data_dir / FILE_NAME)
                opened.callback(self._db.close)
                with self._db.transaction():
                    accounts.seed(self._db)
                    process_lock = ProcessLock(data_dir / "processes")
                    opened.callback(process_lock.close)
                self._runner = TurnRunner(self._db, process_lock, options)
                self._runner.end_orphaned_turns()
                self.accounts = accounts.seeded_accounts(self._db)
                self._opened = opened.pop_all()
        except FileExistsError as error:
            raise BackendError(f"cannot keep data in {error.filename}: it is not a folder") from error
        except OSError as error:
            raise BackendError(f"cannot keep data in {data_dir}: {error.strerror}") from error
        except sqlite3.Error as error:
            raise BackendError(f"cannot open {data_dir / FILE_NAME}: {error}") from error

    async def handle(self, method: str, target: str, headers: Mapping[str, str], body: bytes = b"") -> Answer:
        """Handle one request. `target` is the path and the query, as in a request line."""
        path, _, query = target.encode(errors="replace").decode().partition("?")
        segments = [unquote(segment) for segment in path.removesuffix("/").split("/")]
        matches = {
            route.method: (route, values)
            for route in self._routes
            if (values := route.match(segments)) is not None
        }
        operation = f"{method} {path}"
        match = matches.get("GET" if method == "HEAD" else method)
        # In a dialect, a wrong method is also a 404: no recording of the real cloud-api shows a 405.
        if not matches or (match is None and self._options.dialect):
            return ApiError(404, "not_found", "cloud-api has no such route.").response(operation)
        if match is None:
            allowed = ", ".join(matches)
            response = ApiError(405, "method_not_allowed", f"This route takes {allowed}.").response(operation)
            return replace(response, headers=[*response.headers, ("Allow", allowed)])
        lowered = {name.lower(): value for name, value in headers.items()}
        parameters = dict(parse_qsl(query))
        request = RouteRequest(
            self._db, self._options, self._runner, self._routes, lowered, match[1], parameters
        )
        try:
            return await self._dispatch(match[0], request, body)
        except ApiError as api_error:
            return api_error.response(operation)
        except sqlite3.DatabaseError as error:
            log.error("the database failed: %s", error)
            return ApiError(503, "storage_unavailable", f"The database failed: {error}.").response(operation)

    async def _dispatch(self, route: ApiRoute, request: RouteRequest, body: bytes) -> Answer:
        if not route.public:
            _ = request.user  # raises a 401 for an anonymous request, before the body is checked
            self._runner.end_orphaned_turns()
        if len(body) > MAX_BODY:
            raise ApiError(413, "body_too_large", f"A request's body may have {MAX_BODY >> 20} MiB.")
        form = route.form and is_form(request.headers)
        arguments = [_parse(route.body, body, form=form)] if route.body else []
        with self._db.transaction(writes=route.method != "GET"):
            response = route.handler(request, *arguments)
        return await response if inspect.isawaitable(response) else response

    async def close(self) -> None:
        """Mark this process's running turns as interrupted, and close the database. Safe to call twice."""
        if not self._runner.closed:
            with self._opened:
                await self._runner.close()


def _parse(model: type[Body], body: bytes, *, form: bool) -> Body:
    try:
        if form:
            return model.model_validate(dict(parse_qsl(body.decode(errors="replace"))))
        return model.model_validate_json(body or b"{}")
    except ValidationError as error:
        raise invalid_request_error(error) from None
