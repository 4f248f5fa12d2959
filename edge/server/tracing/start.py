"""Turning tracing on, if the environment asks for it."""

import logging
import os
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING

from edge.server.settings import Settings

if TYPE_CHECKING:
    from edge.server.tracing.spans import Tracing

log = logging.getLogger(__name__)

_ENDPOINTS = ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT")


def start_tracing(stack: AsyncExitStack, settings: Settings) -> "Tracing | None":
    """None if tracing is off. It never fails: a cluster may set the variables in every Pod."""
    if not (exporters := _exporter_names()):
        return None
    try:
        from edge.server.tracing.sdk import open_tracing

        return open_tracing(stack, settings, exporters)
    except ImportError:
        log.warning(
            "tracing is off: OTEL_* variables ask for it, but OpenTelemetry is not installed. "
            "Install the extra (in the checkout, pip install '.[otel]'), or set OTEL_SDK_DISABLED=true"
        )
    except Exception as error:
        log.warning("tracing is off: the OTEL_* variables cannot be used: %s", error)
    return None


def _exporter_names() -> list[str]:
    if _variable("OTEL_SDK_DISABLED") == "true":
        return []
    default = "otlp" if any(map(_variable, _ENDPOINTS)) else "none"
    names = map(str.strip, (_variable("OTEL_TRACES_EXPORTER") or default).split(","))
    return [name for name in dict.fromkeys(names) if name not in ("", "none")]


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip().lower()
