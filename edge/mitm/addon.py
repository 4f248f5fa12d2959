"""The addon's hooks, in the order in which mitmproxy calls them."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import AsyncExitStack
from typing import NamedTuple

from mitmproxy import http
from mitmproxy.addonmanager import Loader
from mitmproxy.connection import Client
from mitmproxy.exceptions import OptionsError
from mitmproxy.master import Master
from mitmproxy.proxy.server_hooks import ServerConnectionHookData

from edge.gate.admit import Gate
from edge.gate.build import open_gate
from edge.gate.context import RequestContext, new_request_id
from edge.gate.printable import printable_path
from edge.gate.recording import Recorder, Tap
from edge.gate.reload import PolicyWatcher, follow_policies
from edge.gate.responses import Refused, error_response, too_large
from edge.gate.settings import StartError
from edge.http.origins import parse_origin
from edge.mitm import flows, options
from edge.mitm.forwarded import MAX_KEPT_BYTES, ForwardedFlow
from edge.mitm.websocket import drop_old_messages
from edge.pages.responses import Pages
from edge.pages.settings import PageSettings
from edge.policies import Route, Verdict

log = logging.getLogger(__name__)


class _OpenGate(NamedTuple):
    backends: Mapping[str, str]
    gate: Gate
    pages: Pages


class EdgeAddon:
    name = "hwlab-edge"

    def __init__(self, recorder: Recorder | None = None) -> None:
        self._recorder = recorder
        self._taps: dict[str, Tap] = {}
        self._settings: PageSettings | None = None
        self._opening: asyncio.Task[_OpenGate | None] | None = None
        self._stack = AsyncExitStack()
        self._watchers: list[PolicyWatcher] = []
        self._forwarded: dict[str, ForwardedFlow] = {}

    def install(self, master: Master) -> None:
        """Add the addon last in the chain, so that the gate sees other addons' changes to a request."""
        self._master = master
        options.make_safe(master.options)
        master.addons.add(self)
        try:
            self.configure({"mode"})
        except OptionsError as error:
            log.error("%s", error)

    def load(self, loader: Loader) -> None:
        options.add_options(loader)

    def configure(self, updated: set[str]) -> None:
        if (settings := options.read_settings(self._master.options)) != self._settings:
            self._settings = settings
            self._opening = asyncio.create_task(self._reopen(settings, self._opening))

    async def running(self) -> None:
        # If an error has been logged by the end of this hook, mitmproxy exits with status 1.
        await self._opened()
        # From Python 3.12 on, mitmproxy listens on all interfaces before it loads a script. Bind again, on
        # `listen_host`.
        proxy = self._master.addons.get("proxyserver")
        bound = {address[0] for address in proxy.listen_addrs()}
        if "0.0.0.0" in bound and self._master.options.listen_host != "0.0.0.0":
            await proxy.servers.update([])
            await proxy.setup_servers()

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        # mitmproxy would forward a streamed request before it calls `request`, and so before the gate.
        flow.request.stream = False

    async def request(self, flow: http.HTTPFlow) -> None:
        # A flow that was loaded from a file, or killed by another addon, is never forwarded.
        if not flow.live:
            return
        given, request_id = flow.response, new_request_id()
        message = "The gate could not check this request, so it was not forwarded. The log has the cause."
        flows.write_response(flow, error_response(500, "gate_failed", message, request_id), request_id)
        flow.comment = "refuse gate_failed"
        if (opened := await self._opened()) is None:
            return
        context = await _admit(flow, opened.gate)
        flows.mark(flow, context)
        if self._recorder:
            self._taps[flow.id] = self._recorder(context)
            self._taps[flow.id].request_body(flow.request.raw_content or b"")
        request = context.request
        log.info("%s %s: %s", printable_path(request.method), printable_path(request.target), flow.comment)
        if refusal := context.refusal():
            flows.write_response(flow, refusal, context.id)
        elif given is not None:
            # Another addon, such as map_local, set a response. It is used only if the policy allows the
            # request.
            flow.response = given
        elif context.decision.verdict is Verdict.LOCAL:
            flows.write_response(flow, opened.pages.respond(context), context.id)
        elif context.decision.verdict is Verdict.FORWARD and (route := context.decision.route):
            flows.rewrite_for_upstream(flow, context, opened.backends[route.forwarding.backend])
            self._forwarded[flow.id] = ForwardedFlow(flow, context, opened.gate)
            flow.response = None

    def server_connect(self, data: ServerConnectionHookData) -> None:
        """Allow connections only to the backends, even if something rewrote the request after the gate."""
        for backend in map(parse_origin, self._settings.backends.values() if self._settings else ()):
            if data.server.address == (backend.host, backend.port):
                data.server.sni = backend.host
                return
        data.server.error = "hwlab-edge connects to its upstream alone, or to a named backend"

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        if (forwarded := self._forwarded.get(flow.id)) and flow.response:
            forwarded.response_began(flow.response)
        if (tap := self._taps.get(flow.id)) and (response := flow.response):
            tap.response_head(response.status_code, response.reason, flows.read_headers(response))

    def response(self, flow: http.HTTPFlow) -> None:
        forwarded = self._forwarded.get(flow.id)
        # mitmproxy has set `flow.websocket` if it is going to relay one.
        if not (flow.websocket and forwarded and forwarded.may_tunnel and not flow.error):
            if flow.killable and (flow.websocket or (flow.response and flow.response.status_code == 101)):
                flow.kill()
                flow.comment += "; cut: a 101 that opens no WebSocket that the gate admitted"
                log.warning("cut a 101 that opens no WebSocket that the gate admitted")
            self._forget(flow.id)
        if tap := self._taps.pop(flow.id, None):
            tap.response_body(body := (flow.response and flow.response.raw_content) or b"")
            clipped = flow.response and flow.response.stream and len(body) >= MAX_KEPT_BYTES
            tap.end(not (flow.error or clipped))

    error = response

    def websocket_start(self, flow: http.HTTPFlow) -> None:
        if forwarded := self._forwarded.get(flow.id):
            forwarded.tunnel_began()

    def websocket_message(self, flow: http.HTTPFlow) -> None:
        if flow.websocket and flow.id in self._forwarded:
            drop_old_messages(flow.websocket)

    def websocket_end(self, flow: http.HTTPFlow) -> None:
        self._forget(flow.id)

    def client_disconnected(self, client: Client) -> None:
        # A flow that is killed between its 101 and `websocket_start` gets no further hook.
        for flow_id, forwarded in list(self._forwarded.items()):
            if forwarded.may_tunnel and forwarded.client is client:
                self._forget(flow_id)

    async def done(self) -> None:
        await self._opened()
        await self._stack.aclose()

    def reload(self) -> None:
        """Reload the policy files, changed or not. A file that has just changed waits `SETTLE_SECONDS`."""
        for watcher in self._watchers:
            watcher.reload_soon()

    def _forget(self, flow_id: str) -> None:
        if forwarded := self._forwarded.pop(flow_id, None):
            forwarded.stop_idle_timer()

    def _unsupported(self, route: Route) -> str | None:
        if route.forwarding.websocket and not self._master.options.websocket:
            return "`websocket` needs mitmproxy's option websocket, which is off"
        return None

    async def _opened(self) -> _OpenGate | None:
        return await asyncio.shield(self._opening) if self._opening else None

    async def _reopen(
        self, settings: PageSettings, earlier: asyncio.Task[_OpenGate | None] | None
    ) -> _OpenGate | None:
        if earlier:
            await asyncio.wait([earlier])
        await self._stack.aclose()
        # A WebSocket could outlive the policy, logins or backend that admitted it by days.
        for forwarded in list(self._forwarded.values()):
            if forwarded.may_tunnel:
                forwarded.abort("the gate's options changed")
        try:
            gate = await self._stack.enter_async_context(open_gate(settings, unsupported=self._unsupported))
            opened = _OpenGate(settings.backends, gate, Pages(settings, gate))
        except StartError as error:
            log.error("hwlab-edge forwards nothing: %s", error)
            return None
        self._watchers = follow_policies(settings, gate, self._forwarded.values())
        for watcher in self._watchers:
            self._stack.push_async_callback(watcher.close)
        return opened


async def _admit(flow: http.HTTPFlow, gate: Gate) -> RequestContext:
    context = RequestContext(flows.read_request(flow))
    await gate.admit(context)
    route = context.decision.route
    try:
        flows.check_head(context.request)
        # The gate checked only `Content-Length`, which a chunked body does not have.
        if route and context.admitted and len(flow.request.raw_content or b"") > route.max_body:
            raise too_large(route)
    except Refused as why:
        context.refuse(why)
    return context
