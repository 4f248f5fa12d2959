"""Passing the OpenTelemetry SDK's log messages to the edge's log, throttled and without the values in them.

The SDK quotes the collector's URL, a malformed entry of OTEL_EXPORTER_OTLP_HEADERS, and a client's
`tracestate`. The first two can hold a secret, and the last could be logged on every request.
"""

import logging
import os
import re
from contextlib import suppress
from enum import Enum

from edge.log_throttle import LogThrottle

log = logging.getLogger(__name__)

_HARMLESS = re.compile(r"[Ss]pans?|traces|OTEL_[A-Z_]+")
_MAX_CAUSES = 10


def redirect_otel_log() -> None:
    """For the whole process, so only a command does this. It imports no OpenTelemetry."""
    sdk = logging.getLogger("opentelemetry")
    sdk.addHandler(_SdkLogHandler(logging.WARNING))
    sdk.propagate = False
    # urllib3 quotes the URL if the collector's response has a malformed header.
    logging.getLogger("urllib3.connection").addFilter(
        lambda record: not (record.threadName or "").startswith("OtelBatch")
    )


class _SdkLogHandler(logging.Handler):
    def __init__(self, level: int) -> None:
        super().__init__(level)
        self._log_throttle = LogThrottle()

    def emit(self, record: logging.LogRecord) -> None:
        if not self._log_throttle.allow((record.pathname, record.lineno)):
            return
        message = record.msg if isinstance(record.msg, str) else str(_redacted(record.msg))
        if record.args and isinstance(record.args, tuple):
            with suppress(TypeError, ValueError):
                message %= tuple(map(_redacted, record.args))
        log.warning("OpenTelemetry: %s", message)


def _redacted(value: object) -> object:
    if isinstance(value, BaseException):
        return _cause(value)
    if isinstance(value, int | float | Enum | None) or _HARMLESS.fullmatch(str(value)):
        return value
    return "[hidden]"


def _cause(error: BaseException) -> str:
    """The type of the innermost exception, or the system's text for it, such as `Connection refused`."""
    for _ in range(_MAX_CAUSES):
        error = error.__cause__ or error.__context__ or error
    if type(error).__module__ == "builtins" and isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno)
    return type(error).__name__
