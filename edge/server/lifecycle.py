"""Starting the server's parts, and stopping them in the reverse order."""

import asyncio
import logging
import ssl
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

from edge.gate.address import TrustedProxies
from edge.gate.recording import Recorder
from edge.gate.reload import follow_policies
from edge.gate.settings import StartError
from edge.gate.upstream import Upstream
from edge.http.origins import bracketed
from edge.logins.identify import Identity
from edge.server.admin import Admin
from edge.server.carrier import OpenCarrier
from edge.server.dispatch import open_dispatcher
from edge.server.downstream.limits import ConnectionLimits
from edge.server.downstream.listener import Listener, bind
from edge.server.metrics import Metrics
from edge.server.observe import Observer, OnAccess
from edge.server.settings import Settings
from edge.server.tracing.start import start_tracing

logging.getLogger("edge").addHandler(logging.NullHandler())

_ADMIN_LIMITS = ConnectionLimits(connections=100, head_seconds=5, stall_seconds=10)


class Edge:
    """A running edge, as `start` returns it."""

    port: int
    url: str
    direct_port: int | None = None
    admin_port: int | None = None

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._stack = AsyncExitStack()
        self._closing: asyncio.Task[None] | None = None

    async def _start(self, open_carrier: OpenCarrier, on_access: OnAccess | None) -> None:
        settings, stack = self._settings, self._stack
        tls = _tls(settings.tls_cert, settings.tls_key) if settings.tls_cert else None
        # First on the stack, so that it closes last and exports the spans of aborted requests too.
        observer = Observer(on_access, start_tracing(stack, settings))
        self._carrier = carrier = await open_carrier(stack, observer)
        self._watchers = follow_policies(settings, carrier.gate, carrier.open)
        for watcher in self._watchers:
            stack.push_async_callback(watcher.close)

        self._listener = Listener(
            bind(settings.host, settings.port),
            carrier.handler,
            ConnectionLimits(settings.max_connections, settings.head_timeout, settings.stall_timeout),
            tls=tls,
            sends_proxy_header=TrustedProxies(
                settings.trusted_proxy if settings.proxy_protocol else ()
            ).trusts,
            on_refusal=observer.connection_refused,
        )
        stack.push_async_callback(self._listener.close)
        self.port = self._listener.port
        self.url = _url("https" if tls else "http", settings.host, self.port)
        if settings.direct_port is not None:
            self.direct_port = self._listener.add_direct_port(bind(settings.host, settings.direct_port))

        metrics = Metrics(settings, carrier, observer, self._listener, self._watchers)
        self._admin = Admin(carrier.health, metrics)
        if settings.admin_port is not None:
            admin = Listener(
                bind(settings.admin_host or settings.host, settings.admin_port), self._admin, _ADMIN_LIMITS
            )
            stack.push_async_callback(admin.close)
            self.admin_port = admin.port

    def reload(self) -> None:
        """Reload the policy files, changed or not. A file that has just changed waits `SETTLE_SECONDS`."""
        for watcher in self._watchers:
            watcher.reload_soon()

    async def drain(self) -> None:
        """Shut down gracefully: fail the readiness probe, end streams, and let other requests finish."""
        self._admin.ready = False
        self._carrier.end_streams()
        await self._listener.drain(self._settings.grace)
        await self.close()

    async def close(self) -> None:
        """Stop at once, and abort open requests. It may be called again."""
        if self._closing is None:
            self._carrier.end_streams()
            self._closing = asyncio.create_task(self._stack.aclose())
        await asyncio.shield(self._closing)

    async def __aenter__(self) -> "Edge":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


async def start(
    settings: Settings,
    *,
    on_access: OnAccess | None = None,
    upstream: Upstream | None = None,
    identity: Identity | None = None,
    recorder: Recorder | None = None,
) -> Edge:
    """Start an edge on the running event loop. On failure, releases everything and raises `StartError`.

    `upstream`, such as a capture, stands for every backend.
    """
    return await start_carrier(
        settings, partial(open_dispatcher, settings, upstream, identity, recorder), on_access
    )


async def start_carrier(settings: Settings, open_carrier: OpenCarrier, on_access: OnAccess | None) -> Edge:
    edge = Edge(settings)
    try:
        await edge._start(open_carrier, on_access)
    except BaseException:
        await edge._stack.aclose()
        raise
    return edge


def _tls(certificate: Path, key: Path | None) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.set_alpn_protocols(["http/1.1"])
    try:
        # Without a password, OpenSSL would prompt for one.
        context.load_cert_chain(certificate, key, password="")
    except OSError as error:
        pem = "they must be a PEM certificate and its own unencrypted key"
        reason = pem if isinstance(error, ssl.SSLError) else error.strerror
        raise StartError(
            f"cannot use the TLS files {certificate} and {key or certificate}: {reason}"
        ) from error
    return context


def _url(scheme: str, host: str, port: int) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"{scheme}://{bracketed(host)}:{port}"
