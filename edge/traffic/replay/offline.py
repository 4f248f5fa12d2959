"""Replaying a capture through the real gate, with the capture's own clock and callers, and no network."""

from functools import cache

from multidict import CIMultiDict

from edge.gate.checks import Checks
from edge.gate.context import RequestContext
from edge.gate.rates import LocalRateStore
from edge.gate.settings import GateSettings
from edge.http.messages import Request
from edge.logins.caller import Caller
from edge.policies import Policy
from edge.policies.core.routes import ANONYMOUS
from edge.traffic.formats.entries import Outcome
from edge.traffic.formats.inference import INCIDENTAL_CODES
from edge.traffic.replay.capture import SOMEBODY, Call, Capture
from edge.traffic.replay.report import Report, Result

NO_BACKEND = "http://capture.invalid"


def replay_offline(capture: Capture, policy: Policy, role: str | None = None) -> Report:
    """`role` replaces every recorded caller; `anonymous` is nobody."""
    judge = _Judge(policy)
    results = [judge.judge(call, role) for call in capture.calls]
    report = Report.of(capture, policy.name, results, capture.notes(role))
    report.untouched_routes = [route.id for route in policy.routes if route.id not in judge.touched]
    return report


class _Judge:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._now = 0.0
        self._rates = LocalRateStore(lambda: self._now)
        self._checks = cache(self._make_checks)
        self.touched: set[str | None] = set()

    def _make_checks(self, public_origin: str | None) -> Checks:
        settings = GateSettings.model_construct(upstream=NO_BACKEND, public_origin=public_origin)
        return Checks(self._policy, settings)

    def judge(self, call: Call, role: str | None) -> Result:
        entry, before, result = call.entry, call.outcome, Result.of(call)
        ruling = entry.ruling
        caller = call.caller_as(role)
        known = caller and Caller(caller.id or _stand_in_id(call), caller.role)
        # With no times to go by, no two requests share a rate limit's window.
        self._now = entry.started or self._now + 86_400
        checks = self._checks(ruling.public_origin if ruling else None)
        # Also when it will be skipped, since it counted towards the limits.
        checks.run(context := RequestContext(_request(call)), known, self._rates.count)
        decision = context.decision
        route = decision.route.id if decision.route else None
        self.touched.add(route)
        result.caller = (caller.role or "a signed-in caller") if caller else ANONYMOUS
        result.after = after = Outcome(decision.verdict.value, decision.status, decision.code, route)
        # A recorded verdict needs no body to show what it was.
        if call.gap and not (ruling and entry.status):
            return result.skip(call.gap)
        if (ruling and ruling.incidental) or before.code in INCIDENTAL_CODES:
            return result.skip(f"refused by circumstance, not by the policy ({before.code})")
        if caller is SOMEBODY and after.code == "role_required":
            return result.skip("the capture does not show the caller's role; give --as ROLE")
        return result if before[:3] == after[:3] else result.differ(f"{before} -> {after}")


def _stand_in_id(call: Call) -> str:
    """Callers whom the capture does not name must not use up one another's rate limits."""
    if call.credential:
        return call.credential.secret
    return call.entry.ruling.client if call.entry.ruling else ""


def _request(call: Call) -> Request:
    entry = call.entry
    scheme, _, host = call.origin.partition("://")
    headers = CIMultiDict(entry.request.headers)
    # HTTP/2 and 3 carry it as a pseudo-header.
    headers.setdefault("Host", host)
    if entry.request.size:
        headers.setdefault("Content-Length", str(entry.request.size))
    client = entry.ruling.client if entry.ruling else ""
    return Request(entry.method, call.target, headers, client or "192.0.2.1", secure=scheme == "https")
