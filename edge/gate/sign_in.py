"""Telling a caller with no login how to get one: a redirect for a browser, or a challenge for a program."""

from collections.abc import Iterable
from urllib.parse import quote, urlsplit

from edge.gate.responses import SERVICE_ID
from edge.http.messages import Headers, Request
from edge.http.navigation import is_navigation
from edge.http.origins import normal_origin

RETURN = "{return}"
# Encoding can triple a target, and the sign-in page's own request must fit in its server's limits.
MAX_RETURN_CHARS = 4096


def sign_in_location(request: Request, sign_in_url: str, public_origin: str | None) -> str | None:
    """Where to redirect a request that would get 401. None if it must get the 401."""
    if not is_navigation(request):
        return None
    path, scheme = request.target.partition("?")[0], "https" if request.secure else "http"
    # A sign-in page that itself needs a login would redirect for ever.
    if path == sign_in_path(sign_in_url, public_origin or f"{scheme}://{request.headers.get('Host', '')}"):
        return None
    targets = (quote(each, safe="", errors="surrogateescape") for each in (request.target, path, "/"))
    return sign_in_url.replace(RETURN, next(each for each in targets if len(each) <= MAX_RETURN_CHARS))


def sign_in_path(sign_in_url: str, own_origin: str | None) -> str | None:
    """The path of the sign-in page. None if the page is on another origin."""
    url = urlsplit(sign_in_url)
    is_ours = not url.netloc or normal_origin(f"{url.scheme}://{url.netloc}") == normal_origin(
        own_origin or ""
    )
    return (url.path or "/") if is_ours else None


def challenges(request: Request, key_schemes: Iterable[str]) -> Headers:
    """`WWW-Authenticate` for each `--key-scheme`. git sends a password only after a `Basic` challenge."""
    # A browser would open its password dialog, even for a script's request. Over plain HTTP it sends no
    # `Sec-Fetch-*`, so only its name tells it from git.
    if "Sec-Fetch-Mode" in request.headers or request.headers.get("User-Agent", "").startswith("Mozilla/"):
        return ()
    return [("WWW-Authenticate", f'{scheme} realm="{SERVICE_ID}"') for scheme in key_schemes]
