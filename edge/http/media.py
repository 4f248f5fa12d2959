"""Recognising streams by their media type."""

import re
from collections.abc import Mapping

_STREAM = re.compile(
    r"\s*(text/event-stream|multipart/x-mixed-replace|[^;]*(ndjson|jsonl|json-seq|stream\+json))",
    re.IGNORECASE,
)
_FILE_HEADERS = ("content-length", "content-disposition", "etag", "last-modified")


def is_stream(content_type: str) -> bool:
    """Whether a body of this type is a series of records, which must be forwarded without buffering."""
    return _STREAM.match(content_type) is not None


def is_endless(headers: Mapping[str, str]) -> bool:
    """Whether a response is a live stream, not a file of the same type. `headers` has lower-case names."""
    return is_stream(headers.get("content-type", "")) and not any(name in headers for name in _FILE_HEADERS)


def drops_partial_record(content_type: str) -> bool:
    """Whether clients ignore an incomplete last record of this type of stream, as EventSource does."""
    return content_type.lower().startswith("text/event-stream")
