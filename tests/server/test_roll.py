"""Two edges behind a load balancer are restarted and reloaded under load, and no request fails."""

import asyncio
import signal
import sys
from collections import Counter
from contextlib import ExitStack

import aiohttp
import pytest

from edge.devapi import Options, start_backend
from edge.policies import SHIPPED_POLICY, load_policy
from tests.haproxy import haproxy
from tests.rig import EDGE, Serve, free_port
from tests.wire import Client, until


async def send_requests(balancer, request, outcomes, stop):
    """Never retries, so that no failure is hidden."""
    while not stop.is_set():
        async with Client(balancer.port) as client:
            for _ in range(5):
                response = await client.ask(*request)
                outcomes[response.status] += 1
                await asyncio.sleep(0.02)
                if response.get("connection") == "close":
                    break


@pytest.mark.system
@pytest.mark.timeout(600)
async def test_no_request_fails_and_the_agents_turn_completes(tmp_path, bundle):
    policy = tmp_path / "policy.yaml"
    policy.write_bytes(SHIPPED_POLICY.read_bytes())
    backend = await start_backend(tmp_path / "data", options=Options(pace=0.5))
    key = {"Authorization": f"Bearer {backend.accounts[0].api_key}"}
    with ExitStack() as stack:
        flags = ["--policy", policy, "--static", bundle, "--proxy-protocol", "--trusted-proxy", "127.0.0.1"]
        # Not forks: a restart must take as long as a real one, so that the balancer sees the edge go down.
        fresh = (sys.executable, EDGE)
        edges = [
            stack.enter_context(Serve(backend.url, *flags, "--admin-port", free_port(), command=fresh))
            for _ in range(2)
        ]
        servers = [
            f"server edge{edge.port} 127.0.0.1:{edge.port} send-proxy-v2 check port {edge.admin_port}"
            for edge in edges
        ]
        # A refused connection carried no request, so HAProxy may safely retry on the other edge.
        rules = ["option httpchk GET /health/ready", "timeout check 20s", "retries 3", "option redispatch 1"]
        balancer = stack.enter_context(
            haproxy(tmp_path, "http", "default-server inter 200ms rise 1", *rules, *servers)
        )

        async with aiohttp.ClientSession(f"http://127.0.0.1:{balancer.port}", headers=key) as api:

            async def call(method, path, body=None):
                async with api.request(method, path, json=body, raise_for_status=True) as response:
                    return await response.json()

            session = (await call("POST", "/v1/agent/sessions", {}))["session"]
            ids = {name: session[name] for name in ("sessionId", "conversationId")}
            turn = await call(
                "POST", "/v1/agent/chat", {"message": "long turn", "traceId": "trc_roll", **ids}
            )
            rpc = b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}'
            requests = [
                ("GET", turn["resultUrl"], key.items()),
                ("GET", "/v1/device-pods", key.items()),
                ("POST", "/json-rpc", [*key.items(), ("Content-Type", "application/json")], rpc),
                ("GET", "/"),
            ]
            outcomes, stop = Counter(), asyncio.Event()
            load = [
                asyncio.create_task(send_requests(balancer, each, outcomes, stop)) for each in requests * 2
            ]

            for number in range(100):
                extra = f"  - {{id: extra, methods: GET, path: /extra/{number}, access: authenticated}}\n"
                policy.write_text(SHIPPED_POLICY.read_text("utf-8") + extra, "utf-8")
                digest = load_policy(policy).digest
                for edge in edges:
                    edge.process.send_signal(signal.SIGHUP)
                await until(lambda digest=digest: all(f"to {digest}" in edge.stderr for edge in edges))
                if number % 20 == 10:
                    edge = edges[number // 20 % 2]
                    assert await asyncio.to_thread(edge.stop) == 0
                    assert "Traceback" not in edge.stderr
                    await asyncio.to_thread(edge.start)
                    await until(lambda edge=edge: '"path":"/v1/' in edge.stdout)

            stop.set()
            await asyncio.gather(*load)
            await call("POST", "/v1/agent/chat/steer", {"traceId": "trc_roll", "message": "finish"})
            while (status := (await call("GET", turn["resultUrl"]))["status"]) == "running":
                await asyncio.sleep(0.2)
    await backend.close()
    assert (status, set(outcomes)) == ("completed", {200, 202})
    assert outcomes.total() > 500
