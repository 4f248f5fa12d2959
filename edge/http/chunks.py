"""The chunked transfer coding (RFC 9112, section 7.1), of a request or a response. llhttp is the judge."""

from httptools import HttpParserError, HttpResponseParser


class MalformedChunk(Exception):
    pass


class ChunkDecoder:
    """Appends one body's data to `pieces`. Extensions and trailers are checked and dropped, never held."""

    __slots__ = ("_parser", "ended", "on_body")

    def __init__(self, pieces: list[bytes]) -> None:
        self.on_body = pieces.append
        self.ended = False
        self._parser = HttpResponseParser(self)
        # With `close`, llhttp refuses to read what follows the body as a second message.
        self._parser.feed_data(b"HTTP/1.1 200 OK\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n")

    def on_message_complete(self) -> None:
        self.ended = True

    def feed(self, data: bytes) -> bool:
        """Whether bytes were left over after the end. Raises `MalformedChunk`."""
        # llhttp skips blank lines after a message in silence, so the last byte is fed apart.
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
        """Break the cycle with the parser, so that no garbage collection is needed."""
        del self._parser
