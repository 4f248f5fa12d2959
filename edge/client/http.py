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

from edge.client.errors import ClientError, no_response_error
from edge.client.transport import ApiRequest, ApiResponse
from edge.http.origins import InvalidUrl, parse_base_url

# cloud-api's largest response is a trace of about 10 MB.
MAX_RESPONSE_BYTES = 64 * 1024 * 1024


def normalize_base_url(base_url: str) -> str:
    """The canonical form of an edge's URL, so that two URLs can be compared as strings."""
    try:
        url = parse_base_url(base_url)
    except InvalidUrl as problem:
        message = f"The URL {problem}. Write it like http://lab.example:19666"
        raise ClientError("invalid_base_url", message) from None
    return url.origin + quote(url.path.rstrip("/"), safe="/%")


class HttpTransport:
    def __init__(self, base_url: str) -> None:
        self.base_url = normalize_base_url(base_url)
        self._parts = urlsplit(self.base_url)

    def send(self, request: ApiRequest, read_timeout: float, total_timeout: float | None) -> ApiResponse:
        deadline = None if total_timeout is None else time.monotonic() + total_timeout
        read_timeout = read_timeout if total_timeout is None else min(read_timeout, total_timeout)
        with closing(self._connect(read_timeout)) as connection:
            try:
                return self._send_and_read(connection, request, deadline)
            except TimeoutError as error:
                raise no_response_error(
                    "request_timeout", f"{self.base_url} did not respond in time."
                ) from error
            except OSError as error:
                message = f"{self.base_url} closed the connection without a response."
                raise no_response_error("connection_lost", message) from error
            except http.client.HTTPException as error:
                message = f"{self.base_url} sent a response that is not HTTP. Check the port."
                raise no_response_error("invalid_response", message) from error

    def close(self) -> None:
        """Nothing stays open between requests."""

    def _connect(self, read_timeout: float) -> http.client.HTTPConnection:
        secure = self._parts.scheme == "https"
        connection_class = http.client.HTTPSConnection if secure else http.client.HTTPConnection
        connection = connection_class(self._parts.netloc, timeout=read_timeout)
        try:
            connection.connect()
        except OSError as error:
            connection.close()
            message = f"Cannot reach {self.base_url}: {error.strerror or error}."
            # A tunnel that is down accepts the connection and then closes it. That raises SSLEOFError, which
            # means that the edge is unreachable and not that TLS is misconfigured.
            if isinstance(error, ssl.SSLError) and not isinstance(error, ssl.SSLEOFError):
                raise ClientError("tls_error", message, sent=False) from error
            raise no_response_error("edge_unreachable", message, sent=False) from error
        return connection

    def _send_and_read(
        self, connection: http.client.HTTPConnection, request: ApiRequest, deadline: float | None
    ) -> ApiResponse:
        headers = {**request.headers, "Accept-Encoding": "gzip"}
        connection.request(request.method, self._parts.path + request.target, request.body or None, headers)
        with connection.getresponse() as response:
            try:
                body = _read_body(response, deadline)
            except TimeoutError:
                raise
            except (OSError, EOFError, http.client.HTTPException) as error:
                message = f"The response from {self.base_url} is truncated."
                raise no_response_error("truncated_response", message) from error
            except zlib.error as error:
                message = f"The compressed response from {self.base_url} is damaged."
                raise no_response_error("invalid_response", message) from error
            return ApiResponse(response.status, tuple(response.getheaders()), body)


def _read_body(response: http.client.HTTPResponse, deadline: float | None) -> bytes:
    compressed = response.getheader("Content-Encoding", "").lower() == "gzip"
    decompressor = zlib.decompressobj(wbits=31) if compressed else None
    body = bytearray()
    while chunk := response.read1(256 * 1024):
        body += decompressor.decompress(chunk, MAX_RESPONSE_BYTES + 1 - len(body)) if decompressor else chunk
        if len(body) > MAX_RESPONSE_BYTES:
            message = f"The response is larger than {MAX_RESPONSE_BYTES >> 20} MiB."
            raise ClientError("response_too_large", message)
        if deadline is not None and time.monotonic() > deadline:
            raise TimeoutError
    # `read1` does not raise if the server closes before Content-Length bytes have arrived.
    if response.length or (decompressor and not decompressor.eof):
        raise EOFError
    return bytes(body)
