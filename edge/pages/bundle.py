"""The bundle: static files that are read and compressed at start-up, and served from memory."""

import gzip
import re
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256
from mimetypes import MimeTypes
from pathlib import Path

import brotli

from edge.gate.settings import StartError
from edge.http.encodings import accepted_encodings
from edge.http.messages import Headers, Request, Response

MAX_FILES = 10_000
MAX_BYTES = 128 * 1024 * 1024

# A new `MimeTypes` ignores the system's mime.types files, so every machine serves the same types.
_TYPES = MimeTypes().types_map[True] | {
    ".js": "text/javascript",
    ".mjs": "text/javascript",
    ".map": "application/json",
    ".md": "text/markdown",
    ".webp": "image/webp",
    ".woff": "font/woff",
    ".woff2": "font/woff2",
    ".ttf": "font/ttf",
    ".otf": "font/otf",
}
_COMPRESSIBLE = re.compile(r"text/|.*(?:json|xml|wasm)$")
# Matches the content hash that esbuild, Vite and webpack put in a file name, but not a word
# (`app-settings.js`) or a date (`logo-20260101.png`).
_HASHED = re.compile(r"[-.](?!\d+\.)(?:[A-Z2-7]{8}|[0-9a-f]{8,64}|(?=\w*[A-Z])(?=\w*\d)\w{8})\.\w+$")
_EXTENSION = re.compile(r"\.[A-Za-z0-9]{1,12}$")


@dataclass(frozen=True, slots=True)
class _Variant:
    etag: str
    full: Response
    not_modified: Response


class Bundle:
    def __init__(self, folder: Path, security: Headers) -> None:
        self._files: dict[tuple[str, ...], dict[str, _Variant]] = {}
        digest = sha256()
        for parts, content in _read_files(folder):
            self._files[parts] = _variants(parts[-1], content, security)
            digest.update(repr(parts).encode() + sha256(content).digest())
        self.digest = digest.hexdigest()[:12]

    def respond(self, request: Request, segments: tuple[str, ...]) -> Response | None:
        """None for a missing file. An unknown path with no file extension gets index.html (SPA fallback)."""
        variants = self._files.get(segments) or self._files.get((*segments, "index.html"))
        if variants is None:
            if segments and _EXTENSION.search(segments[-1]):
                return None
            variants = self._files[("index.html",)]
        variant = variants["identity"]
        for encoding in accepted_encodings(request.headers.get("Accept-Encoding", "")):
            if encoding in variants:
                variant = variants[encoding]
                break
        cached_etags = request.headers.get("If-None-Match", "")
        return variant.not_modified if variant.etag in cached_etags or cached_etags == "*" else variant.full


def _read_files(folder: Path) -> Iterator[tuple[tuple[str, ...], bytes]]:
    if not (folder / "index.html").is_file():
        raise StartError(
            f"there is no bundle: {folder / 'index.html'} is missing. "
            "Build it with `python -m frontend_build build`, or name another folder with --static"
        )
    try:
        for parts, path in sorted(_find_files(folder.resolve())):
            yield parts, path.read_bytes()
    except OSError as error:
        raise StartError(f"cannot read {error.filename} in the bundle: {error.strerror}") from error


def _find_files(root: Path) -> Iterator[tuple[tuple[str, ...], Path]]:
    entries = size = 0
    folders = [root]
    while folders:
        for path in folders.pop().iterdir():
            # Skip hidden files, such as `.git`, `.env` and the `..data` directories of a mounted ConfigMap.
            if path.name.startswith(".") and path.name != ".well-known":
                continue
            if not path.resolve().is_relative_to(root):
                if path == root / "index.html":
                    raise StartError(f"{path} is a link that leaves the bundle; copy the file instead")
            elif path.is_dir():
                folders.append(path)
            elif path.is_file():
                size += path.stat().st_size
                yield path.relative_to(root).parts, path
            if (entries := entries + 1) > MAX_FILES or size > MAX_BYTES:
                raise StartError(
                    f"the bundle in {root} has more than {MAX_FILES:,} files or {MAX_BYTES >> 20} MiB"
                )


def _variants(name: str, content: bytes, security: Headers) -> dict[str, _Variant]:
    media_type = _TYPES.get(Path(name).suffix.lower(), "application/octet-stream")
    bodies = {"identity": content}
    if _COMPRESSIBLE.match(media_type):
        compressed = {"gzip": gzip.compress(content, mtime=0), "br": brotli.compress(content, quality=9)}
        bodies |= {encoding: body for encoding, body in compressed.items() if len(body) < len(content)}
    immutable = _HASHED.search(name) and media_type != "text/html"
    caching = [("Cache-Control", "max-age=31536000, immutable" if immutable else "no-cache")]
    if len(bodies) > 1:
        caching.append(("Vary", "Accept-Encoding"))
    if media_type.startswith("text/"):
        media_type += "; charset=utf-8"
    variants = {}
    for encoding, body in bodies.items():
        etag = f'"{sha256(content).hexdigest()[:20]}-{encoding}"'
        # A 304 updates the headers in the browser's cache, so a changed CSP takes effect for cached files.
        not_modified = [("ETag", etag), *caching, *security]
        coding = [] if encoding == "identity" else [("Content-Encoding", encoding)]
        full = Response(200, [("Content-Type", media_type), *coding, *not_modified], body)
        variants[encoding] = _Variant(etag, full, Response(304, not_modified, b""))
    return variants
