"""The handler of the port that the proxy asks: read the question, run the gate, write the answer."""

import logging
from contextlib import AsyncExitStack
from functools import partial

from edge.authz.answer import AnswerWriter
from edge.authz.gaps import gaps, unsupported
from edge.authz.question import UNKNOWN_CLIENT, QuestionReader, check_target
from edge.authz.settings import AuthzSettings
from edge.gate.admit import Gate
from edge.gate.build import open_gate
from edge.gate.context import RequestContext
from edge.gate.responses import Refused, too_large
from edge.http.messages import Response
from edge.log_throttle import LogThrottle
from edge.logins.reasons import Reason
from edge.pages.health import Health
from edge.policies import Route
from edge.policies.core.decisions import NOT_FOUND
from edge.policies.core.own_pages import Page
from edge.server.carrier import Carrier
from edge.server.downstream.body import BodyReader
from edge.server.downstream.writer import ResponseWriter
from edge.server.observe import Observer

log = logging.getLogger(__name__)

_NO_CLIENT = "the client is unknown: X-Forwarded-For is missing, or not from a --trusted-proxy"


class Authorizer:
    def __init__(self, settings: AuthzSettings, gate: Gate, observer: Observer) -> None:
        self._gate = gate
        self._observer = observer
        self._questions = QuestionReader(settings)
        self._answers = AnswerWriter(settings)
        self._log_throttle = LogThrottle()

    async def __call__(
        self, context: RequestContext, body: BodyReader | None, writer: ResponseWriter
    ) -> None:
        try:
            answer, status = await self._answer(context, body)
            writer.send(answer)
            # The access line and the metrics describe the client's request, and not the question.
            writer.status = status
        except Exception as error:
            writer.crash(error)
        finally:
            self._observer.finished(writer)

    async def _answer(self, context: RequestContext, body: BodyReader | None) -> tuple[Response, int]:
        """The answer, and the status that it stands for."""
        try:
            if answer := await self._forward_answer(context, body):
                return answer, 101 if context.decision.tunnel else 200
        except Refused as why:
            context.refuse(why)
            if why.reason is Reason.BAD_QUESTION:
                self._warn(f"refused a question: {why}", context.request.peer)
        refusal = context.refusal()
        assert refusal and context.decision.code
        return self._answers.refuse(refusal, context.decision.code), refusal.status

    async def _forward_answer(self, context: RequestContext, body: BodyReader | None) -> Response | None:
        """None if the gate refuses the request. Raises `Refused` for the other refusals."""
        question = context.request
        context.client = self._questions.client(question)
        context.request = self._questions.request(question, context.client)
        if context.client == UNKNOWN_CLIENT:
            self._warn(_NO_CLIENT, question.peer)
        check_target(context.request)
        await self._gate.admit(context)
        decision = context.decision
        if context.admitted and (route := decision.route):
            if body:
                await _check_size(body, route)
            return self._answers.forward(context, route.forwarding.backend, self._gate.is_logout(context))
        # The edge cannot serve its own pages from here, because the proxy forwards the request after any 2xx.
        if decision.page is Page.PREFLIGHT:
            raise Refused(404, "route_not_found", "The proxy must respond to preflights itself.")
        if decision.page:
            context.decision = NOT_FOUND
        return None

    def _warn(self, message: str, proxy: str) -> None:
        if self._log_throttle.allow(message):
            log.warning("%s (asked by %s)", message, proxy)


async def _check_size(body: BodyReader, route: Route) -> None:
    """Traefik's `forwardBody` sends the client's body along, chunked even if its length is known."""
    size = 0
    async for piece in body.pieces():
        if (size := size + len(piece)) > route.max_body:
            raise too_large(route)


async def open_authorizer(settings: AuthzSettings, stack: AsyncExitStack, observer: Observer) -> Carrier:
    gate = await stack.enter_async_context(
        open_gate(settings, unsupported=partial(unsupported, settings), any_backend=True)
    )
    listed = "\n  ".join(gaps(gate.policy, settings))
    log.warning("authz cannot enforce these keys, which are left to %s:\n  %s", settings.proxy, listed)
    health = Health(settings, gate, bundle=None, authz=settings.proxy)
    return Carrier(gate, health, Authorizer(settings, gate, observer))
