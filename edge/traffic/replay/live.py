"""Replaying a capture against a running edge, one request at a time, in the recorded order."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from edge.gate.responses import SERVICE_ID
from edge.logins.credentials import DEFAULT_NAMES
from edge.traffic import CaptureError
from edge.traffic.formats.entries import GET_AND_HEAD, Message, split_url
from edge.traffic.redact.redactor import Redactor
from edge.traffic.replay import LIVE_TIMEOUT_SECONDS, LIVE_WAIT_SECONDS
from edge.traffic.replay.callers import RecordedCallers
from edge.traffic.replay.capture import Capture, RecordedExchange
from edge.traffic.replay.compare import PROGRESS_FIELDS, JsonComparer, in_progress
from edge.traffic.replay.logins import CannotSend, LiveLogin, LiveLogins, ReplayCredentials
from edge.traffic.replay.refusals import Refusal, is_failure, refusal_of
from edge.traffic.replay.report import EntryResult, ReplayReport
from edge.traffic.replay.request_builder import LiveRequest, RequestBuilder
from edge.traffic.replay.target import LiveTarget, NoResponse, TargetUnreachable
from edge.traffic.replay.write_guard import WriteGuard

ALWAYS_COMPARED = ("content-type", "location")
MAX_DIFFERENCES = 10
_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 1.0


@dataclass(frozen=True, slots=True)
class LiveOptions:
    allow_writes: bool = False
    credentials: ReplayCredentials = field(default_factory=ReplayCredentials)
    headers: tuple[str, ...] = ()
    # Names of JSON fields that are not compared.
    ignore: frozenset[str] = frozenset()
    timeout: float = LIVE_TIMEOUT_SECONDS
    # Seconds to wait for work that had ended in the capture to end in the replay, or for a rate limit to
    # expire.
    wait: float = LIVE_WAIT_SECONDS


class _ParsedResponse(NamedTuple):
    status: int
    message: Message
    json: Any

    @property
    def in_progress(self) -> bool:
        return self.status == 202 or in_progress(self.json)

    @property
    def rate_limit_seconds(self) -> int | None:
        """`Retry-After`, if the edge's own rate limit refused the request before the backend saw it."""
        match self.status, self.json, self.message.header("retry-after"):
            case 429, {"serviceId": name}, seconds if name == SERVICE_ID and re.fullmatch(
                "[0-9]{1,6}", seconds
            ):
                return int(seconds)
        return None


def replay_live(
    capture: Capture, url: str, options: LiveOptions, on_progress: Callable[[], object] = lambda: None
) -> ReplayReport:
    """`capture` must be read with `bodies=True`.

    Raises `CaptureError` if the target cannot be reached, or a credential's label fits no recorded caller.
    """
    results = []
    with closing(LiveTarget(url, options.timeout)) as target:
        replayer = _LiveReplayer(target, options, capture)
        for exchange in capture.exchanges:
            results.append(replayer.replay(exchange))
            on_progress()
    given = "given" if options.credentials.labels else None
    notes = capture.notes(given, remedy="--api-key-file or --cookie-file")
    if replayer.guard.trusted_a_label:
        notes.append("The target does not say whose a login is, so refused writes went by the files' labels.")
    unsent = replayer.first_unsent_write
    if unsent and any(result.differences for result in results[results.index(unsent) :]):
        which = f"The write in entry {unsent.entry} was" if options.allow_writes else "Writes were"
        notes.append(f"{which} not sent, so later answers may differ for that reason alone.")
    return ReplayReport.of(capture, target.origin, results, notes)


