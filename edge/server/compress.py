"""Gzip for responses that the backend did not compress."""

import asyncio
from collections.abc import Mapping

from zlib_ng import zlib_ng

from edge.http.encodings import accepted_encodings
from edge.http.header_lines import HeaderBlock, block_of
from edge.http.media import is_stream
from edge.http.messages import Headers, Request

MIN_BYTES = 256
# The event loop runs one iteration after each slice of a body, so other requests wait for only one slice.
SLICE_BYTES = 32 * 1024
_LEVEL = 3
_GZIP_WRAPPER = 31

_ALREADY_COMPRESSED = ("image/", "audio/", "video/", "font/", "multipart/", "zip", "zstd")
# These headers describe the uncompressed body.
_INVALID_AFTER_GZIP = {
    "content-length",
    "accept-ranges",
    "content-md5",
    "digest",
    "content-digest",
    "repr-digest",
}


def negotiate(
    request: Request, status: int, headers: HeaderBlock, length: int | None
) -> tuple[HeaderBlock, "Gzip | None"]:
    """For a route with `compress`: the headers to send, and the compressor if the body is to be gzipped."""
    vary = _vary_header(headers.by_name)
    if status == 304:
        cached_etags = ",".join(request.headers.getall("If-None-Match", ()))
        return block_of(_not_modified_headers(headers.pairs(), cached_etags) + vary), None
    if not _is_compressible(status, headers.by_name, length):
        return headers, None
    if request.method == "HEAD" or "gzip" not in accepted_encodings(
        request.headers.get("Accept-Encoding", "")
    ):
        return block_of([*headers.pairs(), *vary]), None
    return block_of(_gzip_headers(headers.pairs()) + vary), Gzip()


def _is_compressible(status: int, headers: Mapping[str, str], length: int | None) -> bool:
    media_type = headers.get("content-type", "").partition(";")[0].lower()
    if (
        status in (204, 206)
        or headers.get("content-encoding", "identity").lower() != "identity"
        or "no-transform" in headers.get("cache-control", "").lower()
        or is_stream(media_type)
        or any(mark in media_type for mark in _ALREADY_COMPRESSED)
    ):
        return False
    # A response of unknown length may be a stream, unless it is a JSON document.
    return "json" in media_type if length is None else length >= MIN_BYTES


def _vary_header(headers: Mapping[str, str]) -> list[tuple[str, str]]:
    return [] if "accept-encoding" in headers.get("vary", "").lower() else [("Vary", "Accept-Encoding")]


def _not_modified_headers(headers: Headers, cached_etags: str) -> list[tuple[str, str]]:
    """Weaken a 304's ETag if the client holds the compressed copy, whose ETag `_gzip_headers` made weak.

    A cache refreshes only the copy whose ETag the 304 names.
    """
    return [
        (name, f"W/{value}" if name.lower() == "etag" and f"W/{value}" in cached_etags else value)
        for name, value in headers
    ]


def _gzip_headers(headers: Headers) -> list[tuple[str, str]]:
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

    async def compress(self, piece: bytes, *, last: bool = False) -> bytes:
        """Compress and flush, so that the client can decompress all of `piece` without waiting for more."""
        parts = []
        rest = memoryview(piece)
        while len(rest) > SLICE_BYTES:
            parts.append(self._stream.compress(rest[:SLICE_BYTES]))
            rest = rest[SLICE_BYTES:]
            await asyncio.sleep(0)
        parts.append(self._stream.compress(rest))
        parts.append(self._stream.flush(zlib_ng.Z_FINISH if last else zlib_ng.Z_SYNC_FLUSH))
        return b"".join(parts)
