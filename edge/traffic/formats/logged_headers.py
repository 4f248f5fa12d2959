"""What a logged request's headers show: whether it had a credential, and what the gate's checks read."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

from edge.http.messages import Headers
from edge.logins.credentials import CREDENTIAL_HEADERS

# Whether a request had a credential. `none` only if the source would have shown one.
LoginSign = Literal["none", "present", "unknown"]

UPGRADE = (("Upgrade", "websocket"), ("Connection", "upgrade"))
_LIKE_A_CREDENTIAL = re.compile(r"auth|token|key|secret|sess|sig|jwt|pass|cred|ticket|code|user").search
_NO_CREDENTIAL = frozenset({"user-agent", "sec-fetch-user", "sec-websocket-key", "idempotency-key"})
# In the letter case that Go gives them, since Caddy and Traefik are the logs that hold headers.
_FOR_THE_GATE = ("Origin", "Sec-Fetch-Site", "Upgrade", "Access-Control-Request-Method")
# The log hides the value, and the origin check only asks whether there is a key.
_SOME_KEY = (("X-Api-Key", "hidden"),)
_MAX_VALUE_CHARS = 300
_MAX_CACHED_CHARS = 1024


def login_sign(header_names: Iterable[str], query: str) -> LoginSign:
    """For a source that shows every header. An application may have its own header or query parameter."""
    names = " ".join(header_names)
    sign = (_sign_of if len(names) <= _MAX_CACHED_CHARS else _sign_of.__wrapped__)(names)
    if sign == "none" and query:
        parameters = " ".join([pair.partition("=")[0] for pair in query.lower().split("&")])
        return "unknown" if _LIKE_A_CREDENTIAL(parameters) else sign
    return sign


@lru_cache(maxsize=1024)
def _sign_of(header_names: str) -> LoginSign:
    names = set(header_names.lower().split()) - _NO_CREDENTIAL
    if not names.isdisjoint(CREDENTIAL_HEADERS):
        return "present"
    return "unknown" if _LIKE_A_CREDENTIAL(" ".join(names)) else "none"


def gate_headers(sent: dict[str, list[str]], status: int) -> Headers:
    """Raises `TypeError` or `LookupError` if a value is not a list of texts."""
    headers: tuple[tuple[str, str], ...] = UPGRADE if status == 101 else ()
    for name in _FOR_THE_GATE:
        if name in sent and (value := "" + sent[name][0][:_MAX_VALUE_CHARS]) != "REDACTED":
            headers += ((name, value), UPGRADE[1]) if name == "Upgrade" else ((name, value),)
    return headers + _SOME_KEY if "Authorization" in sent or "X-Api-Key" in sent else headers
