"""A WebSocket that mitmproxy relays: its idle timeout, and the limit on the messages that its flow keeps."""

import time
from collections.abc import Callable

from mitmproxy.proxy.server import TimeoutWatchdog
from mitmproxy.websocket import WebSocketData

from edge.timeouts import PeerTimer

# A flow keeps its newest messages, within both limits. The newest of all is always kept.
MAX_KEPT_MESSAGES = 1000
MAX_KEPT_MESSAGE_BYTES = 1024 * 1024
_NEVER_SECONDS = 10**9


def drop_old_messages(websocket: WebSocketData) -> None:
    messages = websocket.messages
    del messages[:-MAX_KEPT_MESSAGES]
    size = sum(len(message.content) for message in messages)
    while size > MAX_KEPT_MESSAGE_BYTES and len(messages) > 1:
        size -= len(messages.pop(0).content)


class IdleTimer:
    """Calls `expire` after `seconds` with no traffic on a client's connection or on its backend's.

    It reads mitmproxy's own record of activity, because no hook is called for a ping or a part of a message.
    """

    def __init__(self, watchdog: TimeoutWatchdog, seconds: float | None, expire: Callable[[], None]) -> None:
        # The route's timeout replaces mitmproxy's ten minutes.
        watchdog.timeout = _NEVER_SECONDS
        self._watchdog = watchdog
        self._seconds = _NEVER_SECONDS if seconds is None else seconds
        self._expire = expire
        self._timer = PeerTimer(self._seconds, self._check)

    def _check(self) -> None:
        # A hook is running, or the user has intercepted a message.
        if self._watchdog.blocker:
            self._watchdog.register_activity()
        left = self._watchdog.last_activity + self._seconds - time.time()
        if left > 0:
            self._timer = PeerTimer(left, self._check)
        else:
            self._expire()

    def cancel(self) -> None:
        self._timer.cancel()
