"""Logs that the real nginx, Caddy, Traefik and the edge write during the test."""

import asyncio
import json
import os
import socket
import ssl
import subprocess
from contextlib import asynccontextmanager, suppress
from types import SimpleNamespace

import pytest

from edge.traffic.replay.render import as_json
from edge.traffic.replay.traffic import open_traffic
from tests.rig import Serve, free_port, wait_for
from tests.traffic.captures import save_policy
from tests.wire import SIGNED_IN, Client, ask, raw_response, until

pytestmark = pytest.mark.system

NGINX = """
daemon off; master_process off; pid {folder}/pid; events {{}}
http {{
    access_log {log} combined;
    client_body_temp_path {folder}/1; proxy_temp_path {folder}/2; fastcgi_temp_path {folder}/3;
    uwsgi_temp_path {folder}/4; scgi_temp_path {folder}/5;
    server {{
        listen 127.0.0.1:{port};
        location / {{
            proxy_pass http://127.0.0.1:{backend};
            proxy_http_version 1.1;
            proxy_set_header Upgrade $http_upgrade;
            proxy_set_header Connection $http_connection;
        }}
    }}
}}
"""
CADDY = """
{{
    admin off
    auto_https off
    persist_config off
    default_bind 127.0.0.1
    debug
}}
http://:{port} {{
    log
    reverse_proxy 127.0.0.1:{backend}
}}
"""
TRAEFIK = """
global: {{checkNewVersion: false, sendAnonymousUsage: false}}
entryPoints: {{site: {{address: "127.0.0.1:{port}"}}}}
log: {{level: INFO}}
accessLog: {{format: {format}}}
providers: {{file: {{filename: "{config}", watch: false}}}}
http:
  routers: {{all: {{rule: "PathPrefix(`/`)", service: lab}}}}
  services: {{lab: {{loadBalancer: {{servers: [{{url: "http://127.0.0.1:{backend}"}}]}}}}}}
"""
PROXIES = {
    "nginx": (NGINX, "nginx -e stderr -c"),
    "caddy": (CADDY, "caddy run --adapter caddyfile --config"),
    "traefik json": (TRAEFIK, "traefik --configFile"),
    "traefik common": (TRAEFIK, "traefik --configFile"),
}
AGENT = ("User-Agent", 'a "quoted" \\ 浏览器')
# The request, and the backend's status.
REQUESTS = [
    ("GET", '/open/a?token=hunter2&q="x"', 200),
    ("GET", "/open/串口", 200),
    ("GET", "/open/%E6%9D%BF%20a", 200),
    ("GET", '/open/"b"', 200),
    ("POST", "/v1/runs", 201),
    ("GET", "/v1/admin/users", 200),
    ("GET", "/wp-login.php", 404),
]
PATHS = ["/open/a", "/open/%E4%B8%B2%E5%8F%A3", "/open/%E6%9D%BF%20a", "/open/%22b%22"]
UPGRADE = [("Connection", "Upgrade"), ("Upgrade", "websocket")]


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


@asynccontextmanager
async def running(name, folder, backend):
    """The proxy's own messages go to the same file as its access log, as they do in a container."""
    template, command = PROXIES[name]
    proxy, config = SimpleNamespace(port=free_port(), log=folder / "access.log"), folder / "config.yaml"
    values = {"folder": folder, "backend": backend.port, "format": name.split()[-1], "config": config}
    config.write_text(template.format(**vars(proxy), **values))
    env = os.environ | dict.fromkeys(("HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"), str(folder))
    with (
        proxy.log.open("ab") as out,
        subprocess.Popen([*command.split(), config], stdout=out, stderr=out, env=env) as process,
    ):
        try:
            wait_for(lambda: is_listening(proxy.port) or process.poll() is not None)
            assert process.poll() is None, proxy.log.read_text()
            # Traefik listens before it has its routes.
            while (await ask(proxy, "GET", "/ready")).status != 200:
                await asyncio.sleep(0.05)
            yield proxy
        finally:
            process.kill()


async def send_traffic(server, backend):
    with pytest.raises((ssl.SSLError, ConnectionError)):
        await asyncio.open_connection("127.0.0.1", server.port, ssl=ssl.create_default_context())
    for method, target, status in REQUESTS:
        backend.reply = raw_response(status=status)
        await ask(server, method, target, [AGENT, *SIGNED_IN], b"{}" if method == "POST" else None)


@pytest.mark.parametrize("name", PROXIES)
async def test_a_proxys_log_is_read_and_replayed(name, tmp_path, backend, policy_file, replay_capture):
    def requests():
        return [seen for seen in open_traffic(proxy.log).requests() if seen.target != "/ready"]

    async with running(name, tmp_path, backend) as proxy:
        await send_traffic(proxy, backend)
        backend.reply = (
            b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
        )
        async with Client(proxy.port) as client:
            client.send("GET", "/open/socket", UPGRADE)
            assert (await client.head()).status == 101
        await until(lambda: len(requests()) > len(REQUESTS))

    *plain, tunnel = requests()
    assert [(seen.method, seen.status) for seen in plain] == [(method, code) for method, _, code in REQUESTS]
    assert [seen.target.replace('"', "%22") for seen in plain[:4]] == PATHS
    assert {seen.facts.address for seen in plain} == {"127.0.0.1"}
    assert (tunnel.status, tunnel.facts.websocket) == (101, True)
    logins = ("present", "none") if name == "caddy" else ("unknown", "unknown")
    assert (plain[0].login, tunnel.login) == logins

    report = replay_capture(proxy.log, policy_file, role="user", check=False)
    assert {result.path: result.differences[0] for result in report.results if result.differences} == {
        "/ready": "status 200 -> served by the edge",
        "/v1/admin/users": "status 200 -> 403 role_required",
        "/open/socket": "tunnelled -> forwarded",
    }
    assert report.reasons()["a line that is no request"] == report.skipped > 0
    assert report.entries == len([line for line in proxy.log.read_bytes().split(b"\n") if line.strip()])
    assert "hunter2" not in as_json(report)


async def test_the_edges_log_is_the_same_under_its_own_policy(
    tmp_path, backend, policy_file, bundle, replay_capture
):
    with Serve(backend.url, "--policy", policy_file, "--static", bundle) as edge:
        await send_traffic(edge, backend)
        backend.reply = raw_response()
        await ask(edge, "GET", "/v1/admin/users", [("X-Api-Key", "root")])
        for target in ("/v1/a", "/health", "/", "/v1/leases/a", "/open/../a", *["/open/scarce"] * 5):
            await ask(edge, "GET", target)
        edge.stop()
        (log := tmp_path / "edge.log").write_text(edge.stdout, "utf-8")
    lines = [json.loads(line) for line in log.read_text("utf-8").splitlines()[1:]]
    assert [line["roles"] for line in lines if line["route"] == "admin"] == [["user"], ["admin"]]
    requests = [line for line in lines if line["path"]]
    assert len(requests) > 15 and replay_capture(log, policy_file).same == len(requests)

    wider = save_policy(tmp_path, ("roles: [admin]", "roles: [admin, user]"))
    results = replay_capture(log, wider, check=False).results
    assert [(each.request, *each.differences) for each in results if each.differences] == [
        ("GET /v1/admin/users as user", "403 role_required -> forwarded")
    ]
