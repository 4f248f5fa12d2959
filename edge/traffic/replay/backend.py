"""A backend that answers from a capture, so that a recorded visit opens in the real workbench.

Each address has its own list of recorded answers, given out in order; the last one repeats. So a page that
only polls sees the visit unfold. A write moves every list to the moment after the recorded write, and from
then on the ids that the browser made up stand in for the recorded ones.
"""

import asyncio
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from http.client import responses
from urllib.parse import parse_qsl, unquote

from edge.gate.responses import json_response
from edge.gate.settings import SESSION_PATH
from edge.gate.upstream import UpstreamRequest, UpstreamResponse, UpstreamTimeout
from edge.http.messages import Headers
from edge.logins.caller import Caller
from edge.logins.credentials import Credential, PresentedCredentials
from edge.logins.identify import Identified
from edge.traffic import CaptureError
from edge.traffic.formats.entries import MAX_BODY_BYTES, READS, Message, split_url
from edge.traffic.formats.inference import named_caller
from edge.traffic.redact.secrets import is_secret_parameter
from edge.traffic.replay.capture import SOMEBODY, Call, Capture
from edge.traffic.replay.ids import RANDOM_PART, Renames, paired_ids

# They would describe another moment, or make a browser keep what is about to change.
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
class _Stored:
    """An `UpstreamResponse` from memory. A stream that the recorder cut goes silent and times out."""

    status: int
    headers: Headers
    body: bytes
    is_cut: bool = False
    idle_timeout: float | None = None
    was_read: bool = False

    @property
    def reason(self) -> str:
        return responses.get(self.status, "")

    def whole(self) -> bytes | None:
        return None if self.was_read or self.is_cut else self.body

    async def read(self) -> bytes:
        piece, self.was_read = b"" if self.was_read else self.body, True
        if self.is_cut and not piece:
            # Breaking the connection at once could discard events that the client has not read yet.
            await asyncio.wait([asyncio.Future[None]()], timeout=self.idle_timeout)
            raise UpstreamTimeout("the capture holds only the first events of this stream")
        return piece

    def close(self) -> None:
        pass


@dataclass(slots=True)
class _Answers:
    # Places in the visit.
    places: list[int] = field(default_factory=list)
    next: int = 0

    def take(self, not_before: int) -> int:
        self.next = min(max(self.next, bisect_left(self.places, not_before)) + 1, len(self.places))
        return self.places[self.next - 1]


class KnownCaller:
    """An `Identity` that checks nothing: whoever calls is `caller`."""

    def __init__(self, caller: Caller | None = None) -> None:
        self.caller = caller

    async def identify(self, presented: PresentedCredentials, client: str) -> Identified | None:
        return Identified(self.caller, None) if self.caller else None

    def signed_in(self, cookie: Credential) -> None:
        pass

    def signed_out(self, presented: PresentedCredentials) -> None:
        pass


