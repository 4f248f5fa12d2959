"""The in-process transport: passes a handler the same bytes as HTTP would, without a socket."""

import asyncio
from collections.abc import Coroutine, Mapping, Sequence
from threading import Thread
from typing import Any, Protocol, TypeVar

from edge.client.errors import no_response_error
from edge.client.transport import ApiRequest, ApiResponse

T = TypeVar("T")


class HandlerResponse(Protocol):
    @property
    def status(self) -> int: ...
    @property
    def headers(self) -> Sequence[tuple[str, str]]: ...
    @property
    def body(self) -> bytes: ...


class InProcessHandler(Protocol):
    async def handle(
        self, method: str, target: str, headers: Mapping[str, str], body: bytes
    ) -> HandlerResponse: ...

    async def close(self) -> None: ...


class HandlerThread:
    """An event loop on its own thread, so that a turn keeps running while the client sleeps."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = Thread(target=self._loop.run_forever, name="in-process-handler", daemon=True)
        self._thread.start()

    def run(self, coroutine: Coroutine[Any, Any, T], timeout: float | None = None) -> T:
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(timeout)

    def stop(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


class InProcessTransport:
    """Runs `handler` on `thread`, where the handler must have been created. `close` closes both."""

    base_url = "in-process:"

    def __init__(self, handler: InProcessHandler, thread: HandlerThread) -> None:
        self._handler = handler
        self._thread = thread

    def send(self, request: ApiRequest, read_timeout: float, total_timeout: float | None) -> ApiResponse:
        try:
            response = self._thread.run(
                self._handler.handle(*request), min(read_timeout, total_timeout or read_timeout)
            )
        except TimeoutError as error:
            raise no_response_error(
                "request_timeout", "The built-in backend did not respond in time."
            ) from error
        return ApiResponse(response.status, tuple(response.headers), response.body)

    def close(self) -> None:
        try:
            self._thread.run(self._handler.close())
        finally:
            self._thread.stop()
