"""`Entry` and its parts: one request and its response, in the same form for every file format."""

import json
import re
import string
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import quote

from edge.http.header_lines import block_of
from edge.http.messages import Headers
from edge.http.origins import normal_origin
from edge.logins.caller import Caller
from edge.logins.credentials import COOKIE
from edge.policies.core.forwarding import Delivery

# The version of the fields that we add to HAR. It is stored as `log._hwlab.version`.
FORMAT_VERSION = 1
MAX_BODY_BYTES = 16 * 2**20
MAX_JSON_DEPTH = 200
GET_AND_HEAD = ("GET", "HEAD")
# Two values of `Message.missing_reason` that do not count as lost data: the sender itself stopped early, or
# the body is a file that the edge serves itself. Captures store these texts, so they must not change.
SENDER_STOPPED = "it was cut short"
OWN_FILE = "it is one of the edge's own files"

# The name in `_hwlab` of each field of `Delivery`. A capture stores only the fields that are not the default.
DELIVERY_KEYS = ("backend", "keepHost", "passLogin", "tunnel", "cors")

_URL = re.compile(r"(https?://)(?:[^/?#]*@)?([^/?#]+)(.*)", re.IGNORECASE | re.DOTALL)
_ENCODED_BODY_HEADERS = frozenset({"content-encoding", "content-length", "content-md5", "content-digest"})


class GateOutcome(NamedTuple):
    """What the edge did with a request."""

    verdict: str
    status: int | None = None
    code: str | None = None
    route: str | None = None

    def __str__(self) -> str:
        if self.verdict == "refuse":
            return f"{self.status} {self.code}"
        return "forwarded" if self.verdict == "forward" else "served by the edge"


class GateInfo(NamedTuple):
    """The gate's decision and its inputs, for a request that the edge recorded. Stored as `_hwlab`."""

    outcome: GateOutcome
    caller: Caller | None = None
    # Whether the gate checked the login. False on a public route, where `caller` is None even if the client
    # is signed in.
    checked: bool = False
    # Refused for a reason that no policy decides, such as a login check that timed out.
    incidental: bool = False
    client: str = ""
    public_origin: str | None = None
    delivery: Delivery = Delivery()
    # What the edge's logins were called.
    cookie_name: str = COOKIE
    key_schemes: tuple[str, ...] = ()


@dataclass(slots=True)
class Message:
    """The headers and body of a request or a response."""

    # As recorded. `Content-Encoding` and `Content-Length` may describe the compressed body, not `body`.
    headers: Headers = ()
    # The decoded body. If it is None, or holds only the first events of a stream, `missing_reason` says why.
    body: bytes | None = b""
    # The size of the body as it was sent, in bytes.
    size: int = 0
    missing_reason: str = ""

    def header(self, name: str) -> str:
        """Return the header's first value, or "" if there is none. `name` must be in lower case."""
        for key, value in self.headers:
            if key.lower() == name:
                return value
        return ""

    @property
    def media_type(self) -> str:
        return self.header("content-type").partition(";")[0].strip().lower()

    @property
    def is_event_stream(self) -> bool:
        return self.media_type == "text/event-stream"

    @property
    def lost_data(self) -> bool:
        """Whether more of the body was sent than was saved."""
        return self.missing_reason not in ("", SENDER_STOPPED, OWN_FILE)

    def headers_for_decoded_body(self) -> list[tuple[str, str]]:
        kept = block_of(self.headers).end_to_end().pairs()
        return [header for header in kept if header[0].lower() not in _ENCODED_BODY_HEADERS]

    def json(self) -> Any:
        """Return the parsed body, or None if it is not JSON or is nested more than `MAX_JSON_DEPTH` deep."""
        try:
            value = json.loads(self.body or b"")
        except (ValueError, RecursionError):
            return None
        return value if is_shallow(value) else None


@dataclass(slots=True)
class Entry:
    # The entry's position in the file, starting at 1.
    number: int
    # Seconds since the epoch.
    started: float
    seconds: float
    method: str
    url: str
    request: Message
    # 0 if there was no response.
    status: int
    response: Message
    # None if another tool saved the entry.
    gate_info: GateInfo | None = None


class UnusableEntry(NamedTuple):
    """An entry that cannot be replayed in any way."""

    number: int
    reason: str
    method: str = ""
    target: str = ""


def split_url(url: str) -> tuple[str, str] | None:
    """Return the origin and the raw request target, or None if `url` is not an HTTP(S) URL.

    `urlsplit` is not used, because it would normalise the target.
    """
    if (found := _URL.fullmatch(url)) is None:
        return None
    target = found[3]
    return normal_origin(found[1] + found[2]), target if target.startswith("/") else f"/{target}"


def ascii_target(target: str | bytes) -> str:
    """Percent-encode only the characters that are not allowed in a request line."""
    raw = target if isinstance(target, bytes) else target.encode("utf-8", "surrogateescape")
    return quote(raw, safe=string.punctuation)


def is_shallow(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_JSON_DEPTH):
        groups = [each.values() if isinstance(each, dict) else each for each in level if _is_container(each)]
        if not (level := [child for group in groups for child in group if _is_container(child)]):
            return True
    return False


def _is_container(value: object) -> bool:
    return isinstance(value, dict | list)


def to_bytes(text: str) -> bytes:
    """Encode as UTF-8, replacing lone surrogates. JavaScript strings, and so browsers' files, allow them."""
    return text.encode("utf-8", "replace")


def compact_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
