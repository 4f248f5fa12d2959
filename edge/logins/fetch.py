"""The GET requests of login checks: to a login service, and to a JWKS URL."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakSet

import aiohttp
from aiohttp.connector import Connection
from yarl import URL

from edge.fetch import Fetched, fetch_capped
from edge.logins.caller import CheckUnavailable
from edge.logins.reasons import Reason
from edge.timeouts import peer_timeout

MAX_RESPONSE_BYTES = 1024 * 1024
# A response may have a large `Set-Cookie` header.
_MAX_LINE_BYTES = 32 * 1024


class _Connector(aiohttp.TCPConnector):
    """Never reuses a connection that received data while it was idle.

    aiohttp would return that data as the response to the next request, which is another caller's login check.
    """

    def __init__(self) -> None:
        # Shorter than Node's keep-alive timeout of 5 s, so that the edge closes an idle connection first.
        super().__init__(limit=0, keepalive_timeout=4)
        self._used = WeakSet[object]()

    async def connect(self, *args: Any, **kwargs: Any) -> Connection:
        while True:
            connection = await super().connect(*args, **kwargs)
            protocol = connection.protocol
            # Data on a new connection does belong to this request, such as an overloaded server's early 503.
            if protocol is None or protocol not in self._used or not protocol.should_close:
                self._used.add(protocol)
                return connection
            connection.close()


class Fetcher:
    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._session: aiohttp.ClientSession | None = None

    async def get(self, url: str, headers: Sequence[tuple[str, str]] = ()) -> tuple[int, bytes]:
        got = await self.fetch(url, headers)
        return got.response.status, got.body

    async def fetch(self, url: str, headers: Sequence[tuple[str, str]] = ()) -> Fetched:
        if self._session is None:
            self._session = aiohttp.ClientSession(
                connector=_Connector(),
                # A cookie jar would send one caller's cookie with the next caller's check.
                cookie_jar=aiohttp.DummyCookieJar(),
                headers={"Accept": "application/json", "User-Agent": "hwlab-edge"},
                timeout=aiohttp.ClientTimeout(),
                max_field_size=_MAX_LINE_BYTES,
            )
        try:
            async with peer_timeout(self._timeout):
                got = await fetch_capped(
                    self._session.request, "GET", URL(url), MAX_RESPONSE_BYTES, headers=headers
                )
        except TimeoutError:
            raise CheckUnavailable(
                f"it gave no response in {self._timeout:g} s", Reason.CHECK_TIMEOUT
            ) from None
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
            # aiohttp's own message may quote headers.
            raise CheckUnavailable(
                f"it cannot be reached ({type(error).__name__})", Reason.CHECK_UNREACHABLE
            ) from None
        if got.truncated:
            raise CheckUnavailable("its response is larger than 1 MiB")
        return got

    async def close(self) -> None:
        if self._session is not None:
            await self._session.close()
