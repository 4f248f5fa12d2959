"""The proxy benchmark reports targets as met or missed correctly, and detects wrong responses."""

import socket
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import psutil
import pytest

from bench.proxies.chart import svg
from bench.proxies.report import markdown
from bench.proxies.testbed import EDGE, PEERS, RunningProxy
from bench.proxies.workloads import QUICK, trace_rate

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
        "signed-in": {
            "edge": [100, 400, 300],
            "edge@d4ce075": [50, 400, 200],
            "caddy": [40, 100, 200],
            "nginx": [1000, 1000, 2000],
        },
        "p99 polled": {"edge": [10, 30, 44], "caddy": [20, 25, 40]},
        "stream": {"edge": [30], "caddy": [80]},
        "websocket": {"edge": [20], "caddy": [100]},
        "trace size": {"edge": [9.5]},
    }
    lines = markdown([EDGE, *PEERS], results).splitlines()
    assert "| Signed in: edge / edge@d4ce075 | ≥ 1.4 | 1.5 (1–2) | met |" in lines
    assert "| Signed in: edge / caddy | ≥ 2.5 | 2.5 (1.5–4) | met |" in lines
    assert "| p99 with trace polls, at one rate: edge / caddy | ≤ 1 | 1.1 (0.5–1.2) | **missed** |" in lines
    assert "| caddy (asks the backend) | 100 (40–200) | 2.5 (1.5–4) |" in lines
    assert "| Signed in: edge / nginx | ≥ 0.4 | 0.15 (0.1–0.4) | **missed** |" in lines
    assert "| Signed in: edge / traefik | ≥ 2 | – | not measured |" in lines
    assert "| Memory of an idle stream: edge / caddy | ≤ 0.333 | 0.375 | **missed** |" in lines
    assert "| Memory of an idle WebSocket: edge / caddy | ≤ 0.333 | 0.2 | met |" in lines
    assert "| % of a trace's bytes sent | ≤ 10 | 9.5 | met |" in lines


def test_another_revision_is_not_judged_by_the_releases_target():
    lines = markdown([EDGE], {"signed-in": {"edge": [200], "edge@1234567": [100]}}).splitlines()
    assert "| Signed in: edge / edge@d4ce075 | ≥ 1.4 | – | not measured |" in lines


RATES = {
    "half of Caddy's median, even if another is slower": ({"edge": [900], "caddy": [4000, 4400, 9000]}, 2200),
    "without Caddy, half of the slowest": ({"edge": [8000], "traefik": [3000], "oauth2-proxy": [10]}, 1500),
    "no more than the client can send": ({"edge": [30_000], "caddy": [20_000]}, 5000),
}


@pytest.mark.parametrize("capacities,want", RATES.values(), ids=RATES)
def test_the_rate_beside_the_trace_polls(capacities, want):
    started = [
        RunningProxy(proxy, [], 0, 0, Path(), [], capacities[proxy.name])
        for proxy in (EDGE, *PEERS)
        if proxy.name in capacities
    ]
    assert trace_rate(None, started, QUICK) == want


def test_the_chart_has_every_row_in_order_and_inside_the_picture():
    chart = ElementTree.fromstring(
        svg({"signed-in": {"edge@d4ce075": [7], "edge": [9], "edge-no-cache": [3]}})
    )
    texts = chart.findall("{*}text")
    assert [text.text for text in texts[1:]] == ["edge", "9", "edge@d4ce075", "7", "edge-no-cache", "3"]
    assert max(int(text.get("y")) for text in texts) < int(chart.get("viewBox").split()[-1])


def test_another_programs_listener_is_not_taken_for_the_proxy():
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other,
    ):
        port = listener.getsockname()[1]
        assert RunningProxy(EDGE, [psutil.Process()], port, 0, Path(), []).holds_port()
        assert not RunningProxy(EDGE, [psutil.Process(other.pid)], port, 0, Path(), []).holds_port()


@pytest.mark.system
def test_a_wrong_response_ends_the_run():
    root = Path(__file__).parents[2]
    run = subprocess.run([sys.executable, "-c", WRONG_BODY], cwd=root, capture_output=True, text=True)
    assert run.stdout == "True\n", run.stderr
    assert "edge: expected right answers to /v1/small" in run.stderr
