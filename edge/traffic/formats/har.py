"""Reading HAR 1.2, including the ways in which real tools deviate from the specification."""

import re
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from operator import itemgetter
from typing import Any, TypeVar
from urllib.parse import urlencode

from edge.logins.caller import Caller
from edge.logins.credentials import COOKIE
from edge.logins.settings import is_token
from edge.policies.core.forwarding import Delivery
from edge.traffic import CaptureError
from edge.traffic.formats.codings import GZIP_MAGIC, with_decoded_body
from edge.traffic.formats.entries import (
    DELIVERY_KEYS,
    FORMAT_VERSION,
    Entry,
    GateInfo,
    GateOutcome,
    Message,
    UnusableEntry,
    to_bytes,
)
from edge.traffic.formats.jsonstream import BadJson, JsonStream, JsonValueTooLong, TruncatedJson

T = TypeVar("T")

FORM = "application/x-www-form-urlencoded"
NOT_SAVED = "the tool did not save it"
_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_CHARSET = re.compile(r"""charset=["']?([\w-]+)""", re.IGNORECASE)
_NAME_AND_VALUE = itemgetter("name", "value")
_MAX_TIMESTAMP = datetime(9999, 1, 1, tzinfo=UTC).timestamp()


@dataclass(slots=True)
class FileInfo:
    """A capture file's metadata. The reader fills it in, and it is complete once all entries are read."""

    creator: str = ""
    creator_version: str = ""
    written_by_us: bool = False
    # Exchanges that the recorder had to leave out.
    lost: int = 0
    # The file ends early, because the recorder was stopped in the middle of a write.
    truncated: bool = False


class BadEntry(Exception):
    """One entry is malformed. The rest of the file can still be read."""


def read_har(stream: JsonStream, file_info: FileInfo) -> Iterator[Entry | UnusableEntry]:
    count = 0
    try:
        for count, raw in enumerate(_raw_entries(stream, file_info), 1):
            try:
                yield _entry(count, raw)
            except BadEntry as error:
                yield UnusableEntry(count, f"a broken entry: {error}")
    except TruncatedJson:
        # Our recorder appends to its file, and can be killed during a write. Other tools write their file at
        # once, so a truncated one is a failed download or copy.
        if not file_info.written_by_us:
            raise CaptureError(f"it is cut short, after {count:,} whole entries; save it again") from None
        file_info.truncated = True
    except JsonValueTooLong as error:
        raise CaptureError(f"{error} (after {count:,} whole entries)") from None
    except BadJson as error:
        raise CaptureError(f"it is not valid JSON: {error} (after {count:,} whole entries)") from None


def _raw_entries(stream: JsonStream, file_info: FileInfo) -> Iterator[Any]:
    found = False
    for outer in stream.keys():  # noqa: SIM118
        if outer != "log" or stream.peek() != "{":
            stream.value()
            continue
        for key in stream.keys():  # noqa: SIM118
            if key == "entries" and stream.peek() == "[":
                found = True
                yield from stream.items()
            else:
                _read_log_field(file_info, key, stream.value())
    stream.end()
    if not found:
        raise CaptureError("it is JSON but not HAR: it has no list at log.entries")


def _read_log_field(file_info: FileInfo, key: str, value: Any) -> None:
    if key == "creator" and isinstance(value, dict):
        file_info.creator, file_info.creator_version = (
            str(value.get("name", "")),
            str(value.get("version", "")),
        )
    elif key == "_hwlabLost" and isinstance(value, int):
        file_info.lost = value
    elif key == "_hwlab":
        version = value.get("version") if isinstance(value, dict) else None
        if type(version) is not int or version < 1:
            raise CaptureError("log._hwlab.version is not a version number")
        if version > FORMAT_VERSION:
            raise CaptureError(
                f"its format is version {version} and this release reads up to {FORMAT_VERSION}; "
                "upgrade hwlab-edge"
            )
        file_info.written_by_us = True


