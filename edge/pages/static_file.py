"""The responses for one static file: compressed or not, conditional, whole or in ranges."""

import gzip
import re
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from secrets import token_hex

import brotli

from edge.http.encodings import accepted_encodings
from edge.http.header_lines import FrozenHeaders
from edge.http.messages import Headers, Request, Response
from edge.http.ranges import read_ranges

# A response with several ranges is a copy, which a slow client keeps in memory. Past this, it gets the file.
MAX_MULTIPART_BYTES = 1024 * 1024

_COMPRESSIBLE = re.compile(r"text/|.*(?:json|[/+]xml|wasm|yaml)$")
_NO_STORE = ("Cache-Control", "no-store")


@dataclass(frozen=True, slots=True)
class _Variant:
    """The file in one content coding."""

    etag: str
    full: Response
    not_modified: Response


class StaticFile:
    def __init__(self, content: bytes, media_type: str, security: Headers, *, immutable: bool) -> None:
        bodies = {"identity": content}
        if _COMPRESSIBLE.match(media_type):
            compressed = {"gzip": gzip.compress(content, mtime=0), "br": brotli.compress(content, quality=9)}
            bodies |= {encoding: body for encoding, body in compressed.items() if len(body) < len(content)}
        caching = [("Cache-Control", "max-age=31536000, immutable" if immutable else "no-cache")]
        if len(bodies) > 1:
            caching.append(("Vary", "Accept-Encoding"))
        self._type = f"{media_type}; charset=utf-8" if media_type.startswith("text/") else media_type
        self._variants: dict[str, _Variant] = {}
        digest = sha256(content).hexdigest()[:20]
        for encoding, body in bodies.items():
            etag = f'"{digest}-{encoding}"'
            # A 304 updates the headers in the browser's cache, so a changed CSP also applies to cached files.
            shared = [("ETag", etag), *caching, *security]
            coding = [] if encoding == "identity" else [("Content-Encoding", encoding)]
            headers = [("Content-Type", self._type), *coding, ("Accept-Ranges", "bytes"), *shared]
            self._variants[encoding] = _Variant(
                etag, Response(200, FrozenHeaders(headers), body), Response(304, FrozenHeaders(shared), b"")
            )

    def respond(self, request: Request) -> Response:
        """Conditions are checked in the order of RFC 9110, section 13.2.2."""
        headers = request.headers
        variant, ranges = self._negotiate(request), None
        if "Range" in headers and request.method == "GET":
            variant, ranges = self._select_ranges(request, variant)
        if "If-Match" in headers and not {"*", variant.etag} & _if_match(request):
            return Response(412, [_NO_STORE], b"")
        cached_etags = headers.get("If-None-Match", "")
        if variant.etag in cached_etags or cached_etags == "*":
            return variant.not_modified
        if ranges is None:
            return variant.full
        if not ranges:
            return Response(416, [("Content-Range", f"bytes */{len(variant.full.body)}"), _NO_STORE], b"")
        if len(ranges) == 1:
            return _one_range(variant.full, ranges[0])
        return self._several_ranges(variant, ranges)

    def _negotiate(self, request: Request) -> _Variant:
        for encoding in accepted_encodings(request.headers.get("Accept-Encoding", "")):
            if encoding in self._variants:
                return self._variants[encoding]
        return self._variants["identity"]

    def _select_ranges(self, request: Request, negotiated: _Variant) -> tuple[_Variant, list[range] | None]:
        """The variant to send, and its ranges. None stands for the whole file."""
        if_range = request.headers.get("If-Range")
        # Many clients send `Accept-Encoding` unasked, and cannot decode a piece of a compressed body. So only
        # a client that resumes that very body gets such a piece.
        resumes = negotiated.etag in (if_range, *_if_match(request))
        variant = negotiated if resumes else self._variants["identity"]
        size = len(variant.full.body)
        ranges = read_ranges(request.headers["Range"], size)
        # A date or a weak ETag never matches: there is no `Last-Modified`, and the comparison is strong.
        if ranges is None or if_range not in (None, variant.etag):
            return negotiated, None
        if len(ranges) > 1:
            too_large = sum(map(len, ranges)) > min(size, MAX_MULTIPART_BYTES)
            # `Content-Encoding` on a multipart response would be read as the coding of the whole message.
            if too_large or variant is not self._variants["identity"]:
                return negotiated, None
        return variant, ranges

    def _several_ranges(self, variant: _Variant, ranges: Sequence[range]) -> Response:
        content, boundary = memoryview(variant.full.body), token_hex(16)
        pieces: list[bytes | memoryview] = []
        for each in ranges:
            head = f"Content-Type: {self._type}\r\nContent-Range: {_content_range(each, len(content))}"
            pieces += [f"--{boundary}\r\n{head}\r\n\r\n".encode(), content[each.start : each.stop], b"\r\n"]
        headers = [("Content-Type", f"multipart/byteranges; boundary={boundary}")]
        body = b"".join([*pieces, f"--{boundary}--\r\n".encode()])
        return Response(206, [*headers, *variant.not_modified.headers], body)


def _one_range(full: Response, part: range) -> Response:
    # A view, not a copy: a video player asks for `bytes=N-` at each seek, and then reads slowly. Carriers
    # only measure, slice and write a body, which a view supports.
    body = memoryview(full.body)[part.start : part.stop]
    return Response(206, [*full.headers, ("Content-Range", _content_range(part, len(full.body)))], body)


def _content_range(part: range, size: int) -> str:
    return f"bytes {part.start}-{part.stop - 1}/{size}"


def _if_match(request: Request) -> set[str]:
    return {etag.strip() for line in request.headers.getall("If-Match", ()) for etag in line.split(",")}
