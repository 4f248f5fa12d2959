"""How each proxy describes the client's request, and what it does with the answer."""

from typing import NamedTuple


class FrontProxy(NamedTuple):
    """The first five are names of headers. Any other proxy's names hold whatever the client put there."""

    method: str
    target: str
    scheme: str
    host: str
    # None if the proxy cannot be made to send it.
    length: str | None
    # It sends a refusal to the client as it is. nginx knows only 401 and 403, and drops their bodies.
    relays_refusals: bool = True
    # It would forward an empty header of the answer, and it removes the client's copy of a missing one.
    copies_empty_headers: bool = False


_FORWARDED = ("X-Forwarded-Method", "X-Forwarded-Uri", "X-Forwarded-Proto", "X-Forwarded-Host")

PROXIES = {
    "nginx": FrontProxy(
        *("X-Original-Method", "X-Original-URI", "X-Original-Proto", "Host", "X-Original-Content-Length"),
        relays_refusals=False,
    ),
    "caddy": FrontProxy(*_FORWARDED, "X-Forwarded-Content-Length"),
    "traefik": FrontProxy(*_FORWARDED, None, copies_empty_headers=True),
}
