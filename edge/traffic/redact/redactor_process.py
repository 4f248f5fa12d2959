"""Running a `Redactor` in a child process.

Searching a body can take seconds per megabyte, and a regular expression holds the global interpreter lock
(GIL) while it runs. In a thread, one long build log would stall every request that the edge is serving.
"""

import pickle
import subprocess
import sys
from contextlib import suppress
from typing import IO, Any, cast

from edge.logins.credentials import DEFAULT_NAMES, CredentialNames
from edge.traffic import CaptureError
from edge.traffic.formats.codings import too_large
from edge.traffic.formats.entries import MAX_BODY_BYTES, Entry
from edge.traffic.redact.redactor import Redactor

# A mask is longer than a short secret, so redaction can multiply the size of a body.
MAX_REDACTED_BYTES = 2 * MAX_BODY_BYTES
_CHILD = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as module; module.serve()"


class RedactorProcess:
    """The parent's side. The child exits when its stdin closes, so it does not outlive a killed edge."""

    def __init__(self, names: CredentialNames = DEFAULT_NAMES) -> None:
        self._names = names
        self._start()

    def _start(self) -> None:
        try:
            self._child = subprocess.Popen(
                [sys.executable, "-c", _CHILD, *sys.path],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                # A traceback might quote a secret.
                stderr=subprocess.DEVNULL,
                # Keep Ctrl-C from reaching the child: the edge still needs it for the entries that are
                # waiting.
                start_new_session=True,
            )
        except OSError as error:
            raise CaptureError(f"the redactor process cannot start: {error.strerror}") from None
        self._round_trip(self._names)

    def redact(self, entry: Entry) -> Entry:
        """Redact an entry in the child, which is restarted if it has exited. Raises `CaptureError`."""
        if self._child.poll() is not None:
            self.close()
            self._start()
        if not isinstance(redacted := self._round_trip(entry), Entry):
            raise CaptureError(f"an entry could not be redacted ({redacted})")
        return redacted

    def _round_trip(self, message: Entry | CredentialNames) -> Any:
        try:
            _send(message, cast(IO[bytes], self._child.stdin))
            return pickle.load(cast(IO[bytes], self._child.stdout))
        except (OSError, EOFError, pickle.UnpicklingError):
            self.close()
            raise CaptureError("the redactor process has ended") from None

    def kill(self) -> None:
        """Kill the child. Safe to call from any thread: a `redact` call that is waiting fails at once."""
        self._child.kill()

    def close(self) -> None:
        with suppress(BrokenPipeError), self._child:
            self.kill()
        self._child.wait()


def _send(value: object, pipe: IO[bytes]) -> None:
    pickle.dump(value, pipe)
    pipe.flush()


def _without_oversized_bodies(entry: Entry) -> Entry:
    for message in (entry.request, entry.response):
        if len(message.body or b"") > MAX_REDACTED_BYTES:
            message.body, message.missing_reason = None, f"{too_large(MAX_REDACTED_BYTES)} once cleaned"
    return entry


def serve() -> None:
    """The child's main loop. The first message has the logins' names, and its reply means "ready".

    The loop ends with `EOFError` when the parent closes the pipe.
    """
    redactor = Redactor(names=pickle.load(sys.stdin.buffer))
    _send(None, sys.stdout.buffer)
    while True:
        entry = pickle.load(sys.stdin.buffer)
        try:
            result: Entry | str = _without_oversized_bodies(redactor.redact(entry))
        except Exception as error:
            result = type(error).__name__
        _send(result, sys.stdout.buffer)
