"""Reading mitmproxy's flow files, with mitmproxy's own reader."""

from collections.abc import Iterator
from io import BytesIO
from typing import TYPE_CHECKING, BinaryIO

from edge.traffic import CaptureError
from edge.traffic.formats.codings import with_decoded_body
from edge.traffic.formats.entries import Entry, Message, UnusableEntry
from edge.traffic.formats.har import NOT_SAVED, valid_headers

if TYPE_CHECKING:
    from mitmproxy import http

MAX_FLOW_BYTES = 2**30
_MAX_DIGITS = 12


def read_flows(file: BinaryIO) -> Iterator[Entry | UnusableEntry]:
    try:
        from mitmproxy.http import HTTPFlow
        from mitmproxy.io import FlowReader
    except ImportError:
        raise CaptureError(
            "it is a mitmproxy flow file; to read it, pip install 'hwlab-edge[mitm]'"
        ) from None

    # `FlowReader` cannot continue after a bad flow, so each flow gets a reader of its own.
    for number, record in enumerate(_records(file), 1):
        try:
            flow = next(iter(FlowReader(BytesIO(record)).stream()))
            item = (
                _entry(number, flow)
                if isinstance(flow, HTTPFlow)
                else UnusableEntry(number, "not an HTTP flow")
            )
        # A damaged flow can raise almost any exception. The message is not shown, because it may quote the
        # flow, secrets included.
        except Exception as error:
            newer = "update mitmproxy" in str(error)
            cause = "a newer mitmproxy saved it; upgrade mitmproxy" if newer else "mitmproxy cannot read it"
            item = UnusableEntry(number, f"a broken entry: {cause}")
        yield item


def _records(file: BinaryIO) -> Iterator[bytes]:
    """Yield the bytes of each flow. A flow is a tnetstring: a length, a colon, the data and a type byte."""
    count = 0
    while start := file.read(_MAX_DIGITS + 1):
        digits, colon, _ = start.partition(b":")
        if not (colon and digits.isdigit() and int(digits) > _MAX_DIGITS):
            raise CaptureError(f"it is damaged, after {count:,} whole flows")
        if (size := len(digits) + int(digits) + 2) > MAX_FLOW_BYTES:
            raise CaptureError(
                f"one flow is too large, over {MAX_FLOW_BYTES:,} bytes (after {count:,} whole flows)"
            )
        if len(record := start + file.read(size - len(start))) < size:
            raise CaptureError(f"it is cut short, after {count:,} whole flows; save it again")
        count += 1
        yield record


def _entry(number: int, flow: "http.HTTPFlow") -> Entry:
    request, response = flow.request, flow.response
    ended = (response and response.timestamp_end) or request.timestamp_start
    return Entry(
        number,
        float(request.timestamp_start),
        max(0.0, ended - request.timestamp_start),
        request.method,
        request.pretty_url,
        _message(request),
        int(response.status_code) if response else 0,
        _message(response) if response else Message(),
    )


def _message(saved: "http.Message") -> Message:
    pairs = [
        (name.decode("latin-1"), value.decode("utf-8", "replace")) for name, value in saved.headers.fields
    ]
    if saved.raw_content is None:
        return Message(valid_headers(pairs), None, missing_reason=NOT_SAVED)
    return with_decoded_body(
        Message(valid_headers(pairs), size=len(saved.raw_content)), saved.raw_content, whole=True
    )
