"""Media types."""

import re
from collections.abc import Mapping

_STREAM = re.compile(
    r"\s*(text/event-stream|multipart/x-mixed-replace|[^;]*(ndjson|jsonl|json-seq|stream\+json))",
    re.IGNORECASE,
)
_FILE_HEADERS = ("content-length", "content-disposition", "etag", "last-modified")


def is_stream(content_type: str) -> bool:
    """Whether such a body is a series of records, each sent as it happens. It is passed on as it is."""
    return _STREAM.match(content_type) is not None


def is_endless(headers: Mapping[str, str]) -> bool:
    """Whether a response is a stream, and not a file of records. `headers` has its names in lower case."""
    return is_stream(headers.get("content-type", "")) and not any(name in headers for name in _FILE_HEADERS)


def drops_partial_record(content_type: str) -> bool:
    """Whether the reader of such a stream drops a last record that is not whole, as EventSource does."""
    return content_type.lower().startswith("text/event-stream")
