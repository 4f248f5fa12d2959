"""Origins: comparing them, and refusing writes that another site's page makes."""

import re
from functools import lru_cache

from edge.gate.messages import Request

_READS = frozenset({"GET", "HEAD", "OPTIONS"})
_HOST = re.compile(r"(?:[A-Za-z0-9._~-]{1,253}|\[[0-9A-Fa-f:.]{2,45}\])(?::\d{0,5})?")
_DEFAULT_PORT = {"http": ":80", "https": ":443"}


@lru_cache(maxsize=256)
def is_host(text: str) -> bool:
    return _HOST.fullmatch(text) is not None


def normal_origin(origin: str) -> str:
    origin = origin.lower()
    return origin.removesuffix(_DEFAULT_PORT.get(origin.partition(":")[0], ""))


def is_cross_origin_write(request: Request, public_origin: str | None) -> bool:
    if request.method in _READS:
        return False
    origins = request.headers.getall("Origin", ())
    if "null" in origins or len(origins) > 1:
        return True
    if (site := request.headers.get("Sec-Fetch-Site")) is not None:
        # `none` is the user's own doing, such as a bookmark. `same-site` may be another port of this host.
        return site.lower() not in ("same-origin", "none")
    if not origins:
        return False
    origin = normal_origin(origins[0])
    if public_origin is not None:
        return origin != public_origin
    # A plain connection may come from a proxy that ends TLS, so then either scheme may be ours.
    schemes = ("https",) if request.secure else ("http", "https")
    host = request.headers.get("Host", "")
    return all(origin != normal_origin(f"{scheme}://{host}") for scheme in schemes)
