"""The HTTP transport.

It is built on `http.client`, which never follows a redirect and never repeats a request. Each
request gets a new connection: a failure to connect then proves that nothing was sent, which a
failure on a pooled connection cannot.
"""

import http.client
import ssl
import time
import zlib
from contextlib import closing
from urllib.parse import quote, urlsplit

from edge.client.errors import ClientError, no_answer
from edge.client.transport import Request, Response
from edge.http.origins import InvalidUrl, parse_base_url

# cloud-api's largest answer is a trace of about 10 MB.
MAX_RESPONSE_BYTES = 64 * 1024 * 1024


def normal_address(address: str) -> str:
    """The one spelling of an edge's address, so that two can be compared."""
    try:
        url = parse_base_url(address)
    except InvalidUrl as problem:
        message = f"The address {problem}. Write it like http://lab.example:19666"
        raise ClientError("invalid_base_url", message) from None
    return url.origin + quote(url.path.rstrip("/"), safe="/%")


class HttpTransport:
    def __init__(self, address: str) -> None:
        self.base_url = normal_address(address)
        self._parts = urlsplit(self.base_url)

    def send(self, request: Request, timeout: float, limit: float | None) -> Response:
        deadline = None if limit is None else time.monotonic() + limit
        timeout = timeout if limit is None else min(timeout, limit)
        with closing(self._connect(timeout)) as connection:
            try:
                return self._exchange(connection, request, deadline)
            except TimeoutError as error:
                raise no_answer("request_timeout", f"{self.base_url} did not answer in time.") from error
            except OSError as error:
                message = f"{self.base_url} closed the connection without an answer."
                raise no_answer("connection_lost", message) from error
            except http.client.HTTPException as error:
                message = f"{self.base_url} does not answer in HTTP. Check the port."
                raise no_answer("invalid_response", message) from error

    def close(self) -> None:
        """Nothing stays open between requests."""

    def _connect(self, timeout: float) -> http.client.HTTPConnection:
        secure = self._parts.scheme == "https"
        kind = http.client.HTTPSConnection if secure else http.client.HTTPConnection
        connection = kind(self._parts.netloc, timeout=timeout)
        try:
            connection.connect()
        except OSError as error:
            connection.close()
            message = f"Cannot reach {self.base_url}: {error.strerror or error}."
            # A tunnel that is down accepts and then closes, which TLS reports as an early end.
            if isinstance(error, ssl.SSLError) and not isinstance(error, ssl.SSLEOFError):
                raise ClientError("tls_error", message, sent=False) from error
            raise no_answer("edge_unreachable", message, sent=False) from error
        return connection

    def _exchange(
        self, connection: http.client.HTTPConnection, request: Request, deadline: float | None
    ) -> Response:
        headers = {**request.headers, "Accept-Encoding": "gzip"}
        connection.request(request.method, self._parts.path + request.target, request.body or None, headers)
        with connection.getresponse() as answer:
            try:
                body = _read_body(answer, deadline)
            except TimeoutError:
                raise
            except (OSError, EOFError, http.client.HTTPException) as error:
                message = f"The answer from {self.base_url} was cut off before its end."
                raise no_answer("truncated_response", message) from error
            except zlib.error as error:
                message = f"The compressed answer from {self.base_url} is damaged."
                raise no_answer("invalid_response", message) from error
            return Response(answer.status, tuple(answer.getheaders()), body)


def _read_body(answer: http.client.HTTPResponse, deadline: float | None) -> bytes:
    compressed = answer.getheader("Content-Encoding", "").lower() == "gzip"
    inflater = zlib.decompressobj(wbits=31) if compressed else None
    body = bytearray()
    while chunk := answer.read1(256 * 1024):
        body += inflater.decompress(chunk, MAX_RESPONSE_BYTES + 1 - len(body)) if inflater else chunk
        if len(body) > MAX_RESPONSE_BYTES:
            message = f"The answer is larger than {MAX_RESPONSE_BYTES >> 20} MiB."
            raise ClientError("response_too_large", message)
        if deadline is not None and time.monotonic() > deadline:
            raise TimeoutError
    # `read1` ends quietly when the peer closes short of Content-Length.
    if answer.length or (inflater and not inflater.eof):
        raise EOFError
    return bytes(body)
