"""Serves `CloudApi` over HTTP on a loopback port. aiohttp is imported only when a server starts."""

from __future__ import annotations

import os
from contextlib import aclosing, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from edge.devapi.api import DEFAULTS, CloudApi
from edge.devapi.options import BackendError, Options
from edge.devapi.wire import MAX_BODY, ApiError

if TYPE_CHECKING:
    from aiohttp import web

HOST = "127.0.0.1"
MAX_HEADER = 64 * 1024  # above the edge's own limit, so that any header that the edge forwards is accepted


class Backend:
    """A running built-in backend."""

    def __init__(self, api: CloudApi, runner: web.ServerRunner) -> None:
        self._api, self._runner, self._closed = api, runner, False
        self.accounts = api.accounts
        self.port: int = runner.addresses[0][1]
        self.url = f"http://{HOST}:{self.port}"

    async def close(self) -> None:
        """Stop listening, end open streams, then close the database. Safe to call twice."""
        if not self._closed:
            self._closed = True
            await self._runner.cleanup()
            await self._api.close()


async def start_backend(data_dir: Path, *, port: int = 0, options: Options = DEFAULTS) -> Backend:
    from aiohttp import web

    api = CloudApi(data_dir, options)
    server = web.Server(
        partial(_handle, api),
        handler_cancellation=True,
        access_log=None,
        auto_decompress=False,
        max_line_size=MAX_HEADER,
        max_field_size=MAX_HEADER,
    )
    runner = web.ServerRunner(server, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, HOST, port).start()
    except OSError as error:
        await runner.cleanup()
        await api.close()
        reason = os.strerror(error.errno or 0)
        raise BackendError(f"the backend cannot listen on {HOST}:{port}: {reason}") from error
    return Backend(api, runner)


async def _handle(api: CloudApi, request: web.BaseRequest) -> web.StreamResponse:
    from aiohttp import web

    headers = {**request.headers, "Cookie": "; ".join(request.headers.getall("Cookie", ()))}
    try:
        api_response = await api.handle(request.method, request.raw_path, headers, await _read_body(request))
    except (web.RequestPayloadError, ConnectionError):
        api_response = ApiError(400, "invalid_request", "The request body is incomplete.").response(
            request.method
        )
    if api_response.stream is None:
        response: web.StreamResponse = web.Response(
            status=api_response.status, headers=api_response.headers, body=api_response.body
        )
    else:
        response = web.StreamResponse(status=api_response.status, headers=api_response.headers)
    # Close the connection after a chunked request. Otherwise aiohttp's parser would add the request's last
    # trailer to the headers of the next request on this connection.
    if "Transfer-Encoding" in request.headers:
        response.force_close()
    if api_response.stream is None:
        return response
    async with aclosing(api_response.stream) as chunks:
        with suppress(ConnectionError):
            await response.prepare(request)
            if request.method != "HEAD":
                async for chunk in chunks:
                    await response.write(chunk)
    return response


async def _read_body(request: web.BaseRequest) -> bytes:
    """Read the body. Stop once it exceeds `MAX_BODY`, which is enough for `CloudApi` to return a 413."""
    if request.headers.get("Expect", "").lower() == "100-continue":
        await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        request.writer.output_size = 0  # otherwise aiohttp assumes that the response has already started
    body = bytearray()
    while len(body) <= MAX_BODY and (chunk := await request.content.readany()):
        body += chunk
    return bytes(body)
