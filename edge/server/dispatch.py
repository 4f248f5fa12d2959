"""The handler of the public port: ask the gate, then refuse, answer or forward."""

from asyncio import CancelledError

from edge.gate.admit import Gate
from edge.gate.messages import RequestContext
from edge.gate.recording import Recorder
from edge.pages.responses import Pages
from edge.policies import Decision, Verdict
from edge.server.downstream.exchange import Exchange
from edge.server.forward import Forwarder, Passage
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

    async def __call__(self, exchange: Exchange) -> None:
        try:
            context = await self._gate.admit(exchange.request)
        except CancelledError:
            self._observer.finished(Passage(exchange, self._gate.abandoned(exchange.request)))
            raise
        except Exception as error:
            exchange.crash(error)
            # Not `abandoned`, which would run some of the code that may just have failed.
            request = exchange.request
            unjudged = RequestContext(exchange.id, request, request.peer, (), Decision(Verdict.REFUSE))
            self._observer.finished(Passage(exchange, unjudged))
            return
        exchange.id = context.id
        passage = Passage(exchange, context)
        try:
            if self._recorder:
                exchange.tap = self._recorder(context)
            decision = context.decision
            if decision.verdict is Verdict.FORWARD and decision.route:
                await self._forwarder.forward(passage, decision.route)
            else:
                await exchange.send_in_pieces(context.refusal or self._pages.respond(context))
        except Exception as error:
            exchange.crash(error)
        finally:
            self._observer.finished(passage)
            if exchange.tap:
                exchange.tap.end(exchange.whole)
