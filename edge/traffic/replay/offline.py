"""Replaying a capture through the real gate, with the capture's own clock and callers, and no network."""

from functools import cache

from edge.gate.checks import Checks
from edge.gate.context import RequestContext
from edge.gate.rates import LocalRateStore
from edge.gate.settings import NO_UPSTREAM, GateSettings
from edge.logins.caller import Caller
from edge.policies import Policy
from edge.policies.core.own_pages import Page
from edge.policies.core.routes import ANONYMOUS
from edge.traffic.formats.entries import GateOutcome
from edge.traffic.formats.inference import INCIDENTAL_CODES
from edge.traffic.replay.capture import UNKNOWN_CALLER, Capture, RecordedExchange
from edge.traffic.replay.offline_log import replay_log
from edge.traffic.replay.report import EntryResult, ReplayReport
from edge.traffic.replay.traffic import Traffic


def replay_traffic(
    traffic: Traffic, policy: Policy, role: str | None = None, address: str | None = None
) -> ReplayReport:
    """Replay a capture or an access log. Raises `CaptureError`."""
    if isinstance(traffic.content, Capture):
        return replay_offline(traffic.content, policy, role, address)
    return replay_log(traffic.content, policy, role, address)


def replay_offline(
    capture: Capture, policy: Policy, role: str | None = None, address: str | None = None
) -> ReplayReport:
    """Replay against `policy`. `role` replaces every caller's role, and `anonymous` means no caller.

    `address` replaces every client's address.
    """
    replayer = _OfflineReplayer(policy)
    results = [replayer.replay(exchange, role, address) for exchange in capture.exchanges]
    report = ReplayReport.of(capture, policy.name, results, capture.notes(role))
    report.untouched_routes = [route.id for route in policy.routes if route.id not in replayer.touched]
    return report


class _OfflineReplayer:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._now = 0.0
        self._rates = LocalRateStore(lambda: self._now)
        self._checks = cache(self._make_checks)
        self.touched: set[str | None] = set()

    def _make_checks(
        self, public_origin: str | None, cookie_name: str, key_schemes: tuple[str, ...]
    ) -> Checks:
        settings = GateSettings.model_construct(
            upstream=NO_UPSTREAM, public_origin=public_origin, cookie_name=cookie_name, key_scheme=key_schemes
        )
        return Checks(self._policy, settings)

    def replay(self, exchange: RecordedExchange, role: str | None, address: str | None) -> EntryResult:
        entry, before, result = exchange.entry, exchange.outcome, EntryResult.of(exchange)
        gate_info = entry.gate_info
        caller = exchange.caller_as(role)
        known = caller and Caller(caller.id or _rate_limit_id(exchange), caller.roles)
        # If the entry has no time, advance the clock by a day, so that no two requests share a rate limit's
        # window.
        self._now = entry.started or self._now + 86_400
        checks = self._checks(
            gate_info.public_origin if gate_info else None,
            exchange.names.cookie,
            exchange.names.extra_schemes,
        )
        # Run the checks even for an entry that will be skipped, because its request counted towards the rate
        # limits.
        checks.run(context := RequestContext(exchange.request(address)), known, self._rates.count)
        decision = context.decision
        route = decision.route.id if decision.route else None
        self.touched.add(route)
        result.caller = (", ".join(caller.roles) or "a signed-in caller") if caller else ANONYMOUS
        result.after = after = GateOutcome(decision.verdict.value, decision.status, decision.code, route)
        # A policy never looks at the response's body, so a status is enough. Only the edge's own capture
        # shows what became of an upgrade.
        if exchange.skip_reason and entry.status < (1 if gate_info else 200):
            return result.skip(exchange.skip_reason)
        if (gate_info and gate_info.incidental) or before.code in INCIDENTAL_CODES:
            return result.skip(f"refused by circumstance, not by the policy ({before.code})")
        if caller is UNKNOWN_CALLER and after.code == "role_required":
            return result.skip("the capture does not show the caller's role; give --as ROLE")
        if after.code == "network_denied" and not context.client:
            return result.skip("the capture does not show the client's address; give --from ADDRESS")
        # Another tool's capture does not show who responded to a preflight.
        if decision.page is Page.PREFLIGHT and not gate_info and entry.status in (200, 204):
            return result
        if exchange.outcome_in_doubt:
            if after.status == entry.status or decision.page is Page.HEALTH:
                return result
            if 400 <= entry.status < 500:
                return result.skip("no body was captured, so it does not show whether the edge refused")
        if before[:3] != after[:3]:
            return result.differ(f"{before} -> {after}")
        # Another tool's capture does not show which backend responded.
        if gate_info and (delivery := decision.delivery) and delivery != gate_info.delivery:
            return result.differ(f"{gate_info.delivery} -> {delivery}")
        return result


def _rate_limit_id(exchange: RecordedExchange) -> str:
    """Return an id for a caller whom the capture does not name, so that such callers share no rate limit."""
    if exchange.credential:
        return exchange.credential.secret
    return exchange.entry.gate_info.client if exchange.entry.gate_info else ""
