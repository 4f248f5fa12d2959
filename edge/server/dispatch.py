"""The handler of the public port: run the gate, then refuse, serve a page of the edge, or forward."""

from contextlib import AsyncExitStack

from edge.gate.address import TrustedProxies
from edge.gate.admit import Gate
from edge.gate.build import open_gate
from edge.gate.context import RequestContext
from edge.gate.recording import Recorder
from edge.gate.upstream import Upstream
from edge.logins.identify import Identity
from edge.pages.responses import Pages
from edge.policies import Route
from edge.policies.core.decisions import FORWARD
from edge.server.carrier import Carrier
from edge.server.downstream.body import BodyReader
from edge.server.downstream.writer import ResponseWriter
from edge.server.forward import Forwarder
from edge.server.observe import Observer
from edge.server.settings import Settings
from edge.server.upstream import Pool


class Dispatcher:
    def __init__(
        self, gate: Gate, pages: Pages, forwarder: Forwarder, observer: Observer, recorder: Recorder | None
    ) -> None:
        self._gate = gate
        self._pages = pages
        self._forwarder = forwarder
        self._observer = observer
        self._recorder = recorder

    async def handle(self, context: RequestContext, body: BodyReader | None, writer: ResponseWriter) -> None:
        try:
            await self._gate.admit(context)
            if self._recorder:
                writer.tap = self._recorder(context)
                if body:
                    body.tap = writer.tap
            decision = context.decision
            if decision.verdict is FORWARD and decision.route:
                await self._forwarder.forward(context, decision.route, body, writer)
            else:
                await writer.send_in_pieces(context.refusal() or self._pages.respond(context))
        except Exception as error:
            writer.crash(error)
        finally:
            self._observer.finished(writer)
            if writer.tap:
                writer.tap.end(writer.whole)


async def open_dispatcher(
    settings: Settings,
    upstream: Upstream | None,
    identity: Identity | None,
    recorder: Recorder | None,
    stack: AsyncExitStack,
    observer: Observer,
) -> Carrier:
    # A TCP tunnel does not set X-Forwarded-For, so that header comes from the client: trust nobody's.
    proxies = TrustedProxies() if settings.proxy_protocol else None
    unsupported = _needs_real_backend if upstream else None
    gate = await stack.enter_async_context(
        open_gate(settings, identity=identity, proxies=proxies, unsupported=unsupported)
    )
    pages = Pages(settings, gate)
    backends = {name: upstream or Pool(origin) for name, origin in settings.backends.items()}
    for backend in [upstream] if upstream else backends.values():
        stack.push_async_callback(backend.close)
    forwarder = Forwarder(gate, backends, observer.tracing)
    dispatcher = Dispatcher(gate, pages, forwarder, observer, recorder)
    return Carrier(gate, pages.health, dispatcher.handle, forwarder.open, forwarder.end_streams)


def _needs_real_backend(route: Route) -> str | None:
    if route.forwarding.websocket:
        return "`websocket` needs a real backend, and a capture holds no frames"
    return None
