"""The recorder, and its thread that writes the capture file.

On the event loop, a tap only copies each exchange into the `Backlog`. When the exchange has ended, the writer
thread decodes it, has it redacted and writes it. Redaction therefore sees complete bodies, and finds a secret
that was split across two chunks. If redaction or the disk cannot keep up, data is dropped, counted and
logged. No request waits.
"""

import logging
import threading
import time
from contextlib import suppress
from pathlib import Path

from edge.gate.context import RequestContext
from edge.gate.recording import Tap
from edge.logins.credentials import DEFAULT_NAMES, CredentialNames
from edge.traffic import CaptureError
from edge.traffic.formats.entries import MAX_BODY_BYTES
from edge.traffic.formats.writer import MAX_FILE_BYTES, FileFull, HarFile, cannot_write
from edge.traffic.record.backlog import Backlog
from edge.traffic.record.pending import PendingEntry
from edge.traffic.redact.redactor_process import RedactorProcess

log = logging.getLogger(__name__)

# The memory limit for the heads and bodies of all exchanges that are open or waiting to be written.
MAX_BACKLOG_BYTES = 128 * 2**20
MAX_WAITING = 10_000
CLOSE_SECONDS = 10
_LOG_INTERVAL_SECONDS = 60
_STOPPING = "the edge is stopping"
_TOTALS = "entries written: %d, entries left out: %d, bodies cut or left out: %d"


class Recording:
    """A `Recorder` that writes HAR. Raises `CaptureError` if the file or the redactor cannot be set up."""

    def __init__(
        self,
        path: Path,
        public_origin: str | None = None,
        *,
        names: CredentialNames = DEFAULT_NAMES,
        max_body: int = MAX_BODY_BYTES,
        max_file: int = MAX_FILE_BYTES,
    ) -> None:
        self._public_origin = public_origin
        self._names = names
        self._max_body = max_body
        self._max_file = max_file
        try:
            self._file = HarFile(path, limit=max_file)
        except OSError as error:
            raise cannot_write(path, error) from None
        try:
            self._redactor = RedactorProcess(names)
        except CaptureError:
            self._file.close()
            raise
        self._backlog = Backlog(MAX_BACKLOG_BYTES, MAX_WAITING)
        self._written = self._incomplete_bodies = 0
        self._lost_before = self._file.lost
        # Warnings are throttled per cause, so that a frequent cause cannot hide a rare one, such as a full
        # disk.
        self._quiet_until: dict[str, float] = {}
        self._thread = threading.Thread(target=self._run, name="recorder", daemon=True)
        self._thread.start()

    def __call__(self, context: RequestContext) -> Tap:
        return self._backlog.open(
            context, PendingEntry(context, self._public_origin, self._max_body, self._names)
        )

    def close(self) -> None:
        """Write the waiting entries and stop. Blocks for at most twice `CLOSE_SECONDS`."""
        self._backlog.close()
        self._thread.join(CLOSE_SECONDS)
        self._backlog.stop(_STOPPING)
        self._redactor.kill()
        self._thread.join(CLOSE_SECONDS)
        # Unlike `Backlog.left_out`, this also counts an entry whose write is still blocked.
        left_out = self._backlog.opened - self._written
        level = logging.WARNING if left_out or self._incomplete_bodies else logging.INFO
        log.log(level, f"recording ended; {_TOTALS}", self._written, left_out, self._incomplete_bodies)

    def _run(self) -> None:
        while self._backlog.wait():
            if problem := self._write_next():
                self._backlog.note_loss(problem, entries=1)
            self._report_losses()
        # mitmproxy does not end the exchanges that are open when it stops.
        self._backlog.stop(_STOPPING)
        self._report_losses()
        self._redactor.close()
        self._file.close()

    def _write_next(self) -> str | None:
        """Write the next waiting entry. Return the cause if it had to be dropped, else None."""
        try:
            if pending := self._backlog.take():
                self._write(pending)
        except FileFull:
            self._backlog.stop(problem := f"it has reached its limit of {self._max_file:,} bytes")
            return problem
        except OSError as error:
            return error.strerror or "the disk failed"
        except CaptureError as error:
            return str(error)
        # An unexpected error in one exchange must not end the recording.
        except Exception as error:
            return f"an entry could not be written ({type(error).__name__})"
        return None

    def _write(self, pending: PendingEntry) -> None:
        self._file.add(entry := self._redactor.redact(pending.entry()))
        self._written += 1
        for message in (entry.request, entry.response):
            if message.lost_data:
                self._incomplete_bodies += 1
                self._backlog.note_loss(f"a body is not whole because {message.missing_reason}")

    def _report_losses(self) -> None:
        causes, left_out = self._backlog.take_causes(), self._backlog.left_out
        if self._file.lost < self._lost_before + left_out:
            self._file.lost = self._lost_before + left_out
            with suppress(OSError):
                self._file.write_closing()
        for cause in sorted(causes):
            if (now := time.monotonic()) >= self._quiet_until.get(cause, now):
                self._quiet_until[cause] = now + _LOG_INTERVAL_SECONDS
                totals = self._written, left_out, self._incomplete_bodies
                log.warning(f"the capture is missing data: %s; so far, {_TOTALS}", cause, *totals)
