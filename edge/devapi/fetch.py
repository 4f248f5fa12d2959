"""Sends the backend's outgoing HTTP requests, which go to a model service or an OpenID provider."""

from typing import Any

from edge.fetch import fetch_capped

MAX_RESPONSE_BYTES = 4 * 1024 * 1024
CONNECT_TIMEOUT_SECONDS = 10


class FetchError(Exception):
    """No complete response arrived, or it was too large. The message quotes no header or body."""


async def fetch(method: str, url: str, read_timeout: float, **request: Any) -> tuple[int, bytes]:
    import aiohttp  # imported here because it is slow to load, and an in-process scripted turn never needs it

    timeout = aiohttp.ClientTimeout(connect=CONNECT_TIMEOUT_SECONDS, sock_read=read_timeout)
    try:
        fetched = await fetch_capped(
            aiohttp.request, method, url, MAX_RESPONSE_BYTES, timeout=timeout, **request
        )
    except aiohttp.ClientConnectorError as error:
        raise FetchError(f"cannot connect to {error.host}:{error.port} ({error.os_error})") from error
    except TimeoutError as error:
        raise FetchError("it timed out") from error
    except aiohttp.ClientError as error:
        raise FetchError(f"the request failed ({type(error).__name__})") from error
    if fetched.truncated:
        raise FetchError(f"it sent more than {MAX_RESPONSE_BYTES >> 20} MiB")
    return fetched.response.status, fetched.body
