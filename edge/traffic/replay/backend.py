"""A backend that responds from a capture, so that a recorded visit opens in the real workbench.

Each method and URL has its own sequence of recorded responses. They are returned in order, and the last one
repeats. So a page that only polls sees the visit progress as it was recorded. A write moves the sequences of
all reads to the point just after the recorded write. From then on, the ids that the browser generated for
that write replace the recorded ids.
"""

import asyncio
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from http.client import responses
from urllib.parse import parse_qsl, unquote

from edge.gate.responses import json_response
from edge.gate.upstream import UpstreamRequest, UpstreamResponse, UpstreamTimeout
from edge.http.header_lines import HeaderBlock, block_of
from edge.http.messages import Headers
from edge.logins.caller import Caller, Invalid
from edge.logins.credentials import Credential, PresentedCredentials
from edge.logins.identify import Identified
from edge.logins.reasons import Reason
from edge.logins.settings import SESSION_PATH
from edge.traffic import CaptureError
from edge.traffic.formats.entries import GET_AND_HEAD, MAX_BODY_BYTES, Message, split_url
from edge.traffic.formats.inference import caller_in_login_response
from edge.traffic.redact.secrets import is_secret_parameter
from edge.traffic.replay.capture import UNKNOWN_CALLER, Capture, RecordedExchange
from edge.traffic.replay.ids import RANDOM_PART, IdMap, paired_ids

# Recorded headers that are not sent. They are out of date, or would make the browser cache a response that
# changes during the replay, or keep a rule of the recorded site, such as HSTS.
_STALE_HEADERS = frozenset(
    {
        "date",
        "x-request-id",
        "cache-control",
        "expires",
        "etag",
        "last-modified",
        "alt-svc",
        "link",
        "refresh",
    }
    | {"strict-transport-security", "clear-site-data", "nel", "report-to", "reporting-endpoints"}
)


@dataclass(slots=True)
class _StoredResponse:
    """An `UpstreamResponse` from memory. A stream that the recorder truncated stays idle, then times out."""

    status: int
    pairs: Headers
    body: bytes
    is_truncated: bool = False
    idle_timeout: float | None = None
    was_read: bool = False

    @property
    def reason(self) -> str:
        return responses.get(self.status, "")

    @property
    def headers(self) -> HeaderBlock:
        return block_of(self.pairs)

    def whole(self) -> bytes | None:
        return None if self.was_read or self.is_truncated else self.body

    async def read(self) -> bytes:
        piece, self.was_read = b"" if self.was_read else self.body, True
        if self.is_truncated and not piece:
            # Wait first: aborting the connection at once could discard events that the client has not read
            # yet.
            await asyncio.wait([asyncio.Future[None]()], timeout=self.idle_timeout)
            raise UpstreamTimeout("the capture holds only the first events of this stream")
        return piece

    def close(self) -> None:
        pass


@dataclass(slots=True)
class _ResponseSequence:
    """The recorded responses for one method and URL, and which of them is next."""

    # Indexes into `RecordedBackend._exchanges`, in ascending order.
    positions: list[int] = field(default_factory=list)
    next: int = 0

    def take(self, not_before: int) -> int:
        self.next = min(max(self.next, bisect_left(self.positions, not_before)) + 1, len(self.positions))
        return self.positions[self.next - 1]


class FixedIdentity:
    """An `Identity` that checks no credentials, and identifies every request as `caller`."""

    def __init__(self, caller: Caller | None = None) -> None:
        self.caller = caller

    async def identify(self, presented: PresentedCredentials, client: str) -> Identified | Invalid:
        return Identified(self.caller, None) if self.caller else Invalid(Reason.NO_CREDENTIAL)

    def signed_in(self, cookie: Credential) -> None:
        pass

    def signed_out(self, presented: PresentedCredentials) -> None:
        pass


