"""One outgoing request through aiohttp's client, with a limit on the size of the response."""

import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from aiohttp import ClientResponse
    from yarl import URL


class Fetched(NamedTuple):
    # Already closed. It gives the status and the headers.
    response: "ClientResponse"
    body: bytes
    # The body was larger than the limit, and only its start was read.
    truncated: bool
    # When the response's head arrived, in seconds since the epoch.
    head_time: float


async def fetch_capped(
    send: Callable[..., AbstractAsyncContextManager["ClientResponse"]],
    method: str,
    url: "str | URL",
    max_bytes: int,
    **options: Any,
) -> Fetched:
    """`send` is `aiohttp.request` or a session's `request`. Its errors are raised unchanged.

    Redirects are not followed: they would take the request's credentials to a URL that nobody configured.
    """
    async with send(method, url, allow_redirects=False, **options) as response:
        head_time, body = time.time(), bytearray()
        async for piece in response.content.iter_any():
            body += piece
            if len(body) > max_bytes:
                break
        return Fetched(response, bytes(body[:max_bytes]), len(body) > max_bytes, head_time)
