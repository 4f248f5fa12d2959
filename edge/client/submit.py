"""Sends a turn or a steer so that cloud-api receives it at most once.

cloud-api is not known to drop a duplicate turn, and a turn can flash a board. So a request is resent in only
two cases:

- It certainly never reached cloud-api: no connection was made, or the edge itself refused it.
- It is a turn, its connection was closed, and for `CONFIRM_SECONDS` cloud-api kept responding that it does
  not know the turn's trace id.

A request that timed out may still be queued somewhere. It is looked up by its trace id, and never resent.

`keep_trying` is true for the commands that wait for the turn. Without it, nothing is retried.
"""

import secrets
from collections.abc import Callable, Sequence
from typing import NamedTuple

from edge.client import core
from edge.client.api import Api, session_from, workspace_in
from edge.client.errors import ClientError, Json
from edge.client.retry import (
    FIRST_REQUEST_DELAYS,
    OUTAGE_DELAYS,
    is_transient,
    read_with_retries,
    retry_delay,
)

CONFIRM_SECONDS = 10
MAX_UNCONFIRMED_SENDS = 3
_REFUSED_BY_THE_EDGE = ("auth_unavailable", "overloaded", "rate_limited")


class Submission(NamedTuple):
    mode: str  # "turn" or "steer"
    trace_id: str
    request: Json  # method, path and body


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(16)}"


def composer_input(api: Api, session_id: str | None, *, keep_trying: bool = False) -> Json:
    """Fetch the input of the core's `composerPolicy`: the workspace, and the named or selected session."""
    body = read_with_retries(api.client, api.workspace, FIRST_REQUEST_DELAYS if keep_trying else ())
    composer_state = {"workspace": workspace_in(body)}
    if chosen := session_id or core.call("composerPolicy", composer_state)["sessionId"]:
        body = read_with_retries(
            api.client, lambda: api.session(chosen), OUTAGE_DELAYS if keep_trying else ()
        )
        session = session_from(composer_state["workspace"], chosen, body)
        composer_state["session"] = read_with_retries(
            api.client, lambda: _corrected_by_last_result(api, session), OUTAGE_DELAYS if keep_trying else ()
        )
    return composer_state


def _corrected_by_last_result(api: Api, session: Json) -> Json:
    """Correct an `idle` session with the result of its last turn.

    The recorded versions of cloud-api may report `idle` while the last turn is running, or after it failed.
    """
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
    composer_state: Json, message: str, *, may_steer: bool, retry: bool = False, trace_id: str | None = None
) -> Submission:
    """Build the request for a message. `retry` means that the user chose to continue a canceled session."""
    given = composer_state | {"message": message, "traceId": trace_id or new_id("trc"), "retry": retry}
    composed = core.call("submitRequest", given if may_steer else given | {"activeTraceId": None})
    if not composed["ok"]:
        can_retry = core.call("composerPolicy", composer_state)["canRetry"]
        raise core.failure_error(composed["failure"] | {"canRetry": can_retry})
    return Submission(composed["mode"], composed["traceId"], composed["request"])


def steer(trace_id: str, message: str) -> Submission:
    return Submission("steer", trace_id, core.call("steerRequest", trace_id, message, new_id("str")))


def deliver(
    api: Api, submission: Submission, *, keep_trying: bool, on_failure: Callable[[], None] = lambda: None
) -> Json:
    """Send the submission and return the response body. If that was lost, return the turn's result so far."""
    delays = iter(OUTAGE_DELAYS if keep_trying else ())
    unconfirmed_sends = 0
    while True:
        try:
            return api.client.request(**submission.request)
        except ClientError as error:
            if not is_transient(error):
                raise
            on_failure()
            if not _never_arrived(error):
                unconfirmed_sends += 1
                if (result := _confirm_delivery(api, submission, error, keep_trying)) is not None:
                    return result
            delay = next(delays, None)
            if delay is None or unconfirmed_sends == MAX_UNCONFIRMED_SENDS:
                raise
            api.client.sleep(retry_delay(error, delay))


def known_result(api: Api, trace_id: str, delays: Sequence[float] = ()) -> Json | None:
    """The turn's result so far, or None if cloud-api itself reports that the trace does not exist."""
    try:
        return read_with_retries(api.client, lambda: api.result(trace_id), delays)
    except ClientError as error:
        if error.status == 404 and not is_transient(error) and error.code != "route_not_found":
            return None
        raise


def _never_arrived(error: ClientError) -> bool:
    from_edge = error.details.get("serviceId") == "hwlab-cloud-web"
    return not error.sent or (from_edge and error.code in _REFUSED_BY_THE_EDGE)


def _confirm_delivery(api: Api, submission: Submission, error: ClientError, keep_trying: bool) -> Json | None:
    """Find out whether a request arrived, after its response was lost.

    Return the turn's result if it arrived, and None if it is safe to resend. Otherwise raise, with `delivery`
    set to `unknown` in the error's details.
    """
    if submission.mode == "turn":
        post_record = api.client.last
        try:
            result = _poll_for_turn(api, submission.trace_id, keep_trying)
        except ClientError as lookup_error:
            if lookup_error.code == "wait_timeout":
                lookup_error.details["delivery"] = "unknown"
                raise
        else:
            if result is not None:
                return result
            if keep_trying and error.code != "request_timeout" and error.status not in (408, 504):
                return None
        finally:
            api.client.last = post_record
    error.details["delivery"] = "unknown"
    raise error


def _poll_for_turn(api: Api, trace_id: str, keep_trying: bool) -> Json | None:
    for _ in range(CONFIRM_SECONDS if keep_trying else 0):
        if (result := known_result(api, trace_id, OUTAGE_DELAYS)) is not None:
            return result
        api.client.sleep(1)
    return known_result(api, trace_id, OUTAGE_DELAYS if keep_trying else ())
