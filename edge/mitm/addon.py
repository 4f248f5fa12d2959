"""The addon's hooks, in the order in which mitmproxy calls them."""

import asyncio
import logging
from contextlib import AsyncExitStack
from typing import NamedTuple

from mitmproxy import http
from mitmproxy.addonmanager import Loader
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
from edge.pages.responses import Pages
from edge.pages.settings import PageSettings
from edge.policies import Verdict

log = logging.getLogger(__name__)


class _OpenGate(NamedTuple):
    upstream: str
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
        elif context.decision.verdict is Verdict.FORWARD:
            flows.rewrite_for_upstream(flow, context, opened.upstream)
            self._forwarded[flow.id] = ForwardedFlow(flow, context, opened.gate)
            flow.response = None

    def server_connect(self, data: ServerConnectionHookData) -> None:
        """Allow connections only to the backend, even if something rewrote the request after the gate."""
        backend = parse_origin(self._settings.upstream) if self._settings else None
        if backend is None or data.server.address != (backend.host, backend.port):
            data.server.error = "hwlab-edge connects to its upstream alone"
        else:
            data.server.sni = backend.host

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        if (forwarded := self._forwarded.get(flow.id)) and flow.response:
            forwarded.response_began(flow.response)
        if (tap := self._taps.get(flow.id)) and (response := flow.response):
            tap.response_head(response.status_code, response.reason, flows.read_headers(response))

    def response(self, flow: http.HTTPFlow) -> None:
        if forwarded := self._forwarded.pop(flow.id, None):
            forwarded.stop_idle_timer()
        if tap := self._taps.pop(flow.id, None):
            tap.response_body(body := (flow.response and flow.response.raw_content) or b"")
            clipped = flow.response and flow.response.stream and len(body) >= MAX_KEPT_BYTES
            tap.end(not (flow.error or clipped))

    error = response

    async def done(self) -> None:
        await self._opened()
        await self._stack.aclose()

    def reload(self) -> None:
        """Reload the policy files, changed or not. A file that has just changed waits `SETTLE_SECONDS`."""
        for watcher in self._watchers:
            watcher.reload_soon()

    async def _opened(self) -> _OpenGate | None:
        return await asyncio.shield(self._opening) if self._opening else None

    async def _reopen(
        self, settings: PageSettings, earlier: asyncio.Task[_OpenGate | None] | None
    ) -> _OpenGate | None:
        if earlier:
            await asyncio.wait([earlier])
        await self._stack.aclose()
        try:
            gate = await self._stack.enter_async_context(open_gate(settings))
            opened = _OpenGate(settings.upstream, gate, Pages(settings, gate))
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
