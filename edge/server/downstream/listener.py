"""Accepting client connections, limiting their number, and closing them on shutdown."""

import asyncio
import logging
import os
import socket
import ssl
from collections.abc import Awaitable, Callable
from typing import cast

from edge.gate.context import RequestContext
from edge.gate.settings import StartError
from edge.http import proxy_header
from edge.http.messages import Request
from edge.http.proxy_header import BadProxyHeader, read_proxy_header
from edge.server.downstream.aiohttp_adapter import RequestBody, RequestHead
from edge.server.downstream.body import BodyReader
from edge.server.downstream.connection import DownstreamConnection, ListenerState, OnRefusal
from edge.server.downstream.limits import ConnectionLimits
from edge.server.downstream.writer import ResponseWriter
from edge.timeouts import peer_timeout

log = logging.getLogger(__name__)

# The reader is None if the request has no body.
Handler = Callable[[RequestContext, BodyReader | None, ResponseWriter], Awaitable[None]]

_LIMITS_INTERVAL_SECONDS = 0.5
# A connection that was used this recently is not closed as idle: its next request may be on the way.
_RECENTLY_USED_SECONDS = 0.3
# asyncio's default of 30 s would cut a slow client's last response. `enforce_limits` ends a stalled client.
_TLS_SHUTDOWN_SECONDS = 24 * 3600


def bind(host: str, port: int) -> socket.socket:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, _, _, _, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        listening = socket.create_server(address, family=family, backlog=4096, dualstack_ipv6=host == "::")
    except (OSError, ValueError) as error:
        code = getattr(error, "errno", None) or 0
        reason = os.strerror(code) if code > 0 else "no such host"
        raise StartError(f"cannot listen on {host} port {port}: {reason}") from error
    listening.setblocking(False)
    return listening


