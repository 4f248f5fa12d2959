"""Reading `Accept-Encoding` (RFC 9110, section 12.5.3)."""

import re
from functools import lru_cache

_OFFERED = ("br", "gzip")
_ZERO_WEIGHT = re.compile(r"\s*q\s*=\s*0(?:\.0*)?\s*")


@lru_cache(maxsize=64)
def accepted_encodings(header: str) -> tuple[str, ...]:
    """Which of `br` and `gzip` the client accepts, in the edge's order of preference."""
    accepts = {}
    for item in header.lower().split(","):
        name, _, weight = item.partition(";")
        accepts[name.strip()] = not _ZERO_WEIGHT.fullmatch(weight)
    return tuple(name for name in _OFFERED if accepts.get(name, accepts.get("*", False)))
