"""Retries reads after transient failures. Writes are never retried here: see `submit`."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from edge.client import core
from edge.client.errors import ClientError
from edge.client.json_client import JsonClient

T = TypeVar("T")

# Seconds between attempts at a command's first request. They are short, because until the server has
# responded once, a wrong URL is more likely than an outage.
FIRST_REQUEST_DELAYS = (0.5, 1.0, 2.0)
# Seconds between attempts once the server has responded before: about five minutes in all.
OUTAGE_DELAYS = (0.5, 1.0, 2.0, *[5.0] * 60)
MAX_RETRY_AFTER_SECONDS = 60


def is_transient(error: ClientError) -> bool:
    """Whether a retry may succeed. The rule is in the core's `stepPoll`, so run one step to find out."""
    if error.response_info is None:
        return False
    state = core.call("startPoll", {"traceId": "probe", "now": 0})["state"]
    step = core.call("stepPoll", state, {"type": "response", "now": 0, "response": error.response_info})
    return bool(step["action"]["type"] != "failed")


def retry_delay(error: ClientError, seconds: float) -> float:
    """`seconds`, or the response's Retry-After (up to `MAX_RETRY_AFTER_SECONDS`) if that is longer."""
    retry_after = float((error.response_info or {}).get("retryAfterMs") or 0) / 1000
    return max(seconds, min(retry_after, MAX_RETRY_AFTER_SECONDS))


def read_with_retries(client: JsonClient, read: Callable[[], T], delays: Iterable[float]) -> T:
    for delay in delays:
        try:
            return read()
        except ClientError as error:
            if not is_transient(error):
                raise
            client.sleep(retry_delay(error, delay))
    return read()
