"""Comparing the gate's decision with a line of an access log, which shows much less than a capture does."""

import re
from typing import Literal, NamedTuple

from edge.gate.printable import MAX_PATH_CHARS
from edge.policies import Decision, Verdict
from edge.policies.core.decisions import FORWARD
from edge.traffic.formats.entries import GateOutcome
from edge.traffic.formats.inference import INCIDENTAL_CODES
from edge.traffic.formats.log_lines import LogLine


class LineResult(NamedTuple):
    outcome: Literal["same", "different", "skipped"]
    # The difference, or the reason for skipping.
    text: str = ""


SAME = LineResult("same")
NO_CALLER = LineResult("skipped", "the log does not show the caller; give --as ROLE")
NO_ROLE = LineResult("skipped", "the log does not show the caller's role; give --as ROLE")
NO_ADDRESS = LineResult("skipped", "the log does not show the client's address; give --from ADDRESS")
NO_RATE = LineResult("skipped", "the log's times or callers are not exact enough to apply the rate limit")
MAYBE_PREFLIGHT = LineResult("skipped", "the log does not show whether this OPTIONS request was a preflight")
NO_RESPONSE = LineResult("skipped", "no response was sent")
SERVER_ERROR = LineResult("skipped", "it got a server error, and is no longer forwarded")
WHO_REFUSED = LineResult("skipped", "it was refused and is now forwarded; the log does not show who refused")
HAD_NO_LOGIN = LineResult(
    "skipped", "it had no credential and now needs one; without --as, that is a difference"
)
PATH_CHANGED = LineResult("skipped", "the log does not hold the whole path")

# nginx's status for a client that left. The edge and Traefik use it too.
_CLIENT_LEFT = 499
# With 444, nginx closes the connection and sends nothing.
_REFUSALS = (401, 403, 429, 444)
_BY_CIRCUMSTANCE = INCIDENTAL_CODES | {None, "internal_error"}
# The refusals whose cause the edge's line does not hold.
_CAUSE_NOT_LOGGED = {
    "cross_origin": LineResult("skipped", "the replay does not know the origin that was refused"),
    "body_too_large": LineResult("skipped", "the log does not show the size of the body that was refused"),
    "bad_request": LineResult("skipped", "the log does not show what was malformed"),
    "rate_limited": LineResult(
        "skipped", "it was rate limited, and the log does not show whether it would be now"
    ),
}
_CAN_BE_AMBIGUOUS = re.compile(r"[%;A-Z]|//").search


def compare_with_proxy(line: LogLine, decision: Decision, doubt: LineResult | None) -> LineResult:
    """For another proxy's line, which does not show whether the proxy or the backend responded.

    `doubt` is set if the decision rests on something that the log does not show.
    """
    status, forwarded = line.status, decision.verdict is FORWARD
    if status in (0, _CLIENT_LEFT):
        return NO_RESPONSE
    if status in _REFUSALS:
        return doubt or (SAME if decision.verdict is Verdict.REFUSE else WHO_REFUSED)
    if 400 <= status < 500:
        # It did not work, so no decision can break it.
        return SAME
    if doubt:
        return doubt
    if status >= 500:
        return SAME if forwarded else SERVER_ERROR
    # A route with no `websocket` forwards the request without its upgrade.
    if (forwarded and (decision.tunnel or status != 101)) or (decision.page and decision.route):
        return SAME
    return LineResult("different", f"{'tunnelled' if status == 101 else f'status {status}'} -> {decision}")


def compare_with_edge(
    line: LogLine, before: GateOutcome, decision: Decision, doubt: LineResult | None
) -> LineResult:
    """For the edge's own line, which holds its verdict."""
    code, refused = before.code, before.verdict == "refuse"
    if refused and code in _BY_CIRCUMSTANCE:
        return LineResult("skipped", f"refused by circumstance, not by the policy ({code or line.status})")
    # No caller got past these verdicts, so a route that asks for one is a change whoever sent the request.
    closed = before.verdict == "local" or code in ("route_denied", "route_not_found", "method_not_allowed")
    if doubt and not (closed and doubt in (NO_CALLER, NO_ROLE, NO_RATE)):
        return doubt
    if code == decision.code and before.verdict == decision.verdict:
        if line.status == 101 and not decision.tunnel:
            return LineResult("different", f"tunnelled -> {decision}")
        return SAME
    if decision.route is None and decision.verdict is Verdict.REFUSE and (refused or line.status >= 400):
        # It failed, and no route takes it now. A policy need not list what never worked.
        if refused or line.status < _CLIENT_LEFT:
            return SAME
        return NO_RESPONSE if line.status == _CLIENT_LEFT else SERVER_ERROR
    # The line has neither the end of a long path nor a fragment.
    if len(line.path) >= MAX_PATH_CHARS or (code == "ambiguous_path" and not _CAN_BE_AMBIGUOUS(line.path)):
        return PATH_CHANGED
    if code in _CAUSE_NOT_LOGGED and not _had_a_limit_that_is_gone(line, code, decision):
        return _CAUSE_NOT_LOGGED[code]
    return LineResult("different", f"{before} -> {decision}{' if signed in' if doubt else ''}")


def _had_a_limit_that_is_gone(line: LogLine, code: str, decision: Decision) -> bool:
    route = decision.route
    if code != "rate_limited" or route is None or route.rate_limit:
        return False
    # With no caller on a route that needs one, the 429 may have been for too many invalid credentials.
    return line.login == "present" or route.takes_caller(None)
