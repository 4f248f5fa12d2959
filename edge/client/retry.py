"""Trying a read again. Writes are never repeated here: see `submit`."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from edge.client import core
from edge.client.errors import ClientError
from edge.client.json_client import Connection

T = TypeVar("T")

# Short, since before the first answer a wrong address is likelier than an outage.
FIRST_CONTACT = (0.5, 1.0, 2.0)
# About five minutes, for a server that has answered before.
OUTAGE = (0.5, 1.0, 2.0, *[5.0] * 60)
MAX_PAUSE_SECONDS = 60


def is_transient(error: ClientError) -> bool:
    """Whether the core's polling step, which holds that rule, would try again after this failure."""
    if error.answer is None:
        return False
    state = core.call("startPoll", {"traceId": "probe", "now": 0})["state"]
    step = core.call("stepPoll", state, {"type": "answer", "now": 0, "answer": error.answer})
    return bool(step["action"]["type"] != "failed")


def pause_after(error: ClientError, seconds: float) -> float:
    asked = float((error.answer or {}).get("retryAfterMs") or 0) / 1000
    return max(seconds, min(asked, MAX_PAUSE_SECONDS))


def read_patiently(connection: Connection, read: Callable[[], T], pauses: Iterable[float]) -> T:
    for pause in pauses:
        try:
            return read()
        except ClientError as error:
            if not is_transient(error):
                raise
            connection.sleep(pause_after(error, pause))
    return read()
