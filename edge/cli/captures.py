"""The capture flags of the commands that serve. `edge.traffic` is loaded only if one of them is used."""

import logging
from contextlib import AsyncExitStack, ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from edge.cli.flags import flag
from edge.gate.recording import Recorder
from edge.gate.settings import GateSettings, StartError
from edge.logins.credentials import CredentialNames
from edge.logins.settings import credential_names

if TYPE_CHECKING:
    from edge.traffic.replay.backend import RecordedBackend

log = logging.getLogger("edge.capture")


record_flag = flag("record", "FILE", "Append the traffic to this HAR file, with secrets redacted.")
upstream_capture_flag = flag(
    "upstream_capture", "FILE", "Respond from this capture, not a backend. Every client is signed in."
)


def open_recorder(
    stack: AsyncExitStack | ExitStack, file: str | None, settings: GateSettings
) -> Recorder | None:
    """Start recording to `file`, if given. Recording ends when `stack` closes. Raises `StartError`."""
    if not file:
        return None
    from edge.traffic import CaptureError
    from edge.traffic.record.recording import Recording

    try:
        recording = Recording(Path(file), settings.public_origin, names=credential_names(settings))
    except CaptureError as error:
        raise StartError(str(error)) from error
    stack.callback(recording.close)
    log.info("recording to %s", file)
    return recording


def open_recorded_backend(file: str | None, names: CredentialNames) -> "RecordedBackend | None":
    """Load `file`, if given, as a backend. Raises `StartError`."""
    if not file:
        return None
    from edge.traffic import CaptureError
    from edge.traffic.replay.backend import RecordedBackend
    from edge.traffic.replay.capture import read_capture

    try:
        capture = read_capture(Path(file), bodies=True, names=names)
        backend = RecordedBackend(capture)
    except CaptureError as error:
        raise StartError(str(error)) from error
    log.warning("responding from %s; anyone who reaches this port sees its %d responses", file, backend.size)
    if capture.file_info.lost or capture.file_info.truncated or capture.incomplete_bodies:
        log.warning("the recorder left out some requests or bodies, so the visit may be incomplete")
    if capture.chosen_host:
        log.info("the capture has several hosts; showing %a", capture.chosen_host)
    if backend.other_callers:
        log.info(
            "the capture has %d callers; showing the one with the most requests", backend.other_callers + 1
        )
    return backend
