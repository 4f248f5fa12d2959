"""Recording a server's traffic.

On the event loop a tap only keeps the pieces that pass. A thread decodes each exchange, has it cleaned, and
writes it once it has ended, so a secret that came in two pieces is whole when it is looked for. When the
cleaning or the disk cannot keep up, entries are left out and counted; no request waits.
"""

import logging
import threading
import time
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue

from edge.gate.messages import Admission
from edge.gate.origin import is_host
from edge.gate.upstream import Headers
from edge.policies import Access, Verdict
from edge.traffic import CaptureError
from edge.traffic.cleaning_process import CleaningProcess
from edge.traffic.codings import from_wire
from edge.traffic.entries import MAX_BODY_BYTES, Entry, Message, Outcome, Ruling, ascii_target
from edge.traffic.evidence import INCIDENTAL_CODES
from edge.traffic.writer import MAX_FILE_BYTES, FileFull, HarFile, cannot_write

log = logging.getLogger(__name__)

# For the bodies of all exchanges that are open or waiting to be written.
MAX_HELD_BYTES = 128 * 2**20
MAX_WAITING = 10_000
CLOSE_SECONDS = 10
_LOG_GAP_SECONDS = 60
_TOO_FAST = "requests come faster than they can be written"


class Recording:
    """A `Recorder`. Raises `CaptureError` if the file cannot be begun."""

    def __init__(
        self,
        path: Path,
        public_origin: str | None = None,
        *,
        max_body: int = MAX_BODY_BYTES,
        max_file: int = MAX_FILE_BYTES,
    ) -> None:
        self.public_origin = public_origin
        self.max_body = max_body
        self._max_file = max_file
        try:
            self._file = HarFile(path, limit=max_file)
        except OSError as error:
            raise cannot_write(path, error) from None
        try:
            self._cleaner = CleaningProcess()
        except CaptureError:
            self._file.close()
            raise
        self._waiting = SimpleQueue["_Tap | None"]()
        # Each count is written by one thread alone: the first two by the loop, the others by the writer.
        self._taken = self._turned_away = 0
        self._released = self._failed = 0
        self._lost_before = self._file.lost
        self._full = self._hurry = False
        self._quiet_until = float("-inf")
        self._thread = threading.Thread(target=self._run, name="recorder", daemon=True)
        self._thread.start()

    def __call__(self, admission: Admission) -> "_Tap":
        return _Tap(self, admission)

    def reserve(self, size: int) -> bool:
        if self._full or self._taken - self._released + size > MAX_HELD_BYTES:
            return False
        self._taken += size
        return True

    def submit(self, tap: "_Tap") -> None:
        if self._waiting.qsize() < MAX_WAITING:
            self._waiting.put(tap)
        else:
            self._taken -= tap.held
            self._turned_away += 1

    def close(self) -> None:
        """Write what is waiting, for a bounded time."""
        self._waiting.put(None)
        self._thread.join(CLOSE_SECONDS)
        self._hurry = True
        self._cleaner.kill()
        self._thread.join(CLOSE_SECONDS)

    def _run(self) -> None:
        while tap := self._waiting.get():
            if problem := self._write(tap):
                self._failed += 1
            elif self._file.lost < self._lost():
                problem = _TOO_FAST
            self._released += tap.held
            del tap
            if problem:
                self._note_losses(problem)
        if self._file.lost < self._lost():
            self._note_losses(_TOO_FAST)
        self._cleaner.close()
        self._file.close()

    def _write(self, tap: "_Tap") -> str | None:
        try:
            if self._full:
                raise FileFull
            if self._hurry:
                return "the edge is stopping"
            self._file.add(self._cleaner.clean(tap.entry()))
        except FileFull:
            self._full = True
            return f"it has reached its limit of {self._max_file:,} bytes"
        except OSError as error:
            return error.strerror or "the disk failed"
        except CaptureError as error:
            return str(error)
        # One odd exchange must not end the recording.
        except Exception as error:
            return f"an entry could not be written ({type(error).__name__})"
        return None

    def _lost(self) -> int:
        return self._lost_before + self._turned_away + self._failed

    def _note_losses(self, problem: str) -> None:
        self._file.lost = self._lost()
        with suppress(OSError):
            self._file.seal()
        if time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + _LOG_GAP_SECONDS
            log.warning("the capture is missing requests, %d so far: %s", self._file.lost, problem)


class _Pieces:
    __slots__ = ("data", "size")

    def __init__(self) -> None:
        self.data = bytearray()
        self.size = 0

    def add(self, piece: bytes, recording: Recording) -> None:
        unbroken = len(self.data) == self.size
        self.size += len(piece)
        kept = piece[: recording.max_body - len(self.data)]
        if unbroken and recording.reserve(len(kept)):
            self.data += kept

    def message(self, headers: Headers, whole: bool, limit: int) -> Message:
        whole = whole and len(self.data) == self.size
        return from_wire(Message(headers, size=self.size), bytes(self.data), whole=whole, limit=limit)


class _Tap:
    def __init__(self, recording: Recording, admission: Admission) -> None:
        self._recording = recording
        self._admission = admission
        self._started, self._began = time.time(), time.monotonic()
        self._upload, self._download = _Pieces(), _Pieces()
        self._status = 0
        self._headers: Headers = ()

    @property
    def held(self) -> int:
        return len(self._upload.data) + len(self._download.data)

    def request_body(self, piece: bytes) -> None:
        self._upload.add(piece, self._recording)

    def answer_head(self, status: int, reason: str, headers: Headers) -> None:
        self._status, self._headers = status, list(headers)

    def answer_body(self, piece: bytes) -> None:
        self._download.add(piece, self._recording)

    def end(self, whole: bool) -> None:
        self._whole, self._seconds = whole, time.monotonic() - self._began
        self._recording.submit(self)

    def entry(self) -> Entry:
        request = self._admission.request
        host = request.headers.get("Host", "")
        origin = f"{'https' if request.secure else 'http'}://{host if is_host(host) else 'unknown.invalid'}"
        return Entry(
            0,
            self._started,
            self._seconds,
            request.method,
            (self._recording.public_origin or origin) + ascii_target(request.target),
            self._request(),
            self._status,
            self._answer(),
            self._ruling(),
        )

    def _answer(self) -> Message:
        size = self._download.size
        is_local = self._admission.decision.verdict is Verdict.LOCAL
        if is_local and size and Message(self._headers).media_type != "application/json":
            return Message(self._headers, None, size, "it is one of the edge's own files")
        return self._download.message(self._headers, self._whole, self._recording.max_body)

    def _request(self) -> Message:
        headers = self._admission.request.headers
        length = headers.get("Content-Length", "")
        if length.isascii() and length.isdigit() and len(length) <= 20:
            whole = int(length) == self._upload.size
        else:
            answered = self._admission.refusal is None and 0 < self._status < 400
            whole = answered or "Transfer-Encoding" not in headers
        return self._upload.message(list(headers.items()), whole, self._recording.max_body)

    def _ruling(self) -> Ruling:
        admission = self._admission
        decision, caller = admission.decision, admission.caller
        route, code = decision.route, decision.code
        guarded = route is not None and route.access is Access.AUTHENTICATED
        locked_out = guarded and caller is None and code == "rate_limited"
        broken_upload = code == "bad_request" and bool(admission.headers)
        return Ruling(
            Outcome(decision.verdict.value, decision.status, code, route.id if route else None),
            caller,
            checked=caller is not None or code == "unauthenticated",
            incidental=code in INCIDENTAL_CODES or locked_out or broken_upload,
            client=admission.client,
            public_origin=self._recording.public_origin,
        )
