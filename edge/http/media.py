"""Media types."""

import re

_STREAM = re.compile(
    r"\s*(text/event-stream|multipart/x-mixed-replace|[^;]*(ndjson|jsonl|json-seq|stream\+json))",
    re.IGNORECASE,
)


def is_stream(content_type: str) -> bool:
    """Whether such a body is a series of records, each sent as it happens, with no end of its own.

    A stream is never compressed or buffered, and a drain does not wait for it.
    """
    return _STREAM.match(content_type) is not None


def shows_a_cut(content_type: str) -> bool:
    """Whether the reader of such a stream drops a last record that is not whole, as EventSource does."""
    return content_type.lower().startswith("text/event-stream")
