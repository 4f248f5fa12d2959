"""An exchange as the recorder holds it in memory, until it becomes an `Entry`."""

import time
from collections.abc import Iterable
from itertools import chain
from sys import getsizeof

from edge.gate.context import RequestContext
from edge.http.messages import Headers
from edge.http.origins import is_host
from edge.logins.credentials import CredentialNames
from edge.policies import Access, Verdict
from edge.policies.core.forwarding import Delivery
from edge.traffic.formats.codings import too_large, with_decoded_body
from edge.traffic.formats.entries import (
    OWN_FILE,
    Entry,
    GateInfo,
    GateOutcome,
    Message,
    ascii_target,
)
from edge.traffic.formats.inference import INCIDENTAL_CODES

MEMORY_FULL = "the recorder's memory was full"
# Estimates of memory overhead, rounded up: the objects of one exchange, and the tuple and list slot of one
# header.
_EXCHANGE_BYTES = 2048
_HEADER_BYTES = 72


class _PendingMessage:
    """A request or response being recorded. Once its body is truncated, further chunks are only counted."""

    __slots__ = ("_head_bytes", "_limit", "data", "message")

    def __init__(self, headers: Iterable[tuple[str, str]], limit: int) -> None:
        self.message = Message(pairs := list(headers))
        self.data = bytearray()
        self._limit = limit
        self._head_bytes = sum(map(getsizeof, chain.from_iterable(pairs))) + _HEADER_BYTES * len(pairs)

    @property
    def memory_bytes(self) -> int:
        return self._head_bytes + getsizeof(self.data)

    def add(self, piece: bytes) -> None:
        self.message.size += len(piece)
        if not self.message.missing_reason:
            self.data += piece[: self._limit - len(self.data)]
            if self.message.size > self._limit:
                self.truncate(self._limit, too_large(self._limit))

    def truncate(self, size: int, missing_reason: str) -> None:
        """Keep the first `size` bytes of an event stream. Drop any other body, since a part of it is useless.

        The buffer is replaced with a slice, because `del` may not free its memory.
        """
        self.data = self.data[: size if self.message.is_event_stream else 0]
        self.message.missing_reason = missing_reason

    def decoded(self, *, whole: bool) -> Message:
        return with_decoded_body(self.message, bytes(self.data), whole=whole, limit=self._limit)


class PendingEntry:
    def __init__(
        self, context: RequestContext, public_origin: str | None, max_body: int, names: CredentialNames
    ) -> None:
        request = context.request
        self._method, self._target, self._secure = request.method, request.target, request.secure
        self._is_local = context.decision.verdict is Verdict.LOCAL
        self._public_origin, self._max_body = public_origin, max_body
        self._names = names
        self._started, self._started_monotonic = time.time(), time.monotonic()
        self._status = 0
        self.request, self.response = (
            _PendingMessage(request.headers.items(), max_body),
            _PendingMessage((), max_body),
        )

    @property
    def memory_bytes(self) -> int:
        """An estimate of the memory that this exchange uses."""
        return (
            _EXCHANGE_BYTES + getsizeof(self._target) + self.request.memory_bytes + self.response.memory_bytes
        )

    def begin_response(self, status: int, headers: Headers) -> None:
        self._status, self.response = status, _PendingMessage(headers, self._max_body)

    def end(self, context: RequestContext, whole: bool) -> None:
        """The gate's decision is read only at the end, because an admitted upload can still be refused."""
        self._whole, self._seconds = whole, time.monotonic() - self._started_monotonic
        self._gate_info = _gate_info(context, self._public_origin, self._names)

    def shrink(self) -> bool:
        """Free at least half of the larger body. Return False if there is no body data left to free."""
        larger = max(self.request, self.response, key=lambda each: len(each.data))
        if size := len(larger.data):
            larger.truncate(size // 2, MEMORY_FULL)
        return size > 0

    def entry(self) -> Entry:
        """Build the `Entry`, after `end`. This decompresses the bodies, so keep it off the event loop."""
        host = self.request.message.header("host")
        origin = f"{'https' if self._secure else 'http'}://{host if is_host(host) else 'unknown.invalid'}"
        return Entry(
            0,
            self._started,
            self._seconds,
            self._method,
            (self._public_origin or origin) + ascii_target(self._target),
            self.request.decoded(whole=self._upload_is_whole()),
            self._status,
            self._decoded_response(),
            self._gate_info,
        )

    def _decoded_response(self) -> Message:
        message = self.response.message
        if self._is_local and message.size and message.media_type != "application/json":
            return Message(message.headers, None, message.size, OWN_FILE)
        return self.response.decoded(whole=self._whole)

    def _upload_is_whole(self) -> bool:
        message = self.request.message
        length = message.header("content-length")
        if length.isascii() and length.isdigit() and len(length) <= 20:
            return int(length) == message.size
        accepted = self._gate_info.outcome.verdict != "refuse" and 0 < self._status < 400
        return accepted or not message.header("transfer-encoding")


def _gate_info(context: RequestContext, public_origin: str | None, names: CredentialNames) -> GateInfo:
    decision, caller = context.decision, context.caller
    route, code = decision.route, decision.code
    guarded = route is not None and route.access is Access.AUTHENTICATED
    locked_out = guarded and caller is None and code == "rate_limited"
    broken_upload = code == "bad_request" and context.admitted
    return GateInfo(
        GateOutcome(decision.verdict.value, decision.status, code, route.id if route else None),
        caller,
        checked=caller is not None or code == "unauthenticated",
        incidental=code in INCIDENTAL_CODES or locked_out or broken_upload,
        client=context.client,
        public_origin=public_origin,
        delivery=decision.delivery or Delivery(),
        cookie_name=names.cookie,
        key_schemes=names.extra_schemes,
    )
