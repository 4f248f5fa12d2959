"""The bundle: static files that are read at start-up and served from memory. This finds a path's file."""

import re
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from string import punctuation
from urllib.parse import quote

from edge.http.messages import Headers, Request, Response
from edge.http.navigation import is_navigation
from edge.pages.folder import read_files
from edge.pages.immutable import find_immutable
from edge.pages.media_types import PAGES, UNKNOWN, media_type_of
from edge.pages.static_file import StaticFile

_INDEX = "index.html"
_EXTENSION = re.compile(r"\.[A-Za-z0-9]{1,12}$")
# How a browser's `Accept` begins for a picture, a style sheet, a font, sound or video.
_SUBRESOURCE_TYPES = ("image/", "text/css", "font/", "application/font-", "audio/", "video/")
# The headers that decide between index.html and a 404.
_FALLBACK_VARY = "Accept, Accept-Encoding, Sec-Fetch-Dest, Sec-Fetch-Mode"


class Bundle:
    def __init__(self, folder: Path, security: Headers, immutable_globs: Sequence[str] = ()) -> None:
        contents = dict(read_files(folder))
        immutable = find_immutable(contents, immutable_globs)
        self._files: dict[tuple[str, ...], StaticFile] = {}
        digest = sha256()
        for parts, content in contents.items():
            media_type = media_type_of(parts[-1])
            self._files[parts] = StaticFile(content, media_type, security, immutable=parts in immutable)
            digest.update(repr(parts).encode() + sha256(content).digest())
        self.digest = digest.hexdigest()[:12]
        self._top_folders = {parts[0] for parts in contents if len(parts) > 1}

    def respond(self, request: Request, segments: tuple[str, ...]) -> Response | None:
        """None for a missing file. An unknown path that may be a page gets index.html (SPA fallback)."""
        if file := self._files.get(segments):
            return file.respond(request)
        if index := self._files.get((*segments, _INDEX)):
            path, _, query = request.target.partition("?")
            return index.respond(request) if path.endswith("/") else _redirect_to_folder(segments, query)
        if not self._is_deep_link(request, segments):
            return None
        page = self._files[(_INDEX,)].respond(request)
        headers = [header for header in page.headers if header[0] != "Vary"]
        return Response(page.status, [*headers, ("Vary", _FALLBACK_VARY)], page.body)

    def _is_deep_link(self, request: Request, segments: tuple[str, ...]) -> bool:
        # What follows `;` is a parameter, as in `/boards;sort=a.b` or `/app.js;v=2`.
        name = segments[-1].partition(";")[0]
        if is_navigation(request):
            # `/assets/old.js` is a missing file even in the address bar, but `/packages/chart.js` is a page.
            among_files = len(segments) == 1 or segments[0] in self._top_folders
            return not among_files or media_type_of(name) in (UNKNOWN, *PAGES)
        return not _EXTENSION.search(name) and not _is_subresource(request)


def _is_subresource(request: Request) -> bool:
    """Whether the request is known to be for a part of a page, such as a script. `fetch()` may want HTML."""
    if (destination := request.headers.get("Sec-Fetch-Dest")) is not None:
        return destination not in ("empty", "document")
    return request.headers.get("Accept", "").lower().startswith(_SUBRESOURCE_TYPES)


def _redirect_to_folder(segments: tuple[str, ...], query: str) -> Response:
    """Without the slash, the page's relative links would resolve against the parent folder."""
    # The path is built from the folder's own names, never copied from the request, so it cannot start with
    # `//` or `/\` and name another host.
    location = "".join(f"/{quote(name, safe='@:,=+')}" for name in segments) + "/"
    if query:
        location += "?" + quote(query, safe=punctuation, errors="surrogateescape")
    # Browsers would otherwise keep a 301 for ever, even after a deploy has removed the folder.
    return Response(301, [("Location", location), ("Cache-Control", "no-cache")], b"")
