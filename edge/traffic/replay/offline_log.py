"""Replaying an access log through the real gate, in memory that does not grow with the log."""

from edge.policies import Decision, Policy
from edge.policies.core.routes import ANONYMOUS
from edge.traffic.formats.entries import GateOutcome
from edge.traffic.formats.log_lines import LogLine
from edge.traffic.redact.paths import reported_path
from edge.traffic.replay.log import LoggedCaller, TrafficLog, caller_of, given_caller
from edge.traffic.replay.log_gate import LogGate
from edge.traffic.replay.log_rates import MAX_WINDOWS
from edge.traffic.replay.log_verdicts import HAD_NO_LOGIN, LineResult, compare_with_edge, compare_with_proxy
from edge.traffic.replay.report import EntryResult, ReplayReport, Tally

_MAX_CALLER_CHARS = 200


def replay_log(log: TrafficLog, policy: Policy, role: str | None, address: str | None) -> ReplayReport:
    """`role` is for the lines that do not show their caller. `address` replaces every client's."""
    gate, tally, given = LogGate(policy, address), Tally(), given_caller(role)
    results, touched, overruled, let_through = [], set(), 0, 0
    for number, line in log.lines():
        if isinstance(line, str):
            if tally.count("skipped", line):
                results.append(EntryResult(number, "", "").skip(line))
            continue
        caller = caller_of(line, given)
        overruled += caller is not given
        decision, doubt = gate.decide(line, caller)
        if decision.route:
            touched.add(decision.route.id)
        if line.outcome:
            finding = compare_with_edge(line, line.outcome, decision, doubt)
        else:
            finding = compare_with_proxy(line, decision, doubt)
            let_through += line.status in (404, 405) and decision.limits is not None
            # `--as` asks what happens to callers who are signed in, and this one was not.
            if given.roles and decision.code == "unauthenticated" and finding.outcome == "different":
                finding = HAD_NO_LOGIN
        if finding.outcome == "different":
            if tally.count_difference(result := _result(number, line, caller, decision, finding)):
                results.append(result)
        elif tally.count(finding.outcome, finding.text):
            results.append(_result(number, line, caller, decision, finding))
    notes = log.notes()
    if role is not None and overruled:
        notes.append(f"--as does not apply to the requests whose caller the log shows: {overruled:,}.")
    if let_through:
        notes.append(
            f"Requests that got 404 or 405 and would be forwarded: {let_through:,}. "
            "If the proxy itself hid those paths, deny them."
        )
    if gate.rates.overflowed:
        notes.append(f"More than {MAX_WINDOWS:,} rate counts were open at once; the oldest began again.")
    results.sort(key=lambda result: ("different", "skipped", "same").index(result.outcome))
    untouched = [route.id for route in policy.routes if route.id not in touched]
    return ReplayReport(log.name, policy.name, results, notes, untouched, tally)


def _result(
    number: int, line: LogLine, caller: LoggedCaller, decision: Decision, finding: LineResult
) -> EntryResult:
    who = ANONYMOUS if caller.roles is None else ", ".join(caller.roles)[:_MAX_CALLER_CHARS]
    route = decision.route.id if decision.route else None
    return EntryResult(
        number,
        line.method,
        reported_path(line.path),
        finding.outcome,
        finding.text if finding.outcome == "skipped" else None,
        (who or "a signed-in caller") if caller.known else None,
        line.outcome or GateOutcome("unknown", line.status or None),
        GateOutcome(str(decision.verdict), decision.status, decision.code, route),
        (finding.text,) if finding.outcome == "different" else (),
    )