class _LiveReplayer:
    def __init__(self, target: LiveTarget, options: LiveOptions, capture: Capture) -> None:
        self._target = target
        self._options = options
        callers = RecordedCallers(capture)
        self._logins = LiveLogins(capture, callers, options.credentials)
        self._builder = RequestBuilder(target.origin, self._logins)
        self.guard = WriteGuard(callers, self._logins, self._get)
        self._shows_cookies = not capture.lacks_credentials
        names = capture.exchanges[-1].names if capture.exchanges else DEFAULT_NAMES
        self._redact = Redactor(options.credentials.secrets(names), names).redact_text
        self._has_connected = False
        self._gave_up_on: set[str] = set()
        self.first_unsent_write: EntryResult | None = None

    def replay(self, exchange: RecordedExchange) -> EntryResult:
        entry, result = exchange.entry, EntryResult.of(exchange)
        is_read = entry.method in GET_AND_HEAD
        if not (is_read or self._options.allow_writes):
            return self._skip_unsent(exchange, "a write; --allow-writes sends it")
        if exchange.skip_reason:
            return self._skip_unsent(exchange, exchange.skip_reason)
        recorded = _ParsedResponse(entry.status, entry.response, entry.response.json())
        if recorded.rate_limit_seconds is not None:
            return result.skip("refused by a rate limit, which depends on timing")
        refusal = None if is_read else refusal_of(exchange, recorded.json, shows_cookies=self._shows_cookies)
        may_have_written = not is_read and refusal in (None, Refusal.REDIRECT)
        try:
            login = self.guard.login_for(exchange, refusal) if refusal else self._logins.choose(exchange)
            request = self._builder.request(exchange, login)
            live = (
                self._poll_until_ended(request)
                if is_read and not recorded.in_progress
                else self._send(request)
            )
        except CannotSend as reason:
            return self._skip_unsent(exchange, str(reason)) if may_have_written else result.skip(str(reason))
        except NoResponse as error:
            if isinstance(error, TargetUnreachable) and not self._has_connected:
                raise CaptureError(str(error)) from None
            if may_have_written:
                self.guard.note_accepted(exchange, None, ran=False)
            return result.differ(f"status {recorded.status} -> {error}")
        if may_have_written:
            self.guard.note_accepted(exchange, login, ran=not is_failure(live.status, live.json))
        if max(recorded.status, live.status) < 400:
            self._builder.learn(exchange, recorded.json, live.message, live.json)
            self._logins.learn_cookie(exchange, login, live.message)
        if differences := _first_few(self._differences(exchange, recorded, live)):
            if is_read and recorded.in_progress and live.status // 100 == recorded.status // 100:
                return result.skip("recorded while work was running, so its answer depends on timing")
            return result.differ(*differences)
        if live.message.body is None:
            return result.skip(f"the live response's body could not be read: {live.message.missing_reason}")
        return result

    def _skip_unsent(self, exchange: RecordedExchange, reason: str) -> EntryResult:
        result = EntryResult.of(exchange).skip(reason)
        # A write that failed in the recording changed nothing, so it cannot explain later differences.
        if exchange.entry.method not in GET_AND_HEAD and exchange.entry.status < 400:
            self.first_unsent_write = self.first_unsent_write or result
            self.guard.note_accepted(exchange, None, ran=False)
        return result

    def _get(self, path: str, login: LiveLogin) -> tuple[int, Message]:
        response = self._send(LiveRequest("GET", path, [("Accept", "application/json")], b"", login))
        return response.status, response.message

    def _send(self, request: LiveRequest) -> _ParsedResponse:
        """Send a request, and retry once if the edge's rate limit refuses it.

        A replay sends a day's requests in seconds, so it hits rate limits that the users did not.
        """
        response = self._send_once(request)
        if (seconds := response.rate_limit_seconds) is None or seconds > self._options.wait:
            return response
        time.sleep(seconds)
        return self._send_once(request)

    def _send_once(self, request: LiveRequest) -> _ParsedResponse:
        login = request.login
        headers = request.headers + ([login.credential.as_header()] if login else [])
        status, message = self._target.send(request.method, request.target, headers, request.body)
        if login:
            login.follow_renewal(request.method, request.target, message)
        self._has_connected = True
        return _ParsedResponse(status, message, message.json())

    def _poll_until_ended(self, request: LiveRequest) -> _ParsedResponse:
        deadline, pause = time.monotonic() + self._options.wait, _FIRST_PAUSE_SECONDS
        while (response := self._send(request)).in_progress and request.target not in self._gave_up_on:
            if time.monotonic() + pause > deadline:
                self._gave_up_on.add(request.target)
                break
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
        return response

    def _differences(
        self, exchange: RecordedExchange, recorded: _ParsedResponse, live: _ParsedResponse
    ) -> Iterator[str]:
        # A recorded 304 means only that the browser's cached copy was valid, so a live 200 is no difference.
        # The capture may hold that copy as the body.
        refreshed = recorded.status == 304 and live.status == 200
        if recorded.status != live.status and not refreshed:
            yield f"status {self._status(recorded)} -> {self._status(live)}"
            return
        ignored = self._options.ignore | (PROGRESS_FIELDS if recorded.in_progress else frozenset())
        comparer = JsonComparer(ignored, self._redact)
        for name in (
            dict.fromkeys((*ALWAYS_COMPARED, *self._options.headers)) if recorded.status != 304 else ()
        ):
            old, new = _header(recorded, name, exchange.origin), _header(live, name, self._target.origin)
            if not comparer.equivalent(self._builder.id_map.in_target(old), new, name):
                yield f"{name}: {comparer.show(old or None, name)} -> {comparer.show(new or None, name)}"
        if recorded.json is None or live.status == 304 or live.message.body is None:
            return
        if live.json is None:
            yield "the body is no longer JSON"
        else:
            yield from comparer.differences(self._builder.id_map.in_json(recorded.json), live.json)

    def _status(self, response: _ParsedResponse) -> str:
        match response.json:
            case {"error": {"code": str(code)}}:
                return f"{response.status} {self._redact(code)[:80]}"
        return str(response.status)


def _first_few(differences: Iterator[str]) -> list[str]:
    shown = list(islice(differences, MAX_DIFFERENCES))
    hidden = sum(1 for _ in differences)
    return [*shown, f"... and {hidden:,} more"] if hidden else shown


def _header(response: _ParsedResponse, name: str, origin: str) -> str:
    if name == "content-type":
        return response.message.media_type
    value = ", ".join(value for key, value in response.message.headers if key.lower() == name)
    parts = split_url(value)
    return parts[1] if parts and parts[0] == origin else value