def _field(parent: dict[str, Any], key: str, default: T) -> T:
    """Return a field with the type of `default`. Tools write null, or omit the field, if it is unknown."""
    value = parent.get(key)
    if value is None:
        return default
    if type(value) is not type(default):
        raise BadEntry(f"its {key} has the wrong type")
    return value


def _number(value: Any, limit: float = 2**53) -> float:
    """Return `value` if it is a number between 0 and `limit`, else 0. HAR uses -1 for an unknown number."""
    if isinstance(value, str) and value.isascii() and value.isdigit() and len(value) < 16:
        value = int(value)
    return value if isinstance(value, int | float) and 0 < value < limit else 0


def _entry(number: int, raw: Any) -> Entry:
    if not isinstance(raw, dict):
        raise BadEntry("it is not an object")
    request: dict[str, Any] = _field(raw, "request", {})
    response: dict[str, Any] = _field(raw, "response", {})
    method, url = _field(request, "method", "").strip().upper(), _field(request, "url", "").strip()
    if not url or not _TOKEN.fullmatch(method):
        raise BadEntry("it has no request with a method and a URL")
    gate_info = _gate_info(_field(raw, "_hwlab", {}))
    status = int(_number(response.get("status"), 1000))
    return Entry(
        number,
        _timestamp(_field(raw, "startedDateTime", "")),
        _number(raw.get("time")) / 1000,
        method,
        # A browser saves the URL's fragment although it never sent it. In an entry that the edge recorded, a
        # `#` really was part of the request.
        url if gate_info else url.partition("#")[0],
        _request(request),
        status,
        _response(response, bodiless=method == "HEAD" or status < 200 or status in (204, 304)),
        gate_info,
    )


def _timestamp(text: str) -> float:
    try:
        parsed = datetime.fromisoformat(text)
    except ValueError:
        return 0
    return _number(parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp(), _MAX_TIMESTAMP)


def _gate_info(raw: dict[str, Any]) -> GateInfo | None:
    if not raw:
        return None
    if (verdict := _field(raw, "verdict", "")) not in ("forward", "refuse", "local"):
        raise BadEntry("its verdict is unknown")
    code, route = _field(raw, "code", "") or None, _field(raw, "route", "") or None
    schemes: list[object] = _field(raw, "keySchemes", [])
    signed_in = raw.get("role") is not None
    roles: list[object] = _field(raw, "roles", []) or [_field(raw, "role", "")]
    caller = Caller(
        _field(raw, "actorId", ""), tuple(role for role in roles if role and isinstance(role, str))
    )
    return GateInfo(
        GateOutcome(verdict, _field(raw, "status", 0) or None, code, route),
        caller if signed_in else None,
        _field(raw, "checked", False),
        _field(raw, "incidental", False),
        _field(raw, "client", ""),
        _field(raw, "publicOrigin", "") or None,
        Delivery._make(_field(raw, *field) for field in zip(DELIVERY_KEYS, Delivery(), strict=True)),
        _name(_field(raw, "cookieName", "") or COOKIE),
        tuple(map(_name, schemes)),
    )


def _name(value: object) -> str:
    """A live replay writes these names into headers."""
    if not (isinstance(value, str) and is_token(value)):
        raise BadEntry("its cookie name or key scheme is malformed")
    return value


def _pairs(parent: dict[str, Any], key: str) -> list[tuple[str, str]]:
    items: list[Any] = _field(parent, key, [])
    try:
        pairs = [(item["name"], item.get("value")) for item in items]
    except (TypeError, KeyError):
        raise BadEntry(f"one of its {key} has no name") from None
    return [(str(name), "" if value is None else str(value)) for name, value in pairs]