class RecordedBackend:
    """An `Upstream` that responds from a capture. Its `identity` signs everyone in as the recorded caller."""

    def __init__(self, capture: Capture) -> None:
        exchanges = [exchange for exchange in capture.exchanges if _can_serve(exchange)]
        if not exchanges:
            raise CaptureError(f"{capture.name} holds no answer from a backend")
        callers = Counter(
            exchange.caller for exchange in exchanges if exchange.caller not in (None, UNKNOWN_CALLER)
        )
        named = (caller_in_login_response(exchange.entry, exchange.target) for exchange in exchanges)
        self.caller = (callers.most_common(1)[0][0] if callers else None) or next(filter(None, named), None)
        self.other_callers = max(0, len(callers) - 1)
        self._exchanges = [exchange for exchange in exchanges if self._belongs_to_the_visit(exchange)]
        self.caller = self.caller or Caller(_workspace_owner(exchanges), ("user",))
        self.identity = FixedIdentity(self.caller)
        self._sequences = defaultdict[Hashable, _ResponseSequence](_ResponseSequence)
        for position, exchange in enumerate(self._exchanges):
            self._sequences[_key(exchange.entry.method, exchange.target)].positions.append(position)
        self._to_recorded, self._to_live = IdMap(), IdMap()
        # The latest position that a GET has returned, keyed by the ids in the request's path.
        self._latest_read: dict[tuple[str, ...], int] = {}

    @property
    def size(self) -> int:
        return len(self._exchanges)

    def _belongs_to_the_visit(self, exchange: RecordedExchange) -> bool:
        if exchange.target.partition("?")[0] == SESSION_PATH:
            # Keep only the login checks that name the caller. After any other, such as one with no login, the
            # workbench could redirect to the identity provider.
            return (
                self.caller is not None
                and caller_in_login_response(exchange.entry, exchange.target) == self.caller
            )
        return exchange.caller in (None, UNKNOWN_CALLER, self.caller)

    async def send(self, request: UpstreamRequest) -> UpstreamResponse:
        body = await _read_body(request)
        target = self._to_recorded.in_target(request.target)
        sequence = self._sequences.get(_key(request.method, target))
        if sequence is None and request.method == "HEAD":
            gets = self._sequences.get(_key("GET", target))
            # Use a copy, so that a HEAD request does not advance the GET sequence.
            sequence = gets and _ResponseSequence(gets.positions, gets.next)
        if sequence is None:
            return self._unrecorded(target)
        if request.method in GET_AND_HEAD:
            # Keep URLs with the same ids in step. For example, after a turn's result has shown that the turn
            # ended, its trace must not show it as still running.
            path_ids = tuple(RANDOM_PART.findall(target.partition("?")[0]))
            position = sequence.take(self._latest_read.get(path_ids, 0))
            if path_ids and request.method == "GET":
                self._latest_read[path_ids] = max(position, self._latest_read.get(path_ids, 0))
        else:
            position = sequence.take(0)
            self._resume_after(position, body)
        return self._recorded_response(self._exchanges[position], request.idle_timeout)

    def _resume_after(self, position: int, body: bytes) -> None:
        for recorded, live in paired_ids(
            self._exchanges[position].entry.request.json(), Message(body=body).json()
        ):
            # Accept only ids without special characters, because they are inserted into recorded responses
            # without escaping.
            if all(RANDOM_PART.search(str(each)) for each in (recorded, live)) and _is_plain(str(live)):
                self._to_recorded.add(live, recorded)
                self._to_live.add(recorded, live)
        self._latest_read.clear()
        for sequence in self._sequences.values():
            if self._exchanges[sequence.positions[0]].entry.method in GET_AND_HEAD:
                sequence.next = bisect_right(sequence.positions, position)

    def _recorded_response(self, exchange: RecordedExchange, idle_timeout: float | None) -> UpstreamResponse:
        entry = exchange.entry
        headers = [("Cache-Control", "no-store")]
        for name, value in entry.response.headers_for_decoded_body():
            if name.lower() == "location":
                if (path := _path_on(exchange.origin, value)) is None:
                    return _not_in_capture(
                        "The recorded response redirects to another site, which is not allowed."
                    )
                value = self._to_live.in_target(path)
            if name.lower() not in _STALE_HEADERS:
                headers.append((name, value))
        body = self._to_live.in_text((entry.response.body or b"").decode("latin-1")).encode("latin-1")
        status = 200 if entry.status == 304 else entry.status
        return _StoredResponse(status, headers, body, entry.response.lost_data, idle_timeout)

    def _unrecorded(self, target: str) -> UpstreamResponse:
        if target.partition("?")[0] != SESSION_PATH or self.caller is None:
            return _not_in_capture("The capture holds no response to this request.")
        # The capture has no usable login check, for example because it began after the page had loaded. Make
        # up a response.
        actor = {
            "id": self.caller.id,
            "username": "recorded-caller",
            "role": next(iter(self.caller.roles), ""),
        }
        response = json_response({"authenticated": True, "actor": actor, "oidc": {"enabled": False}})
        return _StoredResponse(200, response.headers, bytes(response.body))

    async def close(self) -> None:
        pass


def _can_serve(exchange: RecordedExchange) -> bool:
    entry = exchange.entry
    # A 304 without a body cannot be served: the visitor's browser may not have the cached copy.
    return (
        not exchange.skip_reason
        and exchange.outcome.verdict == "forward"
        and bool(entry.status != 304 or entry.response.body)
    )


def _workspace_owner(exchanges: list[RecordedExchange]) -> str:
    """Return the id of the recorded workspace's owner. The workbench shows a workspace only to its owner."""
    for exchange in exchanges:
        if exchange.target.startswith("/v1/workbench/workspace"):
            match exchange.entry.response.json():
                case {"workspace": {"ownerUserId": str(owner)}} | {"ownerUserId": str(owner)}:
                    return owner
    return "recorded-caller"


def _key(method: str, target: str) -> Hashable:
    """Return a request's lookup key. It ignores the query's order, its secrets and the cache-busting `_`."""
    path, _, query = target.partition("?")
    fields = [field for field in parse_qsl(query) if field[0] != "_" and not is_secret_parameter(field[0])]
    return method, unquote(path).rstrip("/"), tuple(sorted(fields))


def _is_plain(text: str) -> bool:
    return len(text) <= 200 and text.isascii() and text.replace("_", "").replace("-", "").isalnum()


def _path_on(origin: str, location: str) -> str | None:
    if parts := split_url(location):
        if parts[0] != origin:
            return None
        location = parts[1]
    # Reject paths that a browser would read as `//host`. Browsers drop a tab, and treat a backslash as a
    # slash.
    return location if location.startswith("/") and location[1:2] not in ("/", "\\", "\t") else None


def _not_in_capture(message: str) -> UpstreamResponse:
    response = json_response({"error": {"code": "not_in_capture", "message": message}})
    return _StoredResponse(404, response.headers, bytes(response.body))


async def _read_body(request: UpstreamRequest) -> bytes:
    if request.body is None or isinstance(request.body, bytes):
        return request.body or b""
    body = bytearray()
    async for piece in request.body:
        body += piece[: MAX_BODY_BYTES - len(body)]
    return bytes(body)