class RecordedBackend:
    """An `Upstream`, and in `identity` the `Identity` that takes every visitor for the recorded caller."""

    def __init__(self, capture: Capture) -> None:
        calls = [call for call in capture.calls if _can_serve(call)]
        if not calls:
            raise CaptureError(f"{capture.name} holds no answer from a backend")
        callers = Counter(call.caller for call in calls if call.caller not in (None, SOMEBODY))
        named = (named_caller(call.entry, call.target) for call in calls)
        self.caller = (callers.most_common(1)[0][0] if callers else None) or next(filter(None, named), None)
        self.other_callers = max(0, len(callers) - 1)
        self._calls = [call for call in calls if self._belongs_to_the_visit(call)]
        self.caller = self.caller or Caller(_owner(calls), "user")
        self.identity = KnownCaller(self.caller)
        self._answers = defaultdict[Hashable, _Answers](_Answers)
        for place, call in enumerate(self._calls):
            self._answers[_key(call.entry.method, call.target)].places.append(place)
        self._to_recorded, self._to_live = Renames(), Renames()
        # The latest place that was read, by the ids in its path.
        self._reached: dict[tuple[str, ...], int] = {}

    @property
    def size(self) -> int:
        return len(self._calls)

    def _belongs_to_the_visit(self, call: Call) -> bool:
        if call.target.partition("?")[0] == SESSION_PATH:
            # Told that nobody is signed in, the workbench would leave for the identity provider.
            return self.caller is not None and named_caller(call.entry, call.target) == self.caller
        return call.caller in (None, SOMEBODY, self.caller)

    async def send(self, request: UpstreamRequest) -> UpstreamResponse:
        body = await _read_body(request)
        target = self._to_recorded.in_target(request.target)
        answers = self._answers.get(_key(request.method, target))
        if answers is None and request.method == "HEAD":
            gets = self._answers.get(_key("GET", target))
            # On a copy, so that it uses up no poll.
            answers = gets and _Answers(gets.places, gets.next)
        if answers is None:
            return self._unrecorded(target)
        if request.method in READS:
            # Once a turn's result has said that it ended, its trace must not say that it still runs.
            subject = tuple(RANDOM_PART.findall(target.partition("?")[0]))
            place = answers.take(self._reached.get(subject, 0))
            if subject and request.method == "GET":
                self._reached[subject] = max(place, self._reached.get(subject, 0))
        else:
            place = answers.take(0)
            self._resume_after(place, body)
        return self._answer(self._calls[place], request.idle_timeout)

    def _resume_after(self, place: int, body: bytes) -> None:
        for recorded, live in paired_ids(self._calls[place].entry.request.json(), Message(body=body).json()):
            # Only plain ids, since they are put into recorded answers as they are.
            if all(RANDOM_PART.search(str(each)) for each in (recorded, live)) and _is_plain(str(live)):
                self._to_recorded.add(live, recorded)
                self._to_live.add(recorded, live)
        self._reached.clear()
        for answers in self._answers.values():
            if self._calls[answers.places[0]].entry.method in READS:
                answers.next = bisect_right(answers.places, place)

    def _answer(self, call: Call, idle_timeout: float | None) -> UpstreamResponse:
        entry = call.entry
        headers = [("Cache-Control", "no-store")]
        for name, value in entry.answer.headers_for_decoded_body():
            if name.lower() == "location":
                if (path := _path_on(call.origin, value)) is None:
                    return _missing("The recorded answer leads to another site, which is not visited.")
                value = self._to_live.in_target(path)
            if name.lower() not in _STALE_HEADERS:
                headers.append((name, value))
        body = self._to_live.in_text((entry.answer.body or b"").decode("latin-1")).encode("latin-1")
        status = 200 if entry.status == 304 else entry.status
        return _Stored(status, headers, body, entry.answer.lost_data, idle_timeout)

    def _unrecorded(self, target: str) -> UpstreamResponse:
        if target.partition("?")[0] != SESSION_PATH or self.caller is None:
            return _missing("The capture holds no answer to this request.")
        # The capture began after the page had loaded.
        actor = {"id": self.caller.id, "username": "recorded-caller", "role": self.caller.role}
        answer = json_response({"authenticated": True, "actor": actor, "oidc": {"enabled": False}})
        return _Stored(200, answer.headers, answer.body)

    async def close(self) -> None:
        pass


def _can_serve(call: Call) -> bool:
    entry = call.entry
    # Today's browser may not hold the copy that a 304 refers to.
    return (
        not call.gap and call.outcome.verdict == "forward" and bool(entry.status != 304 or entry.answer.body)
    )


def _owner(calls: list[Call]) -> str:
    """The workbench shows a workspace only to its owner."""
    for call in calls:
        if call.target.startswith("/v1/workbench/workspace"):
            match call.entry.answer.json():
                case {"workspace": {"ownerUserId": str(owner)}} | {"ownerUserId": str(owner)}:
                    return owner
    return "recorded-caller"


def _key(method: str, target: str) -> Hashable:
    """The query counts, but not its order, its secrets, or the `_` that defeats caches."""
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
    # Browsers drop a tab, read a backslash as a slash, and take two slashes for the start of a host.
    return location if location.startswith("/") and location[1:2] not in ("/", "\\", "\t") else None


def _missing(message: str) -> UpstreamResponse:
    answer = json_response({"error": {"code": "not_in_capture", "message": message}})
    return _Stored(404, answer.headers, answer.body)


async def _read_body(request: UpstreamRequest) -> bytes:
    if request.body is None or isinstance(request.body, bytes):
        return request.body or b""
    body = bytearray()
    async for piece in request.body:
        body += piece[: MAX_BODY_BYTES - len(body)]
    return bytes(body)
