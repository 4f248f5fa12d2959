"""An issuer's public signing keys (JWKS). They are refreshed regularly, and kept if a refresh fails."""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import Any

import jwt
import orjson

from edge.logins.caller import CheckUnavailable
from edge.logins.fetch import Fetcher

log = logging.getLogger(__name__)

# No HMAC algorithms: anyone could sign with a published key.
_RSA = tuple(f"{family}{bits}" for family in ("RS", "PS") for bits in (256, 384, 512))
_BY_CURVE = {"P-256": "ES256", "P-384": "ES384", "P-521": "ES512", "Ed25519": "EdDSA", "Ed448": "EdDSA"}
REFRESH_SECONDS = 300
REFETCH_GAP_SECONDS = 10
RETRY_GAP_SECONDS = 2


class KeySet:
    def __init__(self, fetcher: Fetcher, url: str, clock: Callable[[], float] = time.monotonic) -> None:
        self._fetcher = fetcher
        self._url = url
        self._clock = clock
        # Each published key, once for every algorithm that it may be used with.
        self._keys: list[list[jwt.PyJWK]] = []
        self._fetching: asyncio.Task[None] | None = None
        self._failure: CheckUnavailable | None = None
        self._refresh_at = self._refetch_at = float("-inf")

    async def __call__(self, kid: str | None, refetch: bool = False) -> list[jwt.PyJWK]:
        """The keys for `kid`. `refetch` says that none of them fitted, so the issuer may have a new one."""
        if not refetch and (keys := self._find(kid)):
            # Refresh in the background: a revoked key then stops working, and an outage delays no request.
            if self._clock() >= self._refresh_at:
                self._start_fetch()
            return keys
        if self._clock() >= self._refetch_at:
            self._start_fetch()
        if self._fetching is not None:
            await asyncio.shield(self._fetching)
        if not (keys := self._find(kid)) and self._failure:
            raise CheckUnavailable(f"the JWKS could not be fetched: {self._failure}", self._failure.reason)
        return keys

    def _find(self, kid: str | None) -> list[jwt.PyJWK]:
        if kid is None and len(self._keys) == 1:
            return self._keys[0]
        # RFC 7517, section 4.5: several keys may share a `kid`.
        return [key for variants in self._keys for key in variants if key.key_id == kid]

    def _start_fetch(self) -> None:
        if self._fetching is None:
            self._fetching = asyncio.create_task(self._fetch())

    async def _fetch(self) -> None:
        try:
            keys = _read_keys(*await self._fetcher.get(self._url))
        except CheckUnavailable as error:
            self._failure = error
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


def _read_keys(status: int, body: bytes) -> list[list[jwt.PyJWK]]:
    if status != 200:
        raise CheckUnavailable(f"it responded with {status}")
    try:
        published = list(orjson.loads(body)["keys"])
    except (ValueError, TypeError, KeyError):
        raise CheckUnavailable("its response is not a key set") from None
    if not (keys := list(filter(None, map(_variants, published)))):
        raise CheckUnavailable("it holds no public signing key")
    return keys


def _variants(key: Any) -> list[jwt.PyJWK]:
    """A key with no `alg` may use any algorithm of its family. A key that cannot be read is skipped."""
    try:
        if key.get("use") == "enc" or {"sign", "verify"}.isdisjoint(key.get("key_ops") or ["verify"]):
            return []
        family = _RSA if key["kty"] == "RSA" else (_BY_CURVE[key["crv"]],)
        return [jwt.PyJWK(key, name) for name in family if (key.get("alg") or name) == name]
    except (jwt.PyJWTError, ValueError, TypeError, AttributeError, KeyError):
        return []
