"""Replacing a backend's internal address, in the response headers that hold a URL."""

import re

from edge.http.origins import normal_origin

URL_HEADERS = frozenset({"location", "content-location", "refresh"})

# The start of an absolute URL. In `Refresh`, it follows a delay, as in `0; url=http://host/`.
_ABSOLUTE = re.compile(r"""([\d.]+\s*[;,]\s*(?:url\s*=\s*)?['"]?)?(https?:)?//([^/?#'"]*)""", re.IGNORECASE)


def public_url(value: str, backend: str, origin: str, kept_host: bool) -> str:
    """`value`, with the backend's origin replaced by `origin`, the one that the client can reach.

    A backend builds such a URL from `Host` and `X-Forwarded-Proto`, or from its own socket. So its host may
    come with either scheme.
    """
    if (found := _ABSOLUTE.match(value)) is None:
        return value
    before, scheme, authority = found[1] or "", found[2], found[3]
    internal = normal_origin(f"{backend.partition('//')[0]}//{authority}") == backend
    # A backend that gets the public `Host` but ignores `X-Forwarded-Proto` redirects to plain HTTP.
    downgraded = kept_host and scheme and normal_origin(f"https://{authority}") == normal_origin(origin)
    if not (internal or downgraded):
        return value
    rest = value[found.end() :]
    # With no origin in front, a path that starts with `//` would be read as another host.
    return before + (origin + rest if origin else "/" + rest.lstrip("/\\"))
