"""Calls the core: the same built TypeScript that the browser runs, here in the embedded QuickJS engine."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from edge.client.errors import ClientError

BUILT_CORE = Path(__file__).with_name("core.js")


def call(name: str, *arguments: Any) -> Any:
    """Call a function of the core, with JSON in and out. Use it from one thread only."""
    return json.loads(_engine().get("hwlabCall")(name, json.dumps(arguments, separators=(",", ":"))))


def failure_error(failure: dict[str, Any]) -> ClientError:
    """Convert a failure object of the core into a `ClientError`."""
    details = {key: value for key, value in failure.items() if key not in ("code", "message") and value}
    return ClientError(failure["code"], failure["message"], details=details)


@cache
def _engine() -> Any:
    import quickjs  # Imported late, because many commands never need the engine.

    engine = quickjs.Context()
    engine.eval(BUILT_CORE.read_text(encoding="utf-8"))
    return engine
