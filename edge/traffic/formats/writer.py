"""Writing HAR, one entry per line, so that the file is valid JSON after each entry."""

import json
import os
import sys
from base64 import b64encode
from contextlib import suppress
from datetime import UTC, datetime
from http.client import responses
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from edge import __version__
from edge.logins.credentials import COOKIE
from edge.policies.core.forwarding import Delivery
from edge.traffic import CaptureError
from edge.traffic.formats import jsonstream
from edge.traffic.formats.entries import (
    DELIVERY_KEYS,
    FORMAT_VERSION,
    Entry,
    GateInfo,
    Message,
    compact_json,
    to_bytes,
)
from edge.traffic.formats.har import charset

MAX_FILE_BYTES = 2**30
_OPENING = b'{"log":{"_hwlab":{"version":%d},' % FORMAT_VERSION
# The count has a fixed width, so that it can be updated in place even when the disk is full.
_CLOSING = b'\n],"_hwlabLost":%12d}}\n'
_CLOSING_BYTES = len(_CLOSING % 0)
_BLOCK_BYTES = 2**16


class FileFull(Exception):
    pass


def cannot_write(path: Path, error: OSError) -> CaptureError:
    cause = "another process is recording to it" if isinstance(error, BlockingIOError) else error.strerror
    return CaptureError(f"cannot write {path}: {cause or 'it is not a regular file'}")


class HarFile:
    """A HAR file that is open for appending. An existing capture of ours is continued.

    Each new entry overwrites the closing brackets, and is followed by new ones.
    """

    def __init__(
        self, path: Path, creator: tuple[str, str] = ("hwlab-edge", __version__), limit: int = MAX_FILE_BYTES
    ) -> None:
        """Raises `OSError`, or `CaptureError` if the file holds something else."""
        self._limit = limit
        self.lost = 0
        flags = os.O_RDWR | os.O_CREAT | getattr(os, "O_BINARY", 0)
        self._file = os.fdopen(os.open(path, flags, 0o600), "r+b", buffering=0)
        try:
            self._start_or_resume(path, creator)
        except BaseException:
            self._file.close()
            raise

    def _start_or_resume(self, path: Path, creator: tuple[str, str]) -> None:
        if sys.platform != "win32":
            import fcntl

            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if size := self._file.seek(0, os.SEEK_END):
            if (
                self._read(0, len(_OPENING)) != _OPENING
                or self._read(0, _BLOCK_BYTES).find(b'"entries":[\n') < 0
            ):
                raise CaptureError(f"{path} exists, and is not a capture that this release can add to")
            self._end = self._end_of_entries(size)
        else:
            log_fields = {
                "version": "1.2",
                "creator": {"name": creator[0], "version": creator[1]},
                "pages": [],
            }
            head = _OPENING + to_bytes(compact_json(log_fields))[1:-1] + b',"entries":['
            self._write(0, head + _CLOSING % 0)
            self._end = len(head)
        self._empty = self._read(self._end - 1, 1) == b"["
        self.write_closing()

    def _end_of_entries(self, size: int) -> int:
        """Return the offset at which the last complete entry ends, and set `lost` from the file.

        If the previous writer was killed in the middle of a line, that line is discarded.
        """
        closing = self._read(size - _CLOSING_BYTES, _CLOSING_BYTES)
        count = closing.partition(b":")[2][:12].strip()
        if count.isdigit() and closing == _CLOSING % int(count):
            self.lost = int(count)
            return size - _CLOSING_BYTES
        self.lost = 1
        # Search backwards for the newline before the last line. The file's last byte is skipped, because it
        # may be the newline after that line.
        for end in range(size - 1, 0, -_BLOCK_BYTES):
            start = max(0, end - _BLOCK_BYTES)
            if (at := self._read(start, end - start).rfind(b"\n")) >= 0:
                return self._end_of_line(start + at, size)
        return size - 1

    def _end_of_line(self, newline: int, size: int) -> int:
        line = self._read(newline, size - newline).rstrip(b",\n")
        try:
            json.loads(line)
        except (ValueError, RecursionError):
            return newline - (self._read(newline - 1, 1) == b",")
        return newline + len(line)

    def add(self, entry: Entry) -> None:
        """Append an entry. On `FileFull`, `CaptureError` or `OSError`, the file is left unchanged."""
        line = (b"\n" if self._empty else b",\n") + _serialize(entry)
        if self._end + len(line) + _CLOSING_BYTES > self._limit:
            raise FileFull
        try:
            self._write(self._end, line + _CLOSING % self.lost)
        except OSError:
            with suppress(OSError):
                self.write_closing()
            raise
        self._end += len(line)
        self._empty = False

    def write_closing(self) -> None:
        """Rewrite the closing brackets with the current `lost` count. This needs no new disk space."""
        self._file.truncate(self._end + _CLOSING_BYTES)
        self._write(self._end, _CLOSING % self.lost)

    def close(self) -> None:
        self._file.close()

    def _read(self, at: int, size: int) -> bytes:
        self._file.seek(at)
        return self._file.read(size)

    def _write(self, at: int, data: bytes) -> None:
        self._file.seek(at)
        rest = memoryview(data)
        while rest:
            rest = rest[self._file.write(rest) :]


