"""The edge as a server. `start` is the one call that embeds it.

`carrier` speaks HTTP to clients and `pool` to the backend. Between them, `dispatch` asks the gate and then
answers or hands over to `forward`. `observe`, `metrics` and `admin` serve the operator; `lifecycle` owns all.
"""

from edge.gate.settings import StartError
from edge.server.lifecycle import Edge, start
from edge.server.settings import Settings

__all__ = ["Edge", "Settings", "StartError", "start"]
