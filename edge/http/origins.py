"""Origins: checking and comparing them."""

import re
from functools import lru_cache

_HOST = re.compile(r"(?:[A-Za-z0-9._~-]{1,253}|\[[0-9A-Fa-f:.]{2,45}\])(?::\d{0,5})?")
_DEFAULT_PORT = {"http": ":80", "https": ":443"}


@lru_cache(maxsize=256)
def is_host(text: str) -> bool:
    return _HOST.fullmatch(text) is not None


def normal_origin(origin: str) -> str:
    origin = origin.lower()
    return origin.removesuffix(_DEFAULT_PORT.get(origin.partition(":")[0], ""))
