"""An issuer's public signing keys (JWKS). They are refreshed regularly, and kept if a refresh fails."""

import asyncio
import logging
import time
from collections.abc import Callable

import jwt
import orjson

from edge.logins.caller import CheckUnavailable
from edge.logins.fetch import Fetcher

log = logging.getLogger(__name__)

# No HMAC algorithms: anyone could sign with a published key.
ALGORITHMS = {f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)} | {"EdDSA"}
REFRESH_SECONDS = 300
REFETCH_GAP_SECONDS = 10
RETRY_GAP_SECONDS = 2


class KeySet:
    def __init__(self, fetcher: Fetcher, url: str, clock: Callable[[], float] = time.monotonic) -> None:
        self._fetcher = fetcher
        self._url = url
        self._clock = clock
        self._keys: list[jwt.PyJWK] = []
        self._fetching: asyncio.Task[None] | None = None
        self._failure: str | None = None
        self._refresh_at = self._refetch_at = float("-inf")

    async def __call__(self, kid: str | None) -> jwt.PyJWK | None:
        if key := self._find(kid):
            # Refresh in the background: a revoked key then stops working, and an outage delays no request.
            if self._clock() >= self._refresh_at:
                self._start_fetch()
            return key
        if self._clock() >= self._refetch_at:
            self._start_fetch()
        if self._fetching is not None:
            await asyncio.shield(self._fetching)
        if (key := self._find(kid)) is None and self._failure:
            raise CheckUnavailable(f"the JWKS could not be fetched: {self._failure}")
        return key

    def _find(self, kid: str | None) -> jwt.PyJWK | None:
        if kid is None and len(self._keys) == 1:
            return self._keys[0]
        return next((key for key in self._keys if key.key_id == kid), None)

    def _start_fetch(self) -> None:
        if self._fetching is None:
            self._fetching = asyncio.create_task(self._fetch())

    async def _fetch(self) -> None:
        try:
            keys = _read_keys(*await self._fetcher.get(self._url))
        except CheckUnavailable as error:
            self._failure = str(error)
            self._refetch_at = self._clock() + (REFETCH_GAP_SECONDS if self._keys else RETRY_GAP_SECONDS)
            self._refresh_at = self._refetch_at
            log.warning("keeping %d signing keys, since the JWKS failed: %s", len(self._keys), error)
        else:
            # The gap applies between refetches only, so an unknown `kid` right after the first fetch is
            # looked up.
            self._refetch_at = self._clock() + (REFETCH_GAP_SECONDS if self._keys else 0)
            self._refresh_at = self._clock() + REFRESH_SECONDS
            self._keys, self._failure = keys, None
        finally:
            self._fetching = None

    async def close(self) -> None:
        if self._fetching is not None:
            self._fetching.cancel()
            await asyncio.wait([self._fetching])


def _read_keys(status: int, body: bytes) -> list[jwt.PyJWK]:
    if status != 200:
        raise CheckUnavailable(f"it responded with {status}")
    try:
        published = jwt.PyJWKSet.from_dict(orjson.loads(body)).keys
    except (jwt.PyJWTError, ValueError, TypeError, AttributeError, KeyError):
        raise CheckUnavailable("its response is not a key set") from None
    keys = [key for key in published if key.algorithm_name in ALGORITHMS and key.public_key_use != "enc"]
    if not keys:
        raise CheckUnavailable("it holds no public signing key")
    return keys
