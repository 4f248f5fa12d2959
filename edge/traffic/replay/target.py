"""The connection to the only server that a live replay contacts.

`http.client` is used because it follows no redirect, reads no proxy setting, keeps no cookie and sends the
request target unchanged. Nothing in a capture affects where the replay connects.
"""

import time
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from ssl import SSLCertVerificationError

from edge.http.header_lines import block_of
from edge.http.media import is_endless
from edge.http.messages import Headers
from edge.http.origins import InvalidUrl, parse_origin
from edge.traffic import CaptureError
from edge.traffic.formats.codings import with_decoded_body
from edge.traffic.formats.entries import GET_AND_HEAD, MAX_BODY_BYTES, Message, ascii_target, to_bytes

_READ_BYTES = 2**16


class NoResponse(Exception):
    """No complete response arrived. The message quotes nothing that the server sent."""


class TargetUnreachable(NoResponse):
    """The connection could not be opened."""


class LiveTarget:
    def __init__(self, url: str, timeout: float) -> None:
        try:
            target = parse_origin(url)
        except InvalidUrl:
            raise CaptureError("the target must be a URL such as http://host:8080, with no path") from None
        self.origin = target.origin
        self._timeout = timeout
        kind = HTTPSConnection if target.scheme == "https" else HTTPConnection
        self._connection = kind(target.host, target.port, timeout=timeout)

    def send(self, method: str, target: str, headers: Headers, body: bytes) -> tuple[int, Message]:
        """Send a request, and return the response's status and message. Raises `NoResponse`.

        A read reuses the open connection, and is retried if the server has closed that connection. A write
        always gets a new connection, so that it never needs a retry.
        """
        if method in GET_AND_HEAD and self._connection.sock is not None:
            try:
                return self._exchange(method, target, headers, body)
            except _ConnectionClosed:
                pass
        self._connection.close()
        try:
            self._connection.connect()
        except OSError as error:
            self._connection.close()
            untrusted = isinstance(error, SSLCertVerificationError)
            cause = "its certificate is not trusted" if untrusted else error.strerror or "it timed out"
            raise TargetUnreachable(f"cannot connect to {self.origin}: {cause}") from None
        return self._exchange(method, target, headers, body)

    def _exchange(self, method: str, target: str, headers: Headers, body: bytes) -> tuple[int, Message]:
        connection, deadline = self._connection, time.monotonic() + self._timeout
        try:
            connection.putrequest(method, ascii_target(to_bytes(target)), skip_accept_encoding=True)
            for name, value in headers:
                connection.putheader(name, to_bytes(value))
            if body or method not in GET_AND_HEAD:
                connection.putheader("Content-Length", str(len(body)))
            connection.endheaders(body)
            with connection.getresponse() as response:
                return response.status, self._read(response, deadline)
        except (OSError, HTTPException) as error:
            connection.close()
            if isinstance(error, TimeoutError):
                raise NoResponse(f"no whole answer within {self._timeout:g} s") from None
            if isinstance(error, ConnectionError):
                raise _ConnectionClosed("the connection was closed") from None
            raise NoResponse("the answer is broken or cut short") from None

    def _read(self, response: HTTPResponse, deadline: float) -> Message:
        headers = [
            (name, value.encode("latin-1").decode(errors="replace")) for name, value in response.getheaders()
        ]
        message, data = Message(headers), bytearray()
        # Do not read the body of a stream, which may never end.
        if is_endless(block_of(headers).end_to_end().by_name):
            self._connection.close()
            return message
        while len(data) <= MAX_BODY_BYTES and (piece := response.read1(_READ_BYTES)):
            data += piece
            if time.monotonic() > deadline:
                raise TimeoutError
        if not (whole := len(data) <= MAX_BODY_BYTES):
            self._connection.close()
        elif response.length:
            raise HTTPException
        message.size = len(data)
        return with_decoded_body(message, bytes(data), whole=whole)

    def close(self) -> None:
        self._connection.close()


class _ConnectionClosed(NoResponse):
    pass
