"""`hwlab-edge authz` as a process: its start, its reload, its probes and its metrics."""

import os
from types import SimpleNamespace

import pytest

from tests import launch
from tests.authz.proxies import Authz, access_lines
from tests.authz.table import ADA
from tests.authz.test_answers import question
from tests.rig import EDGE, Process, wait_for
from tests.wire import ask

ROUTE = "version: 1\nroutes:\n  - {id: r, methods: [GET], path: /r, access: %s}\n"
NOWHERE = ("--upstream", "http://127.0.0.1:1", "--port", "0")


@pytest.fixture
def write_policy(tmp_path):
    def write(keys, name="policy.yaml"):
        (tmp_path / "new").write_text(ROUTE % keys)
        return (tmp_path / "new").replace(tmp_path / name)

    return write


def fails(*arguments):
    done = launch.run([EDGE, "authz", *arguments], timeout=60)
    assert (done.returncode != 0, done.stdout, "Traceback" in done.stderr) == (True, "", False)
    return done.stderr


def test_the_proxy_must_be_named():
    assert "Missing option '--for'" in fails(*NOWHERE)
    assert "'envoy' is not one of" in fails("--for", "envoy", *NOWHERE)


def test_it_does_not_start_if_networks_would_let_everyone_in(write_policy):
    policy = write_policy("public, networks: [127.0.0.0/8]")
    assert "policy.yaml:3:5: route 'r': `networks` needs --trusted-proxy" in fails(
        "--for", "caddy", "--policy", policy, *NOWHERE
    )


def test_it_names_what_it_cannot_enforce(write_policy):
    def named(keys):
        with Authz("nginx", NOWHERE[1], "--policy", write_policy(keys)) as authz:
            lines = authz.stderr.partition("left to nginx:\n")[2].splitlines()
        return {line.split(":")[0].strip(): "(set on r)" in line for line in lines if line.startswith("  ")}

    assert named("public") == dict.fromkeys(("max_body", "idle_timeout", "compress", "backend"), False)
    keys = (
        "compress: true, backend: b, websocket: true, keep_host: true, rate_limit: 1/s, origins: ['http://a']"
    )
    assert named(f"public, {keys}") == {"max_body": False, "idle_timeout": False} | dict.fromkeys(
        ("compress", "backend", "websocket", "keep_host", "pass_login", "origins", "rate_limit"), True
    )


def test_it_gives_the_limits_to_set_in_the_proxy(write_policy):
    second = "public, max_body: 2GiB}\n  - {id: s, methods: [GET], path: /s, access: public, idle_timeout: 1h"
    with Authz("traefik", NOWHERE[1], "--policy", write_policy(second)) as authz:
        assert "without forwardBody (the largest is 2GiB)" in authz.stderr
        assert "(the longest is 3600s)" in authz.stderr


async def test_a_login_service_at_a_url_needs_no_upstream(backend, write_policy):
    flags = ("--policy", write_policy("authenticated"), "--session-path", f"{backend.url}/auth/session")
    with Process("authz", *flags, env=os.environ | {"HWLAB_EDGE_FOR": "Caddy"}) as authz:
        assert (await ask(authz, "GET", "/", question("caddy", "GET /r", ADA))).status == 200
    assert "--upstream is needed" in fails("--for", "caddy", *flags, "--key-path", "/keys")


async def test_reload_shadow_policy_metrics_and_shutdown(write_policy):
    flags = ("--policy", write_policy("public"), "--shadow-policy", write_policy("deny", "shadow.yaml"))
    with Authz("nginx", NOWHERE[1], *flags, "--admin-port", 0) as authz:
        admin = SimpleNamespace(port=authz.admin_port)

        async def status():
            return (await ask(authz, "GET", "/", question("nginx", "GET /r"))).status

        assert await status() == 200
        write_policy("authenticated")
        wait_for(lambda: "reloaded the policy" in authz.stderr)
        assert await status() == 401
        write_policy("public, networks: [127.0.0.1]")
        wait_for(lambda: "needs --trusted-proxy" in authz.stderr)
        assert await status() == 401

        health = (await ask(admin, "GET", "/health")).json
        assert (health["authz"], bool(health["policy"]["reloadError"])) == ("nginx", True)
        assert (await ask(admin, "GET", "/health/ready")).status == 200
        metrics = (await ask(admin, "GET", "/metrics")).body.decode()
        assert 'requests_total{code="unauthenticated",route="r",status="401",verdict="refuse"} 2.0' in metrics
        assert 'shadow_disagreements_total{route="r",shadow="refuse",verdict="forward"} 1.0' in metrics
        assert authz.stop() == 0
        lines = [(line["status"], line["reason"], line["shadow"]) for line in access_lines(authz)]
    assert lines == [(200, None, "refuse"), *2 * [(401, "no_credential", "refuse")]]
