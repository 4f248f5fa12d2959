"""The handler of the public port: run the gate, then refuse, serve a page of the edge, or forward."""

from edge.gate.admit import Gate
from edge.gate.context import RequestContext
from edge.gate.recording import Recorder
from edge.pages.responses import Pages
from edge.policies.core.decisions import FORWARD
from edge.server.downstream.body import BodyReader
from edge.server.downstream.writer import ResponseWriter
from edge.server.forward import Forwarder
from edge.server.observe import Observer


class Dispatcher:
    def __init__(
        self, gate: Gate, pages: Pages, forwarder: Forwarder, observer: Observer, recorder: Recorder | None
    ) -> None:
        self._gate = gate
        self._pages = pages
        self._forwarder = forwarder
        self._observer = observer
        self._recorder = recorder

    async def __call__(
        self, context: RequestContext, body: BodyReader | None, writer: ResponseWriter
    ) -> None:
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
