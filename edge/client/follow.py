"""Polls a turn until it ends. The core decides when to poll and when to stop; this module does the I/O."""

from collections.abc import Callable
from typing import NamedTuple

from edge.client import core
from edge.client.errors import ClientError, Json
from edge.client.json_client import JsonClient


class FinishedTurn(NamedTuple):
    result: Json
    trace: Json


def follow(
    client: JsonClient,
    trace_id: str,
    *,
    idle_timeout_ms: int | None = None,
    interval_ms: int | None = None,
    on_trace: Callable[[Json], None] | None = None,
    on_connection: Callable[[str], None] = lambda state: None,
) -> FinishedTurn:
    """Poll until the turn ends. Fail after `idle_timeout_ms` with no response; 0 means never."""

    def now() -> float:
        return client.clock.monotonic() * 1000

    start = {"traceId": trace_id, "now": now(), "withTrace": on_trace is not None}
    if idle_timeout_ms is not None:
        start["windowMs"] = idle_timeout_ms or None
    if interval_ms is not None:
        start["intervalMs"] = interval_ms
    step = core.call("startPoll", start)
    accepted: dict[str, Json] = {"result": {}, "trace": {}}
    while (action := step["action"])["type"] != "done":
        if action["type"] == "failed":
            raise core.failure_error(action["failure"])
        if action["type"] == "wait":
            client.sleep(action["wakeInMs"] / 1000)
            step = core.call("stepPoll", step["state"], {"type": "wake", "now": now()})
            continue
        body, response_info = _poll(client, action)
        step = core.call(
            "stepPoll", step["state"], {"type": "response", "now": now(), "response": response_info}
        )
        on_connection(step["state"]["connection"])
        if step["accepted"]:
            accepted[step["accepted"]] = body
        if step["accepted"] == "trace" and on_trace:
            on_trace(with_result(body, accepted["result"]) if step["state"]["turnEnded"] else body)
    return FinishedTurn(**accepted)


def with_result(trace: Json, result: Json) -> Json:
    """The trace, plus the final status and the reply where only the turn's result has them."""
    from_result: Json = core.call("fromResult", trace | {"events": None}, result)
    return trace | from_result


def _poll(client: JsonClient, action: Json) -> tuple[Json, Json]:
    """Send one poll request. Return the response body, and the description of it that `stepPoll` reads.

    For a trace, the description has only the status: the events can be megabytes, and `stepPoll` ignores
    them.
    """
    read_timeout = max(action["wakeInMs"], 1) / 1000
    try:
        body = client.request("GET", action["path"], read_timeout=read_timeout)
    except ClientError as error:
        if error.response_info is None:
            raise
        return {}, error.response_info
    return body, {
        "status": client.last_status,
        "body": {"status": body.get("status")} if action["what"] == "trace" else body,
    }
