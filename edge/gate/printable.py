"""A request's path as it may appear in a log."""

import re
from urllib.parse import quote

MAX_PATH_CHARS = 512
_API_KEY = re.compile(r"(hwl_live_)[^/]+")


def printable_path(target: str) -> str:
    """Removes the query and any API key in the path, and percent-encodes control characters."""
    path = target.partition("?")[0].partition("#")[0][:MAX_PATH_CHARS]
    if not (path.isascii() and path.isprintable()):
        path = quote(path, safe="/%:@!$&'()*+,;=", errors="surrogateescape")
    return _API_KEY.sub(r"\1...", path) if "hwl_live_" in path else path
