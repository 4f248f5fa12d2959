"""Reading the `Set-Cookie` lines with which a login check renews the login cookie."""

import re
import time
from collections.abc import Iterable
from http.cookiejar import http2time  # type: ignore[attr-defined]

from edge.logins.credentials import COOKIE, Credential, issued_cookie, set_cookie_name

MAX_LINES = 4


def renewal_lines(set_cookies: Iterable[str], cookie: Credential) -> tuple[str, ...]:
    """The lines for `cookie`, if one of them gives it a value. Others may delete a copy under another path.

    The service's other cookies are dropped. It saw none of the client's, so it would replace them every time.
    """
    name = cookie.name or COOKIE
    lines = tuple(
        line
        for line in set_cookies
        if set_cookie_name(line) == name and line.isascii() and line.isprintable()
    )[-MAX_LINES:]
    return lines if renewed_cookie(lines) else ()


def renewed_cookie(lines: tuple[str, ...]) -> Credential | None:
    """The cookie that a browser holds after these lines, which are all for one name."""
    for line in reversed(lines):
        if (cookie := issued_cookie(line, set_cookie_name(line))) and not _deletes(line):
            return cookie
    return None


def _deletes(line: str) -> bool:
    """RFC 6265, section 5.3: `Max-Age` wins over `Expires`. PHP deletes with the value "deleted"."""
    if age := re.search(r"; *max-age *= *(-?\d{1,20}) *(?:;|$)", line, re.IGNORECASE):
        return int(age[1]) <= 0
    date = re.search(r"; *expires *=([^;]*)", line, re.IGNORECASE)
    try:
        expires = http2time(date[1].strip()) if date else None
    except ValueError:
        return False
    return expires is not None and bool(expires <= time.time())
