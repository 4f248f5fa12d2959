"""The one way in which the backend calls out: to a model service or an OpenID provider."""

from typing import Any

MAX_ANSWER = 4 * 1024 * 1024
CONNECT_SECONDS = 10


class Unreachable(Exception):
    """No whole answer came. The message quotes nothing of the request."""


async def fetch(method: str, url: str, silence: float, **request: Any) -> tuple[int, bytes]:
    import aiohttp  # slow to load, and a scripted turn in-process never needs it

    timeout = aiohttp.ClientTimeout(connect=CONNECT_SECONDS, sock_read=silence)
    try:
        # No redirects: they would carry our credentials to an address that nobody configured.
        async with aiohttp.request(method, url, timeout=timeout, allow_redirects=False, **request) as answer:
            body = bytearray()
            async for chunk in answer.content.iter_any():
                body += chunk
                if len(body) > MAX_ANSWER:
                    raise Unreachable(f"it sent more than {MAX_ANSWER >> 20} MiB")
            return answer.status, bytes(body)
    except aiohttp.ClientConnectorError as error:
        raise Unreachable(f"cannot connect to {error.host}:{error.port} ({error.os_error})") from error
    except TimeoutError as error:
        raise Unreachable("it timed out") from error
    except aiohttp.ClientError as error:
        raise Unreachable(f"the exchange broke off ({type(error).__name__})") from error
