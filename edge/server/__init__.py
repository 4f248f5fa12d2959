"""The edge as an HTTP server. Call `start` to embed it.

`downstream` speaks HTTP to clients, and `upstream` to the backend. Between them, `dispatch` runs the gate,
and then either responds itself or calls `forward`. After a 101, a `tunnel` joins the two connections.
`observe`, `metrics` and `admin` provide the access log, the metrics and the probes, and `tracing` the
OpenTelemetry spans. `lifecycle` starts and stops all of them.
"""

from edge.gate.settings import StartError
from edge.server.lifecycle import Edge, start
from edge.server.settings import Settings

__all__ = ["Edge", "Settings", "StartError", "start"]
