"""The doctor, where the edge is `hwlab-edge authz` beside another proxy."""

import json

import pytest

from edge.authz.proxies import PROXIES
from tests.authz.proxies import Authz, front_proxy
from tests.cli.test_doctor import doctor
from tests.rig import free_port

LOGIN = "login check"


@pytest.mark.parametrize("proxy", ["nginx", "caddy"])
async def test_it_asks_as_the_proxy_would(proxy, backend, policy_file):
    with Authz(proxy, backend.url, "--policy", policy_file) as authz:
        flags = "--url", authz.url, "--policy", policy_file, "--protected-path", "/v1/admin"
        report = await doctor(*flags, HWLAB_EDGE_FOR=proxy, HWLAB_API_KEY="root", HWLAB_SESSION_COOKIE="ada")
        wrong = await doctor(*flags, "--for", "caddy" if proxy == "nginx" else "nginx")
    assert (report.broken, report.warned) == (None, {"edge-cookie"})
    assert report.found[LOGIN, "edge-key"]["level"] == "ok"
    assert report.found[LOGIN, "edge-cookie"]["message"].endswith(
        "403 role_required. This route is for role admin. Your roles: user."
    )
    # An answer of 200 says nothing about the backend.
    assert [each["level"] for (hop, _), each in report.found.items() if hop == "cloud-api"] == ["skip"]
    assert wrong.broken == "edge" and "--for" in wrong.found["edge", "reach"]["advice"]


@pytest.mark.system
@pytest.mark.parametrize("proxy", PROXIES)
async def test_through_the_real_proxy(proxy, backend, policy_file, tmp_path):
    policy_file.write_text(policy_file.read_text() + "pages: {prefix: /_edge}\n")
    with Authz(proxy, backend.url, "--policy", policy_file, "--admin-port", "0") as authz:
        admin = f"http://127.0.0.1:{json.loads(authz.stdout.splitlines()[0])['adminPort']}"

        async def through(backend_port, *urls):
            with front_proxy(proxy, tmp_path, authz.port, backend_port) as front:
                flags = (
                    "--for",
                    proxy,
                    "--policy",
                    policy_file,
                    "--public-origin",
                    f"http://127.0.0.1:{front.port}",
                )
                return [await doctor(*flags, "--url", url, HWLAB_SESSION_COOKIE="ada") for url in urls]

        working = await through(backend.port, admin, authz.url, "")
        (dead,) = await through(free_port(), admin)
    for report in working:
        assert (report.broken, report.warned) == (None, set())
        assert (
            report.found[LOGIN, "edge-cookie"]["level"] == report.found["cloud-api", "edge"]["level"] == "ok"
        )
    assert "runs version" in working[0].found["edge", "reach"]["message"]
    assert dead.broken == "cloud-api"
