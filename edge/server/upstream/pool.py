"""The pool of backend connections. A GET or HEAD is retried once if a reused connection was closed."""

import asyncio
import os
import socket
import ssl

from edge.gate.upstream import UpstreamError, UpstreamRequest, UpstreamResponse
from edge.http.origins import InvalidUrl, parse_origin
from edge.server.upstream.connection import ClosedBeforeResponse, PoolState, UpstreamConnection
from edge.server.upstream.wire import request_head
from edge.timeouts import peer_timeout

# For DNS, TCP and TLS together.
CONNECT_SECONDS = 10.0


class Pool:
    """Connections to the backend at `url`, which must be `http[s]://host[:port]` (or else `ValueError`).

    An HTTPS certificate is verified against the system's CAs, unless `ssl_context` is given.
    """

    def __init__(self, url: str, *, ssl_context: ssl.SSLContext | None = None) -> None:
        try:
            backend = parse_origin(url)
        except InvalidUrl:
            raise ValueError(
                "the backend's URL must be http[s]://host[:port], with no path or user"
            ) from None
        self._host, self._port = backend.host, backend.port
        self._tls = (ssl_context or ssl.create_default_context()) if backend.scheme == "https" else None
        self._host_line = f"Host: {backend.authority}"
        self._pool = PoolState()
        self._closed = False

    async def send(self, request: UpstreamRequest) -> UpstreamResponse:
        head = request_head(request, self._host_line if request.host is None else f"Host: {request.host}")
        connection = self._take_idle()
        may_retry = connection is not None and not request.body and request.method in ("GET", "HEAD")
        while True:
            connection = connection or await self._connect()
            response = connection.begin(request, head)
            try:
                await response.next_event(connection.loop)
            except BaseException:
                response.close()
                raise
            if response.status:
                return response
            assert response.error is not None
            if not (may_retry and isinstance(response.error, ClosedBeforeResponse)):
                raise response.error
            connection, may_retry = None, False

    async def close(self) -> None:
        """Close every connection. Requests in progress fail, and so do later ones."""
        self._closed = True
        for connection in list(self._pool.open):
            connection.abort(UpstreamError("the pool is closed"))
        # Transports close their sockets in the next event-loop iteration.
        await asyncio.sleep(0)

    def _take_idle(self) -> UpstreamConnection | None:
        while self._pool.idle:
            connection, _ = self._pool.idle.popitem()
            if not connection.transport.is_closing():
                return connection
        return None

    async def _connect(self) -> UpstreamConnection:
        if self._closed:
            raise UpstreamError("the pool is closed")
        loop = asyncio.get_running_loop()
        try:
            async with peer_timeout(CONNECT_SECONDS):
                _, connection = await loop.create_connection(
                    lambda: UpstreamConnection(loop, self._pool), self._host, self._port, ssl=self._tls
                )
        except OSError as error:
            raise UpstreamError(f"cannot connect to the backend: {_cause(error)}") from error
        if self._closed or connection.transport.is_closing():
            connection.abort()
            raise UpstreamError("the connection to the backend closed before the request was sent")
        return connection


def _cause(error: OSError) -> str:
    """Why a connection failed, without the backend's address."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return "its certificate is not trusted, has expired or is for another name"
    if isinstance(error, ssl.SSLError):
        return "the TLS handshake failed"
    if isinstance(error, socket.gaierror):
        return "its name does not resolve"
    if isinstance(error, TimeoutError):
        return f"no connection within {CONNECT_SECONDS:g} s"
    return os.strerror(error.errno).lower() if error.errno else "the connection failed"
