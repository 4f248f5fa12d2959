"""Reading `Accept-Encoding` (RFC 9110, section 12.5.3)."""

import re
from functools import lru_cache

_OFFERED = ("br", "gzip")
_REFUSED = re.compile(r"\s*q\s*=\s*0(?:\.0*)?\s*")


@lru_cache(maxsize=64)
def accepted_encodings(header: str) -> tuple[str, ...]:
    """Those of `br` and `gzip` that the client takes, best first."""
    takes = {}
    for item in header.lower().split(","):
        name, _, weight = item.partition(";")
        takes[name.strip()] = not _REFUSED.fullmatch(weight)
    return tuple(name for name in _OFFERED if takes.get(name, takes.get("*", False)))
