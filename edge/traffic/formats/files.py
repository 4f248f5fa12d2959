"""Reading the entries of a capture, which is HAR or a mitmproxy flow file."""

import codecs
import json
from collections.abc import Iterator
from io import TextIOWrapper
from pathlib import Path

from edge.traffic import CaptureError
from edge.traffic.formats.entries import Entry, UnusableEntry
from edge.traffic.formats.flows import read_flows
from edge.traffic.formats.har import FileInfo, read_har
from edge.traffic.formats.jsonstream import JsonStream
from edge.traffic.formats.source import Kind, Source

MAX_ENTRIES = 2_000_000


def read_entries(path: Path, file_info: FileInfo) -> Iterator[Entry | UnusableEntry]:
    """Yield the entries in file order, holding only one in memory at a time. Raises `CaptureError`."""
    yield from entries_of(Source(path), file_info)


def entries_of(source: Source, file_info: FileInfo) -> Iterator[Entry | UnusableEntry]:
    with source.reading():
        for item in _read(source, file_info):
            if item.number > MAX_ENTRIES:
                raise CaptureError(f"it has more than {MAX_ENTRIES:,} entries")
            yield item


def _read(source: Source, file_info: FileInfo) -> Iterator[Entry | UnusableEntry]:
    if source.kind is Kind.LOG:
        raise CaptureError(
            "it is an access log, which holds no bodies or responses to send, serve or redact; this needs a "
            "HAR or mitmproxy flow file. A log goes with replay --policy, policy diff and policy draft"
        )
    if source.gzipped:
        raise CaptureError("it is a gzip archive; decompress it, or export the session as HAR")
    if source.kind is Kind.FLOWS:
        file_info.creator = "mitmproxy"
        yield from read_flows(source.stream)
        return
    encoding = json.detect_encoding(source.head)
    # Line ends are not translated, so that the limit on an entry counts the characters that are in the file.
    with TextIOWrapper(source.stream, encoding, _DROP_PARTIAL_CHARACTER, newline="") as text:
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
