"""Opening a capture file and detecting its format."""

import codecs
import json
import re
from collections.abc import Iterator
from io import BufferedReader, TextIOWrapper
from pathlib import Path

from edge.traffic import CaptureError
from edge.traffic.formats.entries import Entry, UnusableEntry
from edge.traffic.formats.flows import read_flows
from edge.traffic.formats.har import FileInfo, read_har
from edge.traffic.formats.jsonstream import JsonStream

MAX_ENTRIES = 2_000_000
_FLOW_START = re.compile(rb"\d{1,12}:")
_ARCHIVE_MAGIC = {b"\x1f\x8b": "gzip", b"PK\x03\x04": "zip"}


def read_entries(path: Path, file_info: FileInfo) -> Iterator[Entry | UnusableEntry]:
    """Yield the entries in file order, holding only one in memory at a time. Raises `CaptureError`."""
    try:
        with path.open("rb") as file:
            for item in _read(file, file_info):
                if item.number > MAX_ENTRIES:
                    raise CaptureError(f"it has more than {MAX_ENTRIES:,} entries")
                yield item
    except OSError as error:
        raise CaptureError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise CaptureError(f"cannot read {path}: it is not UTF-8 text; save it as UTF-8") from None
    except CaptureError as error:
        raise CaptureError(f"cannot read {path}: {error}") from None


def _read(file: BufferedReader, file_info: FileInfo) -> Iterator[Entry | UnusableEntry]:
    start = file.peek(16)[:16]
    if _FLOW_START.match(start):
        file_info.creator = "mitmproxy"
        yield from read_flows(file)
        return
    for magic, kind in _ARCHIVE_MAGIC.items():
        if start.startswith(magic):
            raise CaptureError(f"it is a {kind} archive; decompress it, or export the session as HAR")
    # Line ends are not translated, so that the limit on an entry counts the characters that are in the file.
    with TextIOWrapper(file, json.detect_encoding(start), _DROP_PARTIAL_CHARACTER, newline="") as text:
        stream = JsonStream(text)
        if not (first := stream.peek()):
            raise CaptureError("it is empty")
        if first != "{":
            raise CaptureError("it is neither HAR, which starts with {, nor a mitmproxy flow file")
        yield from read_har(stream, file_info)


def _drop_partial_character(error: UnicodeError) -> tuple[str, int]:
    """A codec error handler: a file that ends inside a character is truncated, not in another encoding."""
    if isinstance(error, UnicodeDecodeError) and error.reason == "unexpected end of data":
        return "", error.end
    raise error


_DROP_PARTIAL_CHARACTER = "hwlab-edge.drop-cut-character"
codecs.register_error(_DROP_PARTIAL_CHARACTER, _drop_partial_character)
