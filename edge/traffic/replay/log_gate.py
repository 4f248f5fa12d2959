"""The gate's checks for the lines of an access log."""

from collections.abc import Hashable
from typing import NamedTuple

from edge.gate.address import limit_key
from edge.gate.checks import Checks
from edge.gate.context import RequestContext
from edge.gate.settings import NO_UPSTREAM, GateSettings
from edge.http.networks import parse_address
from edge.logins.caller import Caller
from edge.policies import Decision, Policy, RateLimit, match
from edge.policies.core.matching import decision_at, locate
from edge.policies.core.paths import PathRefused, read_path
from edge.traffic.formats.log_lines import LogLine
from edge.traffic.replay import log_verdicts as verdicts
from edge.traffic.replay.log import LoggedCaller, request_of
from edge.traffic.replay.log_rates import OVER, UNSURE, WITHIN, LogRates, Rate
from edge.traffic.replay.log_verdicts import LineResult

_MAX_REMEMBERED = 2048


class _Checked(NamedTuple):
    decision: Decision
    # The route needs a login, and the caller is not anonymous.
    has_caller: bool
    # If a rate limit counts the request: the route's id, the limit, and the decision once it is used up.
    limited: tuple[str, RateLimit, Decision] | None


class LogGate:
    """`address` is the value of `--from`."""

    def __init__(self, policy: Policy, address: str | None) -> None:
        self.rates = LogRates()
        self._policy = policy
        self._checks = Checks(policy, GateSettings.model_construct(upstream=NO_UPSTREAM))
        self._address = address
        self._has_origins = any(route.origins for route in policy.routes)
        self._roles = frozenset[str]().union(*(route.roles for route in policy.routes))
        self._remembered: dict[Hashable, _Checked] = {}

    def decide(self, line: LogLine, caller: LoggedCaller) -> tuple[Decision, LineResult | None]:
        """The decision, and what it rests on that the log does not show, if anything."""
        client = self._address or line.client
        key = self._kind_of(line, caller, client)
        if (checked := self._remembered.get(key)) is None:
            if len(self._remembered) >= _MAX_REMEMBERED:
                self._remembered.clear()
            checked = self._remembered[key] = self._check(line, caller, client)
        decision, has_caller, limited = checked
        rate = WITHIN
        if limited and (rate := self._count(line, limited[0], limited[1], has_caller)) is OVER:
            decision = limited[2]
        if decision.code == "network_denied" and parse_address(client) is None:
            return decision, verdicts.NO_ADDRESS
        if line.method == "OPTIONS" and self._has_origins and line.login != "none" and not line.headers:
            return decision, verdicts.MAYBE_PREFLIGHT
        if has_caller and not caller.known:
            # The edge's line from before `roles` still shows that the caller was signed in.
            if not (line.outcome and line.login == "present"):
                return decision, verdicts.NO_CALLER
            if decision.code == "role_required":
                return decision, verdicts.NO_ROLE
        return decision, verdicts.NO_RATE if rate is UNSURE else None

    def _kind_of(self, line: LogLine, caller: LoggedCaller, client: str) -> Hashable:
        """A key that is equal for two lines that the checks treat alike, apart from their rate counts.

        The checks take several times as long as reading a line, so they run once for each kind of request.
        """
        method, headers, roles = line.method, line.headers, caller.roles
        # Only the roles that the policy names count, and the others may take much memory.
        named = roles and self._roles.intersection(roles)
        if method == "OPTIONS" and headers:
            # A preflight is matched as another request.
            return hash(line.path), client, line.size, named, headers, line.host
        try:
            # What `match` does for a plain path, without the rest of its result.
            written, folded = locate(self._policy, read_path(line.path))
            found = decision_at(written, folded, method)
        except PathRefused:
            found = match(self._policy, method, line.path).decision
        sender = method, named, headers, headers and line.host
        if (route := found.route) is None:
            return sender, found.code, found.page
        return sender, route.id, line.size > route.max_body, route.takes_address(client)

    def _check(self, line: LogLine, caller: LoggedCaller, client: str) -> _Checked:
        known = None if caller.roles is None else Caller("", caller.roles)
        self._checks.run(context := RequestContext(request_of(line, client)), known, lambda *_: None)
        decision, limited = context.decision, None
        if context.admitted and (route := decision.route) and route.rate_limit:
            self._checks.run(over := RequestContext(context.request), known, lambda *_: 1)
            limited = route.id, route.rate_limit, over.decision
        return _Checked(decision, context.caller is not None and decision.route is not None, limited)

    def _count(self, line: LogLine, route_id: str, limit: RateLimit, has_caller: bool) -> Rate:
        """A caller whom the log does not name is counted by the logged address, even with `--from`."""
        if not line.started:
            return UNSURE
        if has_caller and line.user:
            counted = f"user:{line.user}"
        else:
            # Parsing an address is slow, and only one of IPv6, or one with a port, has another key.
            counted = limit_key(line.client) if ":" in line.client else line.client
        if line.outcome and line.outcome.code == "rate_limited":
            # A refusal is quick, so its line comes before those of the requests that used up the limit.
            # Counting it would move the refusal to one of them.
            return OVER if self.rates.is_used_up(route_id, limit, counted, line.started) else WITHIN
        rate = self.rates.count(route_id, limit, counted, line.started)
        return UNSURE if rate is OVER and counted in ("", "-") else rate
