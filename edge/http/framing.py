"""Finding where one request ends and the next begins (RFC 9112, section 6), for a server.

Bytes go in through `receive`, and come out of `next_event` one request at a time. Bytes that follow a request
are buffered until its response has ended, so the HTTP parser never holds two requests at once.

After a 101, `upgrade` returns the buffered bytes, which are the first bytes of the new protocol.
"""

from dataclasses import dataclass
from enum import StrEnum

from edge.http.chunks import ChunkDecoder, MalformedChunk
from edge.http.limits import MAX_HEAD_BYTES

# The limit on buffered pipelined requests. Beyond it they are dropped and the connection is closed after the
# current response, so the client sends them again on a new connection.
MAX_HELD_BYTES = 512 * 1024

_HEAD_END = b"\r\n\r\n"


class State(StrEnum):
    IDLE = "between requests"
    HEAD = "part of a head has come"
    PARSING = "the head is whole, and the length of its body is not known yet"
    BODY = "the body is coming"
    DONE = "the request is whole; what follows is held until the response ends"
    UPGRADED = "the connection carries another protocol"
    MUST_CLOSE = "the response under way is the last; input is dropped"
    CLOSED = "there will be no more responses; input is dropped"


# Module-level aliases, because looking up an enum member is slow and this code runs on every read.
IDLE, HEAD, PARSING, BODY, DONE, UPGRADED, MUST_CLOSE, CLOSED = State

# Any state may also go to CLOSED. Any other transition is a bug, and raises KeyError.
_TRANSITIONS = {
    IDLE: {"head part": HEAD, "head end": PARSING},
    HEAD: {"head part": HEAD, "head end": PARSING},
    PARSING: {"body": BODY, "no body": DONE},
    # A chunked request is the connection's last: proxies disagree about where chunks end, which allows
    # request smuggling.
    BODY: {"body end": DONE, "chunks end": MUST_CLOSE, "bad chunk": MUST_CLOSE},
    DONE: {"response end": IDLE, "too much held": MUST_CLOSE, "upgrade": UPGRADED},
}


@dataclass(slots=True)
class HeadPart:
    """Part of a head. It is emitted at once, so that non-HTTP bytes are refused without waiting for more."""

    data: bytes
    last: bool


@dataclass(slots=True)
class BodyPart:
    """Part of a body, with the chunked coding and any trailers removed."""

    data: bytes
    last: bool


class HeadTooLarge(Exception):
    pass


class Framing:
    __slots__ = ("_buffer", "_chunks", "_head_bytes", "_pieces", "_remaining", "_tail", "dropped", "state")

    def __init__(self) -> None:
        self.state = IDLE
        # Whether the client has sent, or is still going to send, bytes that will never be read.
        self.dropped = False
        self._buffer = bytearray()
        self._head_bytes = 0
        # The last three bytes of the head so far, since its end may be split between reads.
        self._tail = b""
        self._remaining = 0
        self._chunks: ChunkDecoder | None = None
        self._pieces: list[bytes] = []

    def receive(self, data: bytes) -> None:
        """Afterwards, call `next_event` until it returns None. Only then call `receive` again."""
        self._buffer += data

    def next_event(self) -> HeadPart | BodyPart | None:
        """Raises `HeadTooLarge` or `MalformedChunk`. After a head's last part, call `expect_body`."""
        if not self._buffer:
            return None
        state = self.state
        if state is IDLE or state is HEAD:
            return self._read_head()
        if state is BODY:
            return self._read_counted() if self._chunks is None else self._read_chunks(self._chunks)
        if state is DONE and len(self._buffer) > MAX_HELD_BYTES:
            self._step("too much held")
        if self.state is MUST_CLOSE or self.state is CLOSED:
            self.dropped = True
            self._buffer.clear()
        return None

    def expect_body(self, length: int | None) -> None:
        """`length` is the body's length, as the HTTP parser read it from the head. None means chunked."""
        if length is None:
            self._chunks = ChunkDecoder(self._pieces)
        else:
            self._remaining = length
        self._step("no body" if length == 0 else "body")

    def next_request(self) -> bool:
        """Call in state DONE, when the response has ended.

        Returns whether there are buffered bytes to read.
        """
        self._step("response end")
        return bool(self._buffer)

    def upgrade(self) -> bytes:
        """Call in state DONE, when the response is a 101. Returns the bytes that followed the request."""
        self._step("upgrade")
        return self._take(len(self._buffer))

    def close(self) -> None:
        self.dropped |= bool(self._buffer) or self.state in (HEAD, PARSING, BODY)
        self._buffer.clear()
        self.state = CLOSED

    def _step(self, trigger: str) -> None:
        self.state = _TRANSITIONS[self.state][trigger]

    def _take(self, count: int) -> bytes:
        buffer = self._buffer
        data = bytes(buffer if count >= len(buffer) else buffer[:count])
        del buffer[:count]
        return data

    def _read_head(self) -> HeadPart | None:
        buffer, tail = self._buffer, self._tail
        # RFC 9112, section 2.2: blank lines may come before a request.
        if self.state is IDLE and buffer[0] in b"\r\n":
            buffer = self._buffer = buffer.lstrip(b"\r\n")
            if not buffer:
                return None
        end = (tail + buffer if tail else buffer).find(_HEAD_END)
        count = len(buffer) if end < 0 else end + len(_HEAD_END) - len(tail)
        if self._head_bytes + count > MAX_HEAD_BYTES:
            raise HeadTooLarge
        data = self._take(count)
        if end < 0:
            self._head_bytes, self._tail = self._head_bytes + count, (tail + data[-3:])[-3:]
            self._step("head part")
        else:
            self._head_bytes, self._tail = 0, b""
            self._step("head end")
        return HeadPart(data, end >= 0)

    def _read_counted(self) -> BodyPart:
        data = self._take(self._remaining)
        self._remaining -= len(data)
        if not self._remaining:
            self._step("body end")
        return BodyPart(data, not self._remaining)

    def _read_chunks(self, chunks: ChunkDecoder) -> BodyPart:
        try:
            self.dropped = chunks.feed(self._take(len(self._buffer)))
            data = b"".join(self._pieces)
        except MalformedChunk:
            self.dropped = True
            self._step("bad chunk")
            raise
        finally:
            self._pieces.clear()
        if chunks.ended:
            chunks.discard()
            self._step("chunks end")
        return BodyPart(data, chunks.ended)
