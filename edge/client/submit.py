"""Sending a turn or a steer at most once.

Nothing says that cloud-api drops a repeated turn, and a turn can flash a board. So a request
goes out again in two cases only:

- It provably never reached cloud-api: no connection was made, or the edge itself refused it.
- It is a turn, its connection ended, and for `SETTLE_SECONDS` cloud-api kept saying that it
  does not know the turn's trace id.

A request that timed out may still be queued somewhere, so it is asked about and never sent again.
"""

import secrets
from collections.abc import Callable, Sequence
from typing import NamedTuple

from edge.client import core
from edge.client.api import Api, session_from, workspace_in
from edge.client.errors import ClientError, Json
from edge.client.retry import FIRST_CONTACT, OUTAGE, is_transient, pause_after, read_patiently

SETTLE_SECONDS = 10
MAX_DOUBTFUL_SENDS = 3
_REFUSED_BY_THE_EDGE = ("auth_unavailable", "overloaded", "rate_limited")


class Submission(NamedTuple):
    mode: str  # "turn" or "steer"
    trace_id: str
    request: Json  # method, path and body


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(16)}"


def composer_facts(api: Api, session_id: str | None, *, patient: bool = False) -> Json:
    """What the core's composer policy reads: the workspace, and the named or selected session."""
    answer = read_patiently(api.connection, api.workspace, FIRST_CONTACT if patient else ())
    facts = {"workspace": workspace_in(answer)}
    if chosen := session_id or core.call("composerPolicy", facts)["sessionId"]:
        answer = read_patiently(api.connection, lambda: api.session(chosen), OUTAGE if patient else ())
        session = session_from(facts["workspace"], chosen, answer)
        facts["session"] = read_patiently(
            api.connection, lambda: _after_last_turn(api, session), OUTAGE if patient else ()
        )
    return facts


def _after_last_turn(api: Api, session: Json) -> Json:
    """A session in the recorded shape may not show that its last turn runs, or failed. The result does."""
    if "activeTraceId" in session or session.get("status") != "idle" or not session.get("lastTraceId"):
        return session
    try:
        corrected: Json = core.call("sessionAfter", session, api.result(str(session["lastTraceId"])))
    except ClientError as error:
        if error.status == 404:
            return session
        raise
    return corrected


def compose(
    facts: Json, message: str, *, may_steer: bool, retry: bool = False, trace_id: str | None = None
) -> Submission:
    """`retry` is the user's choice to go on in a session that was canceled."""
    given = facts | {"message": message, "traceId": trace_id or new_id("trc"), "retry": retry}
    composed = core.call("submitRequest", given if may_steer else given | {"activeTraceId": None})
    if not composed["ok"]:
        can_retry = core.call("composerPolicy", facts)["canRetry"]
        raise core.failure_error(composed["failure"] | {"canRetry": can_retry})
    return Submission(composed["mode"], composed["traceId"], composed["request"])


def steer(trace_id: str, message: str) -> Submission:
    return Submission("steer", trace_id, core.call("steerRequest", trace_id, message, new_id("str")))


def deliver(
    api: Api, submission: Submission, *, patient: bool, on_trouble: Callable[[], None] = lambda: None
) -> Json:
    """Send it, and return the answer; if that was lost, the turn's result so far."""
    pauses = iter(OUTAGE if patient else ())
    doubtful_sends = 0
    while True:
        try:
            return api.connection.request(**submission.request)
        except ClientError as error:
            if not is_transient(error):
                raise
            on_trouble()
            if not _never_arrived(error):
                doubtful_sends += 1
                if (result := _settle(api, submission, error, patient)) is not None:
                    return result
            pause = next(pauses, None)
            if pause is None or doubtful_sends == MAX_DOUBTFUL_SENDS:
                raise
            api.connection.sleep(pause_after(error, pause))


def known_result(api: Api, trace_id: str, pauses: Sequence[float] = ()) -> Json | None:
    """The turn's result so far, or None if cloud-api itself says that there is no such trace."""
    try:
        return read_patiently(api.connection, lambda: api.result(trace_id), pauses)
    except ClientError as error:
        if error.status == 404 and not is_transient(error) and error.code != "route_not_found":
            return None
        raise


def _never_arrived(error: ClientError) -> bool:
    from_edge = error.details.get("serviceId") == "hwlab-cloud-web"
    return not error.sent or (from_edge and error.code in _REFUSED_BY_THE_EDGE)


def _settle(api: Api, submission: Submission, error: ClientError, patient: bool) -> Json | None:
    """Find out what became of a request whose answer was lost. None means that it may go again."""
    if submission.mode == "turn":
        post = api.connection.last
        try:
            result = _watch_for(api, submission.trace_id, patient)
        except ClientError as unanswered:
            if unanswered.code == "wait_timeout":
                unanswered.details["delivery"] = "unknown"
                raise
        else:
            if result is not None:
                return result
            if patient and error.code != "request_timeout" and error.status not in (408, 504):
                return None
        finally:
            api.connection.last = post
    error.details["delivery"] = "unknown"
    raise error


def _watch_for(api: Api, trace_id: str, patient: bool) -> Json | None:
    for _ in range(SETTLE_SECONDS if patient else 0):
        if (result := known_result(api, trace_id, OUTAGE)) is not None:
            return result
        api.connection.sleep(1)
    return known_result(api, trace_id, OUTAGE if patient else ())
