"""Decoding the chunked transfer coding (RFC 9112, section 7.1). llhttp validates the syntax."""

from httptools import HttpParserError, HttpResponseParser


class MalformedChunk(Exception):
    pass


class ChunkDecoder:
    """Appends one body's data to `pieces`. Chunk extensions and trailers are validated, then dropped."""

    __slots__ = ("_parser", "ended", "on_body")

    def __init__(self, pieces: list[bytes]) -> None:
        self.on_body = pieces.append
        self.ended = False
        self._parser = HttpResponseParser(self)
        # `Connection: close` makes llhttp reject bytes after the body, not parse them as a second message.
        self._parser.feed_data(b"HTTP/1.1 200 OK\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n")

    def on_message_complete(self) -> None:
        self.ended = True

    def feed(self, data: bytes) -> bool:
        """Returns whether `data` has bytes after the end of the body. Raises `MalformedChunk`."""
        # llhttp silently skips blank lines after a message. Feeding the last byte separately detects them.
        try:
            self._parser.feed_data(memoryview(data)[:-1])
            if self.ended:
                return True
            self._parser.feed_data(data[-1:])
        except HttpParserError:
            if not self.ended:
                raise MalformedChunk from None
            return True
        return False

    def discard(self) -> None:
        """Break the reference cycle with the parser, so that both are freed without the garbage collector."""
        del self._parser