class Listener:
    """Accepts sockets itself, not through asyncio's server: a PROXY header must be read before TLS starts."""

    def __init__(
        self,
        listening: socket.socket,
        handler: Handler,
        limits: ConnectionLimits,
        *,
        tls: ssl.SSLContext | None = None,
        sends_proxy_header: Callable[[str], bool] = lambda _peer: False,
        on_refusal: OnRefusal = lambda *_: None,
    ) -> None:
        self.port: int = listening.getsockname()[1]
        # The connections that count against the limit, oldest first.
        self.connections: dict[DownstreamConnection, None] = {}
        # All open connections, including those that got a 503 or are being closed to make room.
        self._open: set[DownstreamConnection] = set()
        self._loop = asyncio.get_running_loop()
        # Each listening socket, and whether it is a direct port.
        self._sockets = {listening: False}
        self._handler = handler
        self._limits = limits
        self._tls = tls
        self._sends_proxy_header = sends_proxy_header
        self._state = ListenerState(limits, self._handle, on_refusal, self._forget)
        self._connecting: set[asyncio.Task[None]] = set()
        self._limits_timer = self._loop.call_later(_LIMITS_INTERVAL_SECONDS, self._enforce_limits)
        self._start_accepting(listening)

    def add_direct_port(self, listening: socket.socket) -> int:
        """Also listen on a port where no peer is a trusted proxy. The limits apply to all ports together."""
        self._sockets[listening] = True
        self._start_accepting(listening)
        return int(listening.getsockname()[1])

    def _start_accepting(self, listening: socket.socket) -> None:
        if not self._state.stopping:
            self._loop.add_reader(listening, self._accept, listening)

    def _accept(self, listening: socket.socket) -> None:
        direct = self._sockets[listening]
        while True:
            try:
                client, address = listening.accept()
            except BlockingIOError:
                return
            except ConnectionAbortedError:
                continue
            except OSError as error:
                log.warning("accepting no connections for %g s: %s", _LIMITS_INTERVAL_SECONDS, error.strerror)
                self._loop.remove_reader(listening)
                self._loop.call_later(_LIMITS_INTERVAL_SECONDS, self._start_accepting, listening)
                return
            client.setblocking(False)
            full = len(self.connections) + len(self._connecting) >= self._limits.connections
            overloaded = full and not self._make_room()
            self._connecting.add(
                self._loop.create_task(self._connect(client, address[0], overloaded, direct))
            )

    def _make_room(self) -> bool:
        """Close the oldest connection with no request in progress, so idle clients cannot block others."""
        idle_before = self._loop.time() - _RECENTLY_USED_SECONDS
        for connection in self.connections:
            unused = connection.finished or (
                not connection.responding and connection.idle_since < idle_before
            )
            if unused and not connection.unsent:
                self._close_idle(connection)
                return True
        return False

    async def _connect(self, client: socket.socket, peer: str, overloaded: bool, direct: bool) -> None:
        connection = None
        try:
            if not overloaded and not direct and self._sends_proxy_header(peer):
                async with peer_timeout(self._limits.head_seconds):
                    peer = await self._take_proxy_header(client) or peer
            connection = DownstreamConnection(self._state, peer, overloaded=overloaded, direct=direct)
            handshake = (1 if overloaded else self._limits.head_seconds) if self._tls else None
            await self._loop.connect_accepted_socket(
                lambda: connection,
                client,
                ssl=self._tls,
                ssl_handshake_timeout=handshake,
                ssl_shutdown_timeout=_TLS_SHUTDOWN_SECONDS if self._tls else None,
            )
            if connection.has_socket:
                self._open.add(connection)
                if not overloaded:
                    self.connections[connection] = None
        except BadProxyHeader as error:
            log.warning("dropped a connection from %s with a bad PROXY header: %s", peer, error)
        except OSError:
            pass
        finally:
            self._connecting.discard(cast(asyncio.Task[None], asyncio.current_task()))
            if connection is None:
                client.close()

    async def _take_proxy_header(self, client: socket.socket) -> str | None:
        readable = asyncio.Event()
        self._loop.add_reader(client.fileno(), readable.set)
        try:
            await readable.wait()
        finally:
            self._loop.remove_reader(client.fileno())
        # MSG_PEEK leaves the bytes in the socket, so that only the PROXY header, if there is one, is
        # consumed.
        while start := client.recv(proxy_header.MAX_BYTES, socket.MSG_PEEK):
            if (header := read_proxy_header(start)) is not None:
                if header.length:
                    client.recv(header.length)
                return header.source
            await asyncio.sleep(0.02)
        raise ConnectionResetError

    def _forget(self, connection: DownstreamConnection) -> None:
        self.connections.pop(connection, None)
        self._open.discard(connection)

    def _close_idle(self, connection: DownstreamConnection) -> None:
        del self.connections[connection]
        connection.close()

    async def _handle(
        self, connection: DownstreamConnection, request: Request, head: RequestHead, body: RequestBody
    ) -> bool:
        context = RequestContext(request)
        reader = BodyReader(connection, head, body) if head.chunked or not body.at_eof() else None
        writer = ResponseWriter(connection, head, context)
        try:
            await self._handler(context, reader, writer)
        except Exception as error:
            writer.crash(error)
        if not writer.ended:
            connection.abort()
        elif connection.writable:
            await connection.writable.wait()
        return writer.keep_alive

    def _enforce_limits(self) -> None:
        self._limits_timer = self._loop.call_later(_LIMITS_INTERVAL_SECONDS, self._enforce_limits)
        for connection in list(self._open):
            connection.enforce_limits(_LIMITS_INTERVAL_SECONDS)

    def _stop_accepting(self) -> None:
        if not self._state.stopping:
            self._state.stopping = True
            for listening in self._sockets:
                # Accept the backlog first. Closing the socket would reset the connections that are waiting in
                # it.
                self._accept(listening)
                self._loop.remove_reader(listening)
                listening.close()

    async def drain(self, grace: float) -> None:
        """Stop accepting connections, and wait up to `grace` seconds for the requests in progress."""
        self._stop_accepting()
        began = self._loop.time()
        while (now := self._loop.time()) < began + grace:
            for connection in list(self.connections):
                if connection.idle and now - connection.idle_since > _RECENTLY_USED_SECONDS:
                    self._close_idle(connection)
            if not self.connections and not (self._connecting and now - began < _RECENTLY_USED_SECONDS):
                return
            await asyncio.sleep(0.02)

    async def close(self) -> None:
        """Close idle connections, and reset all others."""
        self._stop_accepting()
        self._limits_timer.cancel()
        # Let each new task start first. A task that is canceled before it starts would not close its socket.
        await asyncio.sleep(0)
        for task in self._connecting:
            task.cancel()
        await asyncio.gather(*self._connecting, return_exceptions=True)
        for connection in list(self._open):
            if connection.idle:
                connection.close()
            else:
                connection.abort()
        await asyncio.sleep(0)
        await self._state.server.shutdown(1)
