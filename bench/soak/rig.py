"""Starts both gates, each also behind HAProxy."""

from contextlib import ExitStack
from pathlib import Path

from bench.soak.records import AUTHZ, SERVE, Entrance
from bench.soak.rules import APP, UPSTREAM
from tests.authz.proxies import Authz, front_proxy
from tests.haproxy import haproxy
from tests.rig import Process, Serve

_POOLING = ["http-reuse always", "retries 0"]


def _nginx_changes(app_port: int) -> list[tuple[str, str]]:
    """The example has one application. Choose between two by `X-Edge-Backend`, as docs/authz.md says."""
    app = f"upstream {APP} {{ server 127.0.0.1:{app_port}; keepalive 64; keepalive_timeout 4s; }}\n"
    read_backend = "auth_request_set $edge_backend $upstream_http_x_edge_backend;\n"
    return [
        ("upstream application {", f"{app}upstream {UPSTREAM} {{"),
        ("proxy_pass http://application;", f"{read_backend}proxy_pass http://$edge_backend;"),
        # Otherwise nginx's idle connections would still count among the open files of `authz`.
        ("upstream edge_authz {", "upstream edge_authz { keepalive_timeout 4s;"),
    ]


def start_gates(
    stack: ExitStack, folder: Path, policy: Path, ports: dict[str, int]
) -> tuple[dict[str, Process], list[Entrance]]:
    """`ports` are the backends'. Returns each gate's process, and the ways in."""
    urls = {name: f"http://127.0.0.1:{port}" for name, port in ports.items()}
    flags = ["--policy", policy, "--admin-port", 0]
    flags += ["--identity-header", "X-User=id", "--identity-header", "X-Roles=roles"]
    serve = stack.enter_context(Serve(urls[UPSTREAM], "--backend", f"{APP}={urls[APP]}", *flags))
    authz = stack.enter_context(Authz("nginx", urls[UPSTREAM], "--trusted-proxy", "127.0.0.1", *flags))
    changes = _nginx_changes(ports[APP])
    nginx = stack.enter_context(front_proxy("nginx", folder, authz.port, ports[UPSTREAM], changes))
    entrances = []
    for gate, port in ((SERVE, serve.port), (AUTHZ, nginx.port)):
        server = f"server edge 127.0.0.1:{port} pool-purge-delay 500ms"
        front = stack.enter_context(haproxy(folder, "http", *_POOLING, server))
        entrances += [Entrance(gate, port, pooled=False), Entrance(gate, front.port, pooled=True)]
    return {SERVE: serve, AUTHZ: authz}, entrances