def valid_headers(pairs: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Drop pseudo-headers and other invalid names, and split values that a tool joined with newlines."""
    headers = []
    for name, value in pairs:
        if not _TOKEN.fullmatch(name):
            continue
        if value.isprintable():
            headers.append((name, value))
        else:
            lines = (_CONTROL.sub("", line).strip() for line in value.split("\n"))
            headers += [(name, to_bytes(line).decode()) for line in lines if line]
    return headers


def _headers(raw: dict[str, Any]) -> list[tuple[str, str]]:
    """Return the valid headers of a request or a response.

    Headers take most of the reading time and are nearly always valid. So a fast path checks all of them at
    once, and only if that fails are they checked one by one.
    """
    with suppress(TypeError, KeyError, ValueError):
        pairs = list(map(_NAME_AND_VALUE, raw["headers"]))
        names, values = zip(*pairs, strict=True)
        if all(names) and _TOKEN.fullmatch("".join(names)) and "".join(values).isprintable():
            return pairs
    return valid_headers(_pairs(raw, "headers"))


def _request(raw: dict[str, Any]) -> Message:
    headers = _headers(raw)
    message = Message(headers)
    if raw.get("cookies") and not message.header("cookie") and (cookies := _pairs(raw, "cookies")):
        headers += valid_headers([("Cookie", "; ".join(map("=".join, cookies)))])
    message.size = int(_number(message.header("content-length")) or _number(raw.get("bodySize")))
    posted: dict[str, Any] = _field(raw, "postData", {})
    if not posted.get("text") and (params := _pairs(posted, "params")):
        if not _field(posted, "mimeType", FORM).lower().startswith(FORM):
            return Message(headers, None, message.size, NOT_SAVED)
        posted = {"mimeType": FORM, "text": urlencode(params, errors="replace")}
    _read_body(message, headers, posted, expected=message.size > 0)
    return message


def _response(raw: dict[str, Any], *, bodiless: bool) -> Message:
    headers = _headers(raw)
    message = Message(headers)
    if raw.get("cookies") and not message.header("set-cookie"):
        headers += valid_headers([("Set-Cookie", "=".join(cookie)) for cookie in _pairs(raw, "cookies")])
    content: dict[str, Any] = _field(raw, "content", {})
    length = message.header("content-length")
    message.size = int(_number(content.get("size")) or _number(length))
    known_empty = content.get("size") == 0 or length == "0" or content.get("text") == ""
    # Browsers save no body for a redirect, and clients do not use it, so it does not count as missing.
    expected = not (bodiless or message.header("location")) and (message.size > 0 or not known_empty)
    _read_body(message, headers, content, expected=expected)
    return message


def _read_body(
    message: Message, headers: list[tuple[str, str]], raw: dict[str, Any], *, expected: bool
) -> None:
    message.missing_reason = _field(raw, "_hwlabGap", "")
    if not (text := _field(raw, "text", "")):
        if expected or message.missing_reason:
            message.body, message.missing_reason = None, message.missing_reason or NOT_SAVED
        return
    if not message.header("content-type") and (kind := _field(raw, "mimeType", "")):
        headers += valid_headers([("Content-Type", kind)])
    if (_field(raw, "encoding", "") or _field(raw, "_encoding", "")).lower() == "base64":
        try:
            message.body = b64decode("".join(text.split()), validate=True)
        except ValueError:
            message.body, message.missing_reason = None, "its base64 is broken"
            return
        # HAR requires the decoded body, but some proxies save the compressed one.
        if message.body.startswith(GZIP_MAGIC) and "gzip" in message.header("content-encoding").lower():
            decompressed = with_decoded_body(message, message.body, whole=True)
            message.body, message.missing_reason = decompressed.body, decompressed.missing_reason
    else:
        message.body = encode_text(text, message)
    message.size = message.size or len(message.body or b"")


def charset(message: Message) -> str:
    found = _CHARSET.search(message.header("content-type"))
    return found[1] if found else "utf-8"


def encode_text(text: str, message: Message) -> bytes:
    """Encode `text` in the charset that the message's `Content-Type` names."""
    try:
        return text.encode(charset(message), "replace")
    except (LookupError, ValueError):
        return to_bytes(text)
