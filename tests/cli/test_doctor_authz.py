"""The doctor, where the edge is `hwlab-edge authz` beside another proxy."""

import asyncio
import json
from contextlib import ExitStack, asynccontextmanager

import pytest

from edge.authz.proxies import PROXIES
from tests.authz.proxies import Authz, front_proxy
from tests.cli.test_doctor import doctor, run
from tests.rig import free_port
from tests.wire import raw_response

LOGIN = "login check"
APP_POLICY = """\
version: 1
pages: {prefix: /_edge, bundle: false}
routes:
  - {id: rest, methods: GET, path: "/{rest...}", access: public, encoded_paths: true}
  - {id: api, methods: GET, path: "/v1/{rest...}", access: authenticated}
"""
APP_HEALTH = raw_response(b'{"serviceId": "hwlab-cloud-web", "version": "of-the-app"}')
UNASKED = "proxy_pass http://application;"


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


@pytest.fixture
def beside(backend, policy_file, tmp_path):
    """Starts authz and its proxy. Gives the doctor's flags for the public URL, and for the admin port."""

    @asynccontextmanager
    async def start(proxy, changes=()):
        with (
            Authz(proxy, backend.url, "--policy", policy_file, "--admin-port", "0") as authz,
            ExitStack() as stack,
        ):
            # In a thread, because the backend may have to respond to the request that waits for the proxy.
            starting = front_proxy(proxy, tmp_path, authz.port, backend.port, changes)
            front = await asyncio.to_thread(stack.enter_context, starting)
            admin = f"http://127.0.0.1:{json.loads(authz.stdout.splitlines()[0])['adminPort']}"
            yield ("--for", proxy, "--public-origin", f"http://127.0.0.1:{front.port}"), ("--url", admin)

    return start


def location(path, directive):
    return [("    location / {", f"    location {path} {{ {directive} }}\n    location / {{")]


BYPASSES = {
    "the protected path": ("/v1/", 200, "/v1/admin/x"),
    "another protected route": ("/v1/scarce", 200, "/v1/scarce"),
    "a denied route": ("/v1/leases/", 200, "/v1/leases/hwlab-edge-doctor"),
    "an application with nothing at the sample": ("= /v1/admin/hwlab-edge-doctor", 404, "/v1/admin/hwlab"),
}


@pytest.mark.system
@pytest.mark.parametrize("path,status,named", BYPASSES.values(), ids=BYPASSES)
async def test_a_location_that_does_not_ask_fails(beside, backend, policy_file, path, status, named):
    backend.reply = raw_response(b"{}", status)
    async with beside("nginx", location(path, UNASKED)) as (public, admin):
        report = await doctor(*public, *admin, "--policy", policy_file, "--protected-path", "/v1/admin/x")
    finding = report.found[LOGIN, "bypass"]
    assert (report.broken, finding["level"]) == (LOGIN, "fail") and named in finding["message"]
    assert "Give --policy" not in report.output
    assert {request.line.split()[0] for request in backend.seen} == {"GET"}


@pytest.mark.system
@pytest.mark.parametrize("directive", ["deny all;", "return 404;", "return 302 /;"])
async def test_the_proxys_own_refusal_is_only_a_warning(beside, policy_file, directive):
    async with beside("nginx", location("/v1/admin/", directive)) as (public, admin):
        report = await doctor(*public, *admin, "--policy", policy_file)
    assert (report.broken, report.warned) == (None, {"bypass"})


@pytest.mark.system
async def test_a_proxy_that_never_asks(beside, policy_file):
    async with beside("nginx", [("auth_request /_edge_authz;", "")]) as (public, _):
        report = await doctor(*public, "--policy", policy_file)
        _, text = await run(*public)
    assert report.broken == "public address"
    # With no policy, it may as well ask only for paths that the doctor does not know.
    assert "whether nginx asks the edge" in text.splitlines()[-1]


@pytest.mark.system
async def test_the_number_of_probes_is_bounded_and_stated(beside, policy_file):
    routes = "".join(f"  - {{id: r{n}, path: /r{n}, access: deny}}\n" for n in range(120))
    policy_file.write_text(APP_POLICY + routes)
    async with beside("nginx") as (public, admin):
        status, text = await run(*public, *admin, "--policy", policy_file)
    assert status == 0 and "100 of 121 protected or denied routes" in text
    assert "Not tested: 21 routes" in text.splitlines()[-1]


async def test_a_public_health_route_does_not_hide_the_port_that_is_asked(backend, policy_file):
    policy_file.write_text(APP_POLICY)
    with Authz("nginx", backend.url, "--policy", policy_file) as authz:
        status, text = await run("--for", "nginx", "--url", authz.url)
    assert status == 0 and "The edge answers for nginx" in text
    assert "whether nginx asks the edge" in text.splitlines()[-1]


@pytest.mark.system
@pytest.mark.parametrize("proxy", PROXIES)
async def test_the_applications_health_is_not_the_edges(beside, backend, policy_file, proxy):
    policy_file.write_text(APP_POLICY)
    backend.reply = APP_HEALTH
    async with beside(proxy) as (public, _):
        for flags in (public, ("--for", proxy, "--url", public[-1])):
            report = await doctor(*flags, "--protected-path", "/other")
            assert (report.broken, report.found["edge", "reach"]["level"]) == (None, "ok")
            assert "of-the-app" not in report.output


@pytest.mark.system
async def test_a_proxy_that_serves_a_fallback_page(beside, backend, policy_file):
    backend.reply = raw_response(b"{}", 401)
    policy_file.write_text(APP_POLICY)
    changes = [("    location / {", '    location / { return 200 "<html>"; }\n    location /v1/ {')]
    async with beside("nginx", changes) as (public, _):
        for more in ((), ("--policy", policy_file)):
            report = await doctor(*public, *more, "--upstream", backend.url, HWLAB_SESSION_COOKIE="ada")
            assert (report.broken, report.warned) == (None, set())
            assert report.found[LOGIN, "edge-cookie"]["level"] == "ok"


@pytest.mark.system
async def test_a_policy_that_was_not_verified_is_said_to_be(beside, policy_file):
    async with beside("nginx") as (public, admin):
        without = await doctor(*public, "--policy", policy_file)
        verified = await doctor(*public, *admin, "--policy", policy_file)
    assert "admin port" in without.found["edge", "policy-file"]["advice"]
    assert ("edge", "policy-file") not in verified.found
    assert verified.found[LOGIN, "bypass"]["level"] == "ok"
