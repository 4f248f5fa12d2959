"""Cleaning a capture that another tool saved."""

import sys
import tempfile
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from edge.traffic import CaptureError
from edge.traffic.formats.entries import Entry, Unusable
from edge.traffic.formats.files import read_entries
from edge.traffic.formats.har import About
from edge.traffic.formats.writer import HarFile, cannot_write
from edge.traffic.redact.redactor import Cleaner


@dataclass(slots=True)
class Redaction:
    entries: int = 0
    secrets: int = 0
    # Bodies that could not be searched.
    bodies_left_out: int = 0
    broken: list[Unusable] = field(default_factory=list)


def redact_file(source: Path, destination: Path) -> Redaction:
    """`destination` appears whole or not at all, and may be `source`. Raises `CaptureError`."""
    if source.exists() and not source.is_file():
        raise CaptureError(f"cannot read {source}: it is not a regular file")
    cleaner, about = Cleaner(), About()
    # Twice, because a secret may stand unnamed in an entry before the one that gives it away.
    for entry in read_entries(source, about):
        if isinstance(entry, Entry):
            cleaner.clean(entry)
    done = Redaction(secrets=cleaner.removed)
    try:
        with tempfile.TemporaryDirectory(dir=destination.parent, prefix=".redacting-") as folder:
            draft = Path(folder) / "draft.har"
            # The tool's name stays, since it tells a replay what the tool leaves out.
            creator = cleaner.text(about.creator[:100]), cleaner.text(about.creator_version[:100])
            with closing(HarFile(draft, creator, limit=sys.maxsize)) as file:
                _copy(source, cleaner, file, done)
                file.lost = min(max(0, about.lost) + about.cut_short, 10**11)
                file.seal()
            draft.replace(destination)
    except OSError as error:
        raise cannot_write(destination, error) from None
    return done


def _copy(source: Path, cleaner: Cleaner, file: HarFile, done: Redaction) -> None:
    for entry in read_entries(source, About()):
        if isinstance(entry, Unusable):
            done.broken.append(entry)
            continue
        cleaned = cleaner.clean(entry)
        file.add(cleaned)
        done.entries += 1
        for before, after in ((entry.request, cleaned.request), (entry.answer, cleaned.answer)):
            done.bodies_left_out += before.body is not None and after.body is None
