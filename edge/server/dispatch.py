"""The handler of the public port: ask the gate, then refuse, answer or forward."""

from asyncio import CancelledError

from edge.gate.admit import Gate
from edge.gate.recording import Recorder
from edge.pages.answers import Pages
from edge.policies import Verdict
from edge.server.carrier.exchange import Exchange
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
            admission = await self._gate.admit(exchange.request)
        except CancelledError:
            self._observer.finished(Passage(exchange, self._gate.abandoned(exchange.request)))
            raise
        exchange.id = admission.id
        passage = Passage(exchange, admission)
        if self._recorder:
            exchange.tap = self._recorder(admission)
        try:
            decision = admission.decision
            if decision.verdict is Verdict.FORWARD and decision.route:
                await self._forwarder.forward(passage, decision.route)
            else:
                exchange.send(admission.refusal or self._pages.answer(admission))
        finally:
            if exchange.tap:
                exchange.tap.end(exchange.ended)
            self._observer.finished(passage)
