"""Gzip for answers that the backend left plain."""

import asyncio
from collections.abc import Mapping
from time import perf_counter

from zlib_ng import zlib_ng

from edge.http.media import is_stream
from edge.http.messages import Headers

MIN_BYTES = 256
# The event loop gets a turn after each slice, and a small request needs several turns. So slices are short
# while turns are, and grow with them, which leaves the packing about a fifth of a busy process.
MIN_SLICE_BYTES = 8 * 1024
MAX_SLICE_BYTES = 128 * 1024
_BYTES_PER_SECOND_YIELDED = 40e6
_LEVEL = 3
_GZIP_WRAPPER = 31

_ALREADY_COMPRESSED = ("image/", "audio/", "video/", "font/", "multipart/", "zip", "zstd")
# They describe the plain bytes.
_INVALID_AFTER_GZIP = {
    "content-length",
    "accept-ranges",
    "content-md5",
    "digest",
    "content-digest",
    "repr-digest",
}


def is_compressible(status: int, headers: Mapping[str, str], length: int | None) -> bool:
    media_type = headers.get("content-type", "").partition(";")[0].lower()
    if (
        status in (204, 206)
        or headers.get("content-encoding", "identity").lower() != "identity"
        or "no-transform" in headers.get("cache-control", "").lower()
        or is_stream(media_type)
        or any(mark in media_type for mark in _ALREADY_COMPRESSED)
    ):
        return False
    # Of the answers with no length, only a JSON document is surely not a stream.
    return "json" in media_type if length is None else length >= MIN_BYTES


def vary_header(headers: Mapping[str, str]) -> list[tuple[str, str]]:
    return [] if "accept-encoding" in headers.get("vary", "").lower() else [("Vary", "Accept-Encoding")]


def not_modified_headers(headers: Headers, cached_etags: str) -> list[tuple[str, str]]:
    """A cache refreshes only the copy whose tag the 304 names, and a packed copy's tag is weak."""
    return [
        (name, f"W/{value}" if name.lower() == "etag" and f"W/{value}" in cached_etags else value)
        for name, value in headers
    ]


def gzip_headers(headers: Headers) -> list[tuple[str, str]]:
    changed = [("Content-Encoding", "gzip")]
    for name, value in headers:
        if name.lower() == "etag":
            changed.append((name, value if value.startswith("W/") else f"W/{value}"))
        elif name.lower() not in _INVALID_AFTER_GZIP and name.lower() != "content-encoding":
            changed.append((name, value))
    return changed


class Gzip:
    def __init__(self) -> None:
        self._stream = zlib_ng.compressobj(_LEVEL, zlib_ng.DEFLATED, _GZIP_WRAPPER)
        self._slice = MIN_SLICE_BYTES

    async def compress(self, piece: bytes, *, last: bool = False) -> bytes:
        """All of `piece` can be read from the result, so nothing waits in the compressor."""
        parts = []
        rest = memoryview(piece)
        while len(rest) > self._slice:
            parts.append(self._stream.compress(rest[: self._slice]))
            rest = rest[self._slice :]
            yielded = perf_counter()
            await asyncio.sleep(0)
            size = int((perf_counter() - yielded) * _BYTES_PER_SECOND_YIELDED)
            self._slice = min(max(size, MIN_SLICE_BYTES), MAX_SLICE_BYTES)
        parts.append(self._stream.compress(rest))
        parts.append(self._stream.flush(zlib_ng.Z_FINISH if last else zlib_ng.Z_SYNC_FLUSH))
        return b"".join(parts)
