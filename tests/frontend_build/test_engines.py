"""The committed core gives the same results in Node and in the CLI's JavaScript engine, QuickJS."""

import json
import os
import subprocess
from pathlib import Path

import quickjs

CORE = (Path(__file__).parents[2] / "edge/client/core.js").read_text(encoding="utf-8")

# Inputs that JavaScript engines often treat differently: time zones, fractions of a second, invalid dates,
# and characters outside Unicode's Basic Multilingual Plane.
TIMES = [
    "2026-03-01T08:00:05.999Z",
    "2026-03-01T16:00:06+08:00",
    "2026-03-01T08:00:07",
    "2026-03-01T08:00:08.999999Z",
    "2026-03-01T08:00:08.5Z",
    "2026-02-31T08:00:00Z",
    "2026-13-01T08:00:00Z",
    "2026-03-01T24:00:00Z",
    "2026-03-01T08:00:60Z",
    "1 March 2026",
    None,
]
KINDS = [
    {"type": "assistant", "message": "先断电 🔌\u2028再烧录。\x00"},
    {"type": "assistant", "message": "half a pair \ud83d"},
    {"type": "tool_call", "status": "completed", "command": "/bin/sh -lc 'echo '\\''板'\\'", "exitCode": 1},
    {"type": "tool_call", "status": "completed", "stdoutSummary": "🔧" * 3000, "durationMs": 1.5},
    {"type": "backend", "label": "agentrun:backend:turn/started"},
    {"type": "error", "label": "agentrun:error:backend-failed"},
]


def test_node_and_the_embedded_engine_give_identical_rows():
    events = [{**kind, "createdAt": time} for time in TIMES for kind in KINDS]
    trace = {
        "status": "completed",
        "startedAt": "2026-03-01T08:00:00Z",
        "finalResponse": {"text": "**完成**"},
        "events": [{**event, "seq": seq, "sourceSeq": seq} for seq, event in enumerate(events, 1)],
    }
    calls = [("traceRows", json.dumps([trace, {"noise": True}])), ("traceView", json.dumps([trace]))]
    script = f"{CORE}\nconsole.log(JSON.stringify({json.dumps(calls)}.map((call) => hwlabCall(...call))))"
    other_time_zone = os.environ | {"TZ": "Asia/Shanghai"}
    node = subprocess.run(
        ["node"], input=script.encode(), env=other_time_zone, capture_output=True, check=True
    )

    engine = quickjs.Context()
    engine.eval(CORE)
    embedded = [json.loads(engine.get("hwlabCall")(*call)) for call in calls]

    assert len(embedded[0]["rows"]) == len(events) + 1
    assert embedded == [json.loads(result) for result in json.loads(node.stdout)]