def _serialize(entry: Entry) -> bytes:
    """Return the entry as JSON. Raises `CaptureError` if masks and escapes made it too long to read back."""
    text, limit = compact_json(_entry(entry)), jsonstream.MAX_VALUE_CHARS
    if len(text) > limit:
        raise CaptureError(f"entry {entry.number} would be longer than {limit:,} characters once cleaned")
    return to_bytes(text)


def _entry(entry: Entry) -> dict[str, Any]:
    """Build a HAR entry. Its `cookies` and `queryString` are derived from the redacted headers and URL."""
    request, response = entry.request, entry.response
    milliseconds = round(entry.seconds * 1000, 3)
    query = parse_qsl(entry.url.partition("?")[2], keep_blank_values=True)
    cookies = [
        pair for name, value in request.headers if name.lower() == "cookie" for pair in value.split(";")
    ]
    issued = [value.partition(";")[0] for name, value in response.headers if name.lower() == "set-cookie"]
    return {
        "startedDateTime": datetime.fromtimestamp(entry.started, UTC).isoformat(timespec="microseconds"),
        "time": milliseconds,
        "request": {
            "method": entry.method,
            "url": entry.url,
            **_head(request, cookies),
            "queryString": [{"name": name, "value": value} for name, value in query],
            # mitmproxy's HAR reader requires `text` in every `postData`.
            **({"postData": {"text": "", **_body(request, "_encoding")}} if request.body != b"" else {}),
        },
        "response": {
            "status": entry.status,
            "statusText": responses.get(entry.status, ""),
            **_head(response, issued),
            "content": {
                "size": len(response.body) if response.body is not None else response.size,
                **_body(response, "encoding"),
            },
            "redirectURL": response.header("location"),
        },
        "cache": {},
        "timings": {"send": 0, "wait": milliseconds, "receive": 0},
        **({"_hwlab": _gate_info(entry.gate_info)} if entry.gate_info else {}),
    }


def _head(message: Message, cookies: list[str]) -> dict[str, Any]:
    pairs = (cookie.strip().partition("=") for cookie in cookies)
    return {
        "httpVersion": "HTTP/1.1",
        "headers": [{"name": name, "value": value} for name, value in message.headers],
        "cookies": [{"name": name, "value": value} for name, _, value in pairs],
        "headersSize": -1,
        "bodySize": message.size,
    }


def _body(message: Message, encoding_field: str) -> dict[str, Any]:
    """Build the fields of `content` or `postData`.

    HAR 1.2 defines `encoding` only for responses, and custom fields must start with an underscore. So
    `encoding_field` is `_encoding` for a request.
    """
    fields = {"mimeType": message.header("content-type")}
    if message.missing_reason:
        fields["_hwlabGap"] = message.missing_reason
    if message.body is None:
        return fields
    try:
        return fields | {"text": message.body.decode(charset(message))}
    except (LookupError, ValueError):
        return fields | {"text": b64encode(message.body).decode(), encoding_field: "base64"}


def _gate_info(gate_info: GateInfo) -> dict[str, Any]:
    caller = gate_info.caller
    return gate_info.outcome._asdict() | {
        "role": next(iter(caller.roles), "") if caller else None,
        **({"roles": caller.roles} if caller and len(caller.roles) > 1 else {}),
        "actorId": caller.id if caller else None,
        "checked": gate_info.checked,
        "incidental": gate_info.incidental,
        "client": gate_info.client,
        "publicOrigin": gate_info.public_origin,
        **{
            name: value
            for name, value, default in zip(DELIVERY_KEYS, gate_info.delivery, Delivery(), strict=True)
            if value != default
        },
        **({"cookieName": gate_info.cookie_name} if gate_info.cookie_name != COOKIE else {}),
        **({"keySchemes": gate_info.key_schemes} if gate_info.key_schemes else {}),
    }
