"""The one object that stands for a request, from its arrival to its line in the access log."""

from dataclasses import dataclass, field
from itertools import count
from math import ceil
from secrets import token_hex
from time import perf_counter

from edge.gate.responses import CODE_HEADER, Refused, error_response
from edge.http.messages import Headers, Request, Response
from edge.logins.caller import Caller
from edge.logins.credentials import PresentedCredentials
from edge.logins.reasons import Reason
from edge.policies import Decision, Match, RequestFacts, Verdict
from edge.policies.core.conditions import NO_FACTS

# 12 random hex digits for the process, and 8 for a counter. The leading 1 keeps `hex` from dropping zeros.
_ids = count(int(f"1{token_hex(6)}00000001", 16))

# The values before the gate has run. The verdict is `refuse`, so an unchecked request is never forwarded.
_UNDECIDED = Decision(Verdict.REFUSE)
_UNMATCHED = Match(None, (), False, _UNDECIDED)
NO_CREDENTIALS = PresentedCredentials(())


def new_request_id() -> str:
    return "req_" + hex(next(_ids))[3:]


@dataclass(slots=True, eq=False)
class RequestContext:
    """The carrier creates it from the request's head. The gate fills it in, and everything later reads it."""

    request: Request
    id: str = field(default_factory=new_request_id)
    # On the `perf_counter` clock.
    started: float = field(default_factory=perf_counter)

    # The client's IP address: `request.peer`, or the address that a trusted proxy forwarded for.
    client: str = ""
    # The route that the policy found, and the decoded path.
    match: Match = _UNMATCHED
    decision: Decision = _UNDECIDED
    # Read only if the decision can depend on them.
    facts: RequestFacts = NO_FACTS
    # Only while the checks run.
    credentials: PresentedCredentials = NO_CREDENTIALS
    # None if the request is anonymous, or its route needs no login.
    caller: Caller | None = None
    # Why the request was refused, where its error code does not tell.
    reason: Reason | None = None
    # When the wait for the login check began, and how long it took. None if the route needs no login.
    login_began: float = 0.0
    login_seconds: float | None = None
    # Seconds, for the `Retry-After` header of a refusal.
    retry_after: float | None = None
    # Where a browser is sent in place of a 401.
    sign_in_location: str | None = None
    # For whichever response the client gets: the CORS headers, a renewed cookie, or challenges.
    added_headers: Headers = ()
    # The shadow policy's verdict, if it disagrees.
    shadow: str | None = None

    # The request passed every check of the gate. Its body can still be refused afterwards.
    admitted: bool = False
    # Once admitted: the backend's headers, all but the request's id, and the origin that the client used.
    forwarded_headers: Headers = ()
    origin: str = ""
    # The `Host` to send, on a route with `keep_host`. None means the backend's own.
    upstream_host: str | None = None
    # From sending the request to the backend until the response's head arrived, or the attempt failed.
    upstream_seconds: float | None = None

    @property
    def upstream_headers(self) -> list[tuple[str, str]]:
        """The headers to send to the backend."""
        return [*self.forwarded_headers, ("X-Request-Id", self.id)]

    def forward_headers(self, headers: Headers) -> None:
        self.forwarded_headers = [*self.forwarded_headers, *headers]

    def forget_decision(self) -> None:
        """Undo the checks, so that they can run again with another policy."""
        self.caller, self.admitted, self.facts, self.added_headers = None, False, NO_FACTS, ()
        self.sign_in_location = self.upstream_host = self.reason = None

    def refuse(self, why: Refused) -> None:
        """Change the verdict to `refuse`. Carriers call this too, if the body turns out to be bad."""
        self.decision = Decision(Verdict.REFUSE, why.status, why.code, str(why), self.decision.route)
        self.retry_after, self.reason = why.retry_after, why.reason

    def refusal(self) -> Response | None:
        """The error response or redirect to send, or None if the request was not refused."""
        decision = self.decision
        if not (decision.status and decision.code and decision.message):
            return None
        if self.sign_in_location:
            redirect = [
                ("Location", self.sign_in_location),
                ("Cache-Control", "no-store"),
                (CODE_HEADER, decision.code),
            ]
            return self.with_added_headers(Response(302, redirect, b""))
        headers = [("Allow", ", ".join(decision.allow))] if decision.allow else []
        if self.retry_after is not None:
            headers.append(("Retry-After", str(max(1, ceil(self.retry_after)))))
        return self.error(decision.status, decision.code, decision.message, headers)

    def error(self, status: int, code: str, message: str, headers: Headers = ()) -> Response:
        return self.with_added_headers(error_response(status, code, message, self.id, headers))

    def with_added_headers(self, response: Response) -> Response:
        if not self.added_headers:
            return response
        return Response(response.status, [*response.headers, *self.added_headers], response.body)
