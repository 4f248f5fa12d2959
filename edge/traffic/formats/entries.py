"""One request and its answer, whichever tool saved them."""

import json
import re
import string
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import quote

from edge.http.headers import without_hop_by_hop
from edge.http.messages import Headers
from edge.http.origins import normal_origin
from edge.logins.caller import Caller

# Of what we add to HAR, under `_hwlab`.
FORMAT_VERSION = 1
MAX_BODY_BYTES = 16 * 2**20
MAX_JSON_DEPTH = 200
READ_METHODS = ("GET", "HEAD")
# Gaps that are no loss: the sender stopped there, or a replay has the file itself. Captures store this text.
SENDER_STOPPED = "it was cut short"
OWN_FILE = "it is one of the edge's own files"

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
    """What the edge knew of a request that it recorded."""

    outcome: GateOutcome
    caller: Caller | None = None
    # False on a public route, where a signed-in caller looks like any other.
    checked: bool = False
    # Refused for a reason that no policy decides, such as a login check that timed out.
    incidental: bool = False
    client: str = ""
    public_origin: str | None = None


@dataclass(slots=True)
class Message:
    # As recorded, so they may describe bytes that were compressed.
    headers: Headers = ()
    # Decoded. If it is None, or only the first events of a stream, `gap` says why.
    body: bytes | None = b""
    # Of the body as it was sent.
    size: int = 0
    missing_reason: str = ""

    def header(self, name: str) -> str:
        """`name` is in lower case."""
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
        kept, _ = without_hop_by_hop(self.headers)
        return [header for header in kept if header[0].lower() not in _ENCODED_BODY_HEADERS]

    def json(self) -> Any:
        """None if the body is not JSON, or is nested too deeply to walk."""
        try:
            value = json.loads(self.body or b"")
        except (ValueError, RecursionError):
            return None
        return value if is_shallow(value) else None


@dataclass(slots=True)
class Entry:
    # Its place in the file, from 1.
    number: int
    # Seconds since the epoch.
    started: float
    seconds: float
    method: str
    url: str
    request: Message
    # 0 if there was no answer.
    status: int
    response: Message
    gate_info: GateInfo | None = None


class UnusableEntry(NamedTuple):
    """An entry that cannot be replayed in any way."""

    number: int
    reason: str
    method: str = ""
    target: str = ""


def split_url(url: str) -> tuple[str, str] | None:
    """The origin and the raw target, or None if this is no HTTP address. `urlsplit` would tidy the target."""
    if (found := _URL.fullmatch(url)) is None:
        return None
    target = found[3]
    return normal_origin(found[1] + found[2]), target if target.startswith("/") else f"/{target}"


def ascii_target(target: str | bytes) -> str:
    """Escapes only what cannot stand in a request line."""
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
    """JavaScript strings, and so browsers' captures, can hold half a surrogate pair."""
    return text.encode("utf-8", "replace")


def compact_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
