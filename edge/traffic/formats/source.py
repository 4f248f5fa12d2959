"""Opening a traffic file and detecting its format. Nothing seeks, so the file may be a pipe."""

import codecs
import gzip
import json
import os
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum, auto
from io import BufferedIOBase, BufferedReader, RawIOBase
from pathlib import Path
from typing import TYPE_CHECKING

import orjson

from edge.traffic import CaptureError
from edge.traffic.formats.log_lines import NOT_A_REQUEST, parse_line

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

# Called with the bytes read so far, and the size of the file, which is None for a pipe.
Progress = Callable[[int, int | None], None]

# The format is detected from this much of the file.
HEAD_BYTES = 2**19
# What may surround a log's line. Logs that were joined with `cat` have a BOM in the middle.
LINE_PADDING = " \t\n\ufeff"
_LINE_END = re.compile("[\r\n]")
_READ_BYTES = 2**18
_GZIP = b"\x1f\x8b"
# An IPv6 address at the start of a log line also begins with digits and a colon.
_FLOW_START = re.compile(rb"(?![0-9A-Fa-f:.]+[ ,%])\d{1,12}:")
_HAR_START = re.compile(r'\{\s*"log"\s*:\s*\{')
_JSON_ARRAY_START = re.compile(r'\[\s*\{\s*"')
_OPENAPI_KEY = re.compile(r"""^["']?(?:openapi|swagger)["']?\s*:""", re.MULTILINE)
_ARCHIVES = {
    "a zip archive": re.compile(rb"PK\x03\x04"),
    "compressed with zlib, as a .zhar file is": re.compile(rb"\x78[\x01\x5e\x9c\xda]"),
    "compressed with zstd": re.compile(rb"\x28\xb5\x2f\xfd"),
    "compressed with xz": re.compile(rb"\xfd7zXZ"),
    "compressed with bzip2": re.compile(rb"BZh\d1AY"),
    # With the NUL of POSIX's or GNU's form, because a log may have the word at that offset.
    "a tar archive": re.compile(rb".{257}ustar(?:  )?\x00", re.DOTALL),
}


class Kind(Enum):
    # Or other JSON, which the HAR reader refuses with the cause.
    HAR = auto()
    FLOWS = auto()
    LOG = auto()
    # Lines of JSON, or any other text, with no request in the head. A log may still have some further on.
    JSON_LINES = auto()
    OTHER = auto()


class Source:
    """An open file. `stream` is at its start, and is decompressed if the file is gzipped."""

    def __init__(self, path: Path, progress: Progress | None = None) -> None:
        """Raises `CaptureError`. Read `stream` inside `reading()`, which closes the file."""
        self.path = path
        with _errors_named(path):
            self._file = path.open("rb")
            try:
                self._detect(progress)
            except BaseException:
                self._file.close()
                raise

    def _detect(self, progress: Progress | None) -> None:
        size = os.fstat(self._file.fileno()).st_size or None
        self._raw = _Peeked(self._file, progress and (lambda done: progress(done, size)))
        self.gzipped = self._raw.head.startswith(_GZIP)
        if self.gzipped:
            self._raw = _Peeked(gzip.GzipFile(fileobj=BufferedReader(self._raw)))
        self.head = self._raw.head
        self.stream = BufferedReader(self._raw, _READ_BYTES)
        for what, magic in _ARCHIVES.items():
            if magic.match(self.head):
                raise CaptureError(f"it is {what}; decompress it, or export the session as HAR")
        if self.cut_short and not self.head:
            raise CaptureError("it is a gzip archive that is cut short before its first line")
        self.kind = _kind(self.head)

    @property
    def cut_short(self) -> bool:
        """Whether the gzip data ended early. It is known once `stream` is read to its end."""
        return self._raw.cut_short

    @contextmanager
    def reading(self) -> Iterator[None]:
        with self._file, _errors_named(self.path):
            yield


def is_traffic(path: Path) -> bool:
    """Whether the file is for `open_traffic`, and not an OpenAPI document. Only its head is read.

    A pipe counts as traffic, since a look would use it up. So does a file that cannot be read or is an
    archive: opening it gives the cause.
    """
    try:
        if not path.is_file():
            return True
        source = Source(path)
    except (CaptureError, OSError):
        return True
    with source.reading():
        text = _text(source.head)
    if source.gzipped or source.kind is Kind.FLOWS or _HAR_START.match(text) or is_json_array(source.head):
        return True
    if source.kind is Kind.HAR:
        return path.suffix.lower() == ".har"
    # A document's description may quote a log line, and a whole document may be one line of JSON.
    return not _OPENAPI_KEY.search(text) and (
        source.kind is Kind.LOG or (source.kind is Kind.JSON_LINES and "\n{" in text)
    )


def log_encoding(head: bytes) -> str:
    """Windows PowerShell saves a command's output as UTF-16."""
    return "utf-16" if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"


def is_json_array(head: bytes) -> bool:
    """Log viewers export their records as one array."""
    return _JSON_ARRAY_START.match(_text(head)) is not None


def _text(head: bytes) -> str:
    return head.decode(log_encoding(head), "replace").lstrip()


def _kind(head: bytes) -> Kind:
    if _FLOW_START.match(head):
        return Kind.FLOWS
    if _HAR_START.match(text := _text(head)):
        return Kind.HAR
    # As `read_log` splits them. `splitlines` would also split at U+0085 and U+2028, which JSON may hold.
    lines = [line.strip(LINE_PADDING) for line in _LINE_END.split(text)]
    if any(parse_line(line) != NOT_A_REQUEST for line in lines):
        return Kind.LOG
    if _is_log_record(lines[0]):
        return Kind.JSON_LINES
    # HAR may also be UTF-32, or UTF-16 with no BOM.
    start = head.decode(json.detect_encoding(head), "replace").lstrip()
    return Kind.HAR if start.startswith("{") or not start else Kind.OTHER


def _is_log_record(line: str) -> bool:
    try:
        value = orjson.loads(line)
    except ValueError:
        return False
    return isinstance(value, dict) and not isinstance(value.get("log"), dict)


class _Peeked(RawIOBase):
    """A stream whose `head` has been read, and which still gives its bytes from the start."""

    def __init__(self, file: BufferedIOBase, on_read: Callable[[int], None] | None = None) -> None:
        self._file, self._on_read, self._done = file, on_read, 0
        self.cut_short = False
        head = bytearray()
        while len(head) < HEAD_BYTES and (data := self._next(HEAD_BYTES - len(head))):
            head += data
        self.head = bytes(head)

    def _next(self, size: int) -> bytes:
        try:
            # `read` would lose what it had decompressed when it met the end of a cut file.
            return b"" if self.cut_short else self._file.read1(size)
        except EOFError:
            self.cut_short = True
            return b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer", /) -> int:
        view = memoryview(buffer)
        data = self.head[self._done : self._done + len(view)] or self._next(len(view))
        view[: len(data)] = data
        self._done += len(data)
        if self._on_read:
            self._on_read(self._done)
        return len(data)


@contextmanager
def _errors_named(path: Path) -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, zlib.error):
        raise CaptureError(f"cannot read {path}: its gzip data is damaged") from None
    except OSError as error:
        raise CaptureError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise CaptureError(f"cannot read {path}: it is not UTF-8 text; save it as UTF-8") from None
    except CaptureError as error:
        raise CaptureError(f"cannot read {path}: {error}") from None
