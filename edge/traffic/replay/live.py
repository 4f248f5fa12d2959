"""Replaying a capture against a running edge, one request at a time, in the recorded order."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from edge.gate.responses import SERVICE_ID
from edge.traffic import CaptureError
from edge.traffic.formats.entries import READS, Message, split_url
from edge.traffic.redact.redactor import Cleaner
from edge.traffic.replay.capture import Call, Capture
from edge.traffic.replay.compare import PROGRESS_FIELDS, Comparison, in_progress
from edge.traffic.replay.report import Report, Result
from edge.traffic.replay.request_builder import CannotSend, Logins, Resender, Resent
from edge.traffic.replay.target import NoAnswer, Target, Unreachable

ALWAYS_COMPARED = ("content-type", "location")
MAX_DIFFERENCES = 10
_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 1.0


@dataclass(frozen=True, slots=True)
class LiveOptions:
    allow_writes: bool = False
    logins: Logins = field(default_factory=Logins)
    headers: tuple[str, ...] = ()
    # Names of JSON fields.
    ignore: frozenset[str] = frozenset()
    timeout: float = 30
    # For work that had ended in the capture to end now, or for a rate limit to pass.
    wait: float = 60


class _Answer(NamedTuple):
    status: int
    message: Message
    json: Any

    @property
    def in_progress(self) -> bool:
        return self.status == 202 or in_progress(self.json)

    @property
    def limited_for(self) -> int | None:
        """Seconds, if the edge itself refused for a rate limit. Then the backend has not seen the request."""
        match self.status, self.json, self.message.header("retry-after"):
            case 429, {"serviceId": name}, seconds if name == SERVICE_ID and re.fullmatch(
                "[0-9]{1,6}", seconds
            ):
                return int(seconds)
        return None


def replay_live(
    capture: Capture, url: str, options: LiveOptions, on_progress: Callable[[], object] = lambda: None
) -> Report:
    """`capture` must have been read with its bodies. Raises `CaptureError` if the target is not there."""
    results = []
    with closing(Target(url, options.timeout)) as target:
        player = _Player(target, options, hides_logins=capture.hides_logins)
        for call in capture.calls:
            results.append(player.play(call))
            on_progress()
    logins = options.logins
    has_login = logins.api_key or logins.cookie or logins.password
    notes = capture.notes("given" if has_login else None, remedy="--api-key-file or --cookie-file")
    unsent = player.first_unsent_write
    if unsent and any(result.differences for result in results[results.index(unsent) :]):
        which = f"The write in entry {unsent.entry} was" if options.allow_writes else "Writes were"
        notes.append(f"{which} not sent, so later answers may differ for that reason alone.")
    return Report.of(capture, target.origin, results, notes)


class _Player:
    def __init__(self, target: Target, options: LiveOptions, *, hides_logins: bool) -> None:
        self._target = target
        self._options = options
        self._resender = Resender(target.origin, options.logins, hides_logins=hides_logins)
        given = options.logins.api_key, options.logins.cookie, options.logins.password
        self._clean = Cleaner(known=filter(None, given)).text
        self._has_connected = False
        self._gave_up_on: set[str] = set()
        self.first_unsent_write: Result | None = None

    def play(self, call: Call) -> Result:
        entry, result = call.entry, Result.of(call)
        is_read = entry.method in READS
        if not (is_read or self._options.allow_writes):
            return self._leave_out(call, "a write; --allow-writes sends it")
        if call.gap:
            return self._leave_out(call, call.gap)
        then = _Answer(entry.status, entry.answer, entry.answer.json())
        if then.limited_for is not None:
            return result.skip("refused by a rate limit, which depends on timing")
        try:
            request = self._resender.request(call)
            now = self._ask_until_ended(request) if is_read and not then.in_progress else self._ask(request)
        except CannotSend as reason:
            return self._leave_out(call, str(reason))
        except NoAnswer as error:
            if isinstance(error, Unreachable) and not self._has_connected:
                raise CaptureError(str(error)) from None
            return result.differ(f"status {then.status} -> {error}")
        if max(then.status, now.status) < 400:
            self._resender.learn(call, then.json, now.message, now.json)
        if differences := _first_few(self._differences(call, then, now)):
            if is_read and then.in_progress and now.status // 100 == then.status // 100:
                return result.skip("recorded while work was running, so its answer depends on timing")
            return result.differ(*differences)
        if now.message.body is None:
            return result.skip(f"today's body could not be read: {now.message.gap}")
        return result

    def _leave_out(self, call: Call, reason: str) -> Result:
        result = Result.of(call).skip(reason)
        # A write that was refused changed nothing.
        if call.entry.method not in READS and call.entry.status < 400:
            self.first_unsent_write = self.first_unsent_write or result
        return result

    def _ask(self, request: Resent) -> _Answer:
        """A replay sends a day's requests in seconds, so it meets rate limits that the users did not."""
        answer = self._ask_once(request)
        if (seconds := answer.limited_for) is None or seconds > self._options.wait:
            return answer
        time.sleep(seconds)
        return self._ask_once(request)

    def _ask_once(self, request: Resent) -> _Answer:
        status, message = self._target.ask(*request)
        self._has_connected = True
        return _Answer(status, message, message.json())

    def _ask_until_ended(self, request: Resent) -> _Answer:
        deadline, pause = time.monotonic() + self._options.wait, _FIRST_PAUSE_SECONDS
        while (answer := self._ask(request)).in_progress and request.target not in self._gave_up_on:
            if time.monotonic() + pause > deadline:
                self._gave_up_on.add(request.target)
                break
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
        return answer

    def _differences(self, call: Call, then: _Answer, now: _Answer) -> Iterator[str]:
        # A 304 says only that the browser's copy was still good; that copy may be in the capture.
        refreshed = then.status == 304 and now.status == 200
        if then.status != now.status and not refreshed:
            yield f"status {self._status(then)} -> {self._status(now)}"
            return
        ignored = self._options.ignore | (PROGRESS_FIELDS if then.in_progress else frozenset())
        comparison = Comparison(ignored, self._clean)
        for name in dict.fromkeys((*ALWAYS_COMPARED, *self._options.headers)) if then.status != 304 else ():
            old, new = _header(then, name, call.origin), _header(now, name, self._target.origin)
            if not comparison.alike(self._resender.renames.in_target(old), new, name):
                yield f"{name}: {comparison.show(old or None, name)} -> {comparison.show(new or None, name)}"
        if then.json is None or now.status == 304 or now.message.body is None:
            return
        if now.json is None:
            yield "the body is no longer JSON"
        else:
            yield from comparison.differences(self._resender.renames.in_json(then.json), now.json)

    def _status(self, answer: _Answer) -> str:
        match answer.json:
            case {"error": {"code": str(code)}}:
                return f"{answer.status} {self._clean(code)[:80]}"
        return str(answer.status)


def _first_few(differences: Iterator[str]) -> list[str]:
    shown = list(islice(differences, MAX_DIFFERENCES))
    hidden = sum(1 for _ in differences)
    return [*shown, f"... and {hidden:,} more"] if hidden else shown


def _header(answer: _Answer, name: str, origin: str) -> str:
    if name == "content-type":
        return answer.message.media_type
    value = ", ".join(value for key, value in answer.message.headers if key.lower() == name)
    parts = split_url(value)
    return parts[1] if parts and parts[0] == origin else value
