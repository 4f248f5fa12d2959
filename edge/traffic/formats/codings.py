"""Decoding `Content-Encoding` with a size limit, because a few bytes can decompress to gigabytes.

Existing decoders do not fit. mitmproxy's have no limit. urllib3's has no limit with the brotli version that
mitmproxy 11 pins, and it accepts a truncated stream as complete.
"""

import zlib
from io import BytesIO

import brotli

from edge.traffic.formats.entries import MAX_BODY_BYTES, SENDER_STOPPED, Message

GZIP_MAGIC = b"\x1f\x8b\x08"
_MAX_CODINGS = 4
_MAX_GZIP_MEMBERS = 1000
# Before version 1.2, brotli cannot limit its output, so it is given this many bytes of input at a time.
_BROTLI_STEP = 32


class Undecodable(Exception):
    """The data is corrupt, or its encoding is unsupported or has too many layers."""


def decode(data: bytes, content_encoding: str, limit: int) -> tuple[bytes, bool]:
    """Return at most `limit` decoded bytes, and whether they are the complete body."""
    codings = content_encoding.lower().replace(",", " ").split()
    if len(codings) > _MAX_CODINGS:
        raise Undecodable
    whole = True
    for coding in reversed(codings if data else []):
        if coding == "identity":
            continue
        if coding not in _DECODERS:
            raise Undecodable
        try:
            data, ended = _DECODERS[coding](data, limit + 1)
        except (zlib.error, brotli.error):
            raise Undecodable from None
        whole = whole and ended and len(data) <= limit
    return data[:limit], whole and len(data) <= limit


def too_large(limit: int) -> str:
    return f"it is larger than {limit:,} bytes"


def with_decoded_body(message: Message, data: bytes, *, whole: bool, limit: int = MAX_BODY_BYTES) -> Message:
    """Return a copy of `message` whose body is `data`, decoded. An existing `missing_reason` is kept.

    `whole` says whether `data` is all that was sent. An incomplete body is dropped, because it may end in the
    middle of a secret, which redaction would then not recognise. The exception is an event stream, which
    keeps its complete events.
    """
    headers, size, missing_reason = message.headers, message.size, message.missing_reason
    try:
        body, ended = decode(data, message.header("content-encoding"), limit + 1)
    except Undecodable:
        return Message(headers, None, size, missing_reason or "its Content-Encoding could not be undone")
    if not (whole and ended and len(body) <= limit):
        missing_reason = missing_reason or (
            too_large(limit) if max(size, len(body)) > limit else SENDER_STOPPED
        )
    if message.is_event_stream:
        ends = [at + len(end) for end in (b"\n\n", b"\r\n\r\n") if (at := body.rfind(end, 0, limit)) >= 0]
        events = body[: max(ends, default=0)]
        return Message(
            headers, events, size, missing_reason or (SENDER_STOPPED if len(events) < len(body) else "")
        )
    return Message(headers, None if missing_reason else body, size, missing_reason)


def _gzip(data: bytes, max_bytes: int) -> tuple[bytes, bool]:
    out = bytearray()
    for _ in range(_MAX_GZIP_MEMBERS):
        member = zlib.decompressobj(zlib.MAX_WBITS | 16)
        out += member.decompress(data, max_bytes - len(out))
        if not (data := member.unused_data) or len(out) >= max_bytes:
            return bytes(out), member.eof
    return bytes(out), False


def _deflate(data: bytes, max_bytes: int) -> tuple[bytes, bool]:
    stream = zlib.decompressobj()
    return stream.decompress(data, max_bytes), stream.eof


def _brotli(data: bytes, max_bytes: int) -> tuple[bytes, bool]:
    stream, out = brotli.Decompressor(), bytearray()
    for at in range(0, len(data), _BROTLI_STEP):
        out += stream.process(data[at : at + _BROTLI_STEP])
        if len(out) >= max_bytes:
            break
    return bytes(out), stream.is_finished()


def _zstd(data: bytes, max_bytes: int) -> tuple[bytes, bool]:
    try:
        # `zstandard` is installed only with the `mitm` extra.
        import zstandard
    except ImportError:
        raise Undecodable from None
    try:
        out = (
            zstandard.ZstdDecompressor().stream_reader(BytesIO(data), read_across_frames=True).read(max_bytes)
        )
    except zstandard.ZstdError:
        raise Undecodable from None
    return out, True


_DECODERS = {"gzip": _gzip, "x-gzip": _gzip, "deflate": _deflate, "br": _brotli, "zstd": _zstd}
