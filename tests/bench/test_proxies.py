"""The proxy benchmark reports targets as met or missed correctly, and detects wrong responses."""

import subprocess
import sys
from pathlib import Path

import pytest

from bench.proxies.report import markdown
from bench.proxies.testbed import EDGE, PEERS

# Run in a separate process, because `Testbed` pins its process to one core.
WRONG_BODY = """
from contextlib import ExitStack
from bench.proxies.testbed import EDGE, Testbed
from bench.proxies.load import requests_per_cpu_second

with ExitStack() as stack:
    testbed = Testbed(stack)
    running = stack.enter_context(testbed.start(EDGE))
    print(requests_per_cpu_second(testbed, running, "/v1/small", testbed.content.small, 2) > 0)
    requests_per_cpu_second(testbed, running, "/v1/small", testbed.content.small.upper(), 1)
"""


def test_a_target_is_judged_by_the_median_of_the_ratios_within_rounds():
    results = {
        "signed-in": {"edge": [100, 400, 300], "caddy": [50, 100, 200], "nginx": [1000, 1000, 2000]},
        "stream": {"edge": [30], "caddy": [80]},
        "websocket": {"edge": [20], "caddy": [100]},
        "trace size": {"edge": [9.5]},
    }
    lines = markdown([EDGE, *PEERS], results).splitlines()
    assert "| Signed in: edge / caddy | ≥ 2 | 2 (1.5–4) | met |" in lines
    assert "| Signed in: edge / nginx | ≥ 0.3 | 0.15 (0.1–0.4) | **missed** |" in lines
    assert "| Signed in: edge / traefik | ≥ 2 | – | not measured |" in lines
    assert "| Memory of an idle stream: edge / caddy | ≤ 0.333 | 0.375 | **missed** |" in lines
    assert "| Memory of an idle WebSocket: edge / caddy | ≤ 0.333 | 0.2 | met |" in lines
    assert "| % of a trace's bytes sent | ≤ 10 | 9.5 | met |" in lines


@pytest.mark.system
def test_a_wrong_response_ends_the_run():
    root = Path(__file__).parents[2]
    run = subprocess.run([sys.executable, "-c", WRONG_BODY], cwd=root, capture_output=True, text=True)
    assert run.stdout == "True\n", run.stderr
    assert "edge: expected right answers to /v1/small" in run.stderr
