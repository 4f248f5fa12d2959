"""Redacting a whole capture file, usually one that another tool saved."""

import sys
import tempfile
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from edge.logins.credentials import DEFAULT_NAMES, CredentialNames
from edge.traffic import CaptureError
from edge.traffic.formats.entries import Entry, UnusableEntry
from edge.traffic.formats.files import read_entries
from edge.traffic.formats.har import FileInfo
from edge.traffic.formats.writer import HarFile, cannot_write
from edge.traffic.redact.redactor import Redactor


@dataclass(slots=True)
class RedactionSummary:
    entries: int = 0
    secrets: int = 0
    # Bodies that could not be searched.
    bodies_left_out: int = 0
    broken: list[UnusableEntry] = field(default_factory=list)


def redact_file(source: Path, destination: Path, names: CredentialNames = DEFAULT_NAMES) -> RedactionSummary:
    """Write a redacted copy. `destination` is replaced atomically, and may be `source`.

    Raises `CaptureError`.
    """
    if source.exists() and not source.is_file():
        raise CaptureError(f"cannot read {source}: it is not a regular file")
    redactor, file_info = Redactor(names=names), FileInfo()
    # This first pass only collects secrets. A secret may appear without a revealing name in an entry before
    # the one that identifies it.
    for entry in read_entries(source, file_info):
        if isinstance(entry, Entry):
            redactor.redact(entry)
    summary = RedactionSummary(secrets=redactor.masked_count)
    try:
        with tempfile.TemporaryDirectory(dir=destination.parent, prefix=".redacting-") as folder:
            temporary = Path(folder) / "draft.har"
            # Keep the name of the tool that saved the capture. A replay uses it to know what that tool omits.
            creator = (
                redactor.redact_text(file_info.creator[:100]),
                redactor.redact_text(file_info.creator_version[:100]),
            )
            with closing(HarFile(temporary, creator, limit=sys.maxsize)) as file:
                _copy(source, redactor, file, summary)
                file.lost = min(max(0, file_info.lost) + file_info.truncated, 10**11)
                file.write_closing()
            temporary.replace(destination)
    except OSError as error:
        raise cannot_write(destination, error) from None
    return summary


def _copy(source: Path, redactor: Redactor, file: HarFile, summary: RedactionSummary) -> None:
    for entry in read_entries(source, FileInfo()):
        if isinstance(entry, UnusableEntry):
            summary.broken.append(entry)
            continue
        redacted = redactor.redact(entry)
        file.add(redacted)
        summary.entries += 1
        for before, after in ((entry.request, redacted.request), (entry.response, redacted.response)):
            summary.bodies_left_out += before.body is not None and after.body is None
