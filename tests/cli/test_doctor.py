"""Runs the installed `hwlab-edge doctor` against a real edge, with one fault at a time."""

import asyncio
import json
import os
import time
from contextlib import asynccontextmanager, suppress
from email.utils import formatdate
from types import SimpleNamespace

import pytest

from edge.server import Settings, start
from tests import launch
from tests.rig import EDGE, Demo, free_port
from tests.wire import Backend, raw_response


async def run(*flags, **variables):
    env = {name: value for name, value in os.environ.items() if not name.startswith("HWLAB_")}
    # A busy machine must not add a warning. The tests of slow hops unset this.
    env["HWLAB_EDGE_SLOW_AFTER"] = "60"
    env = {name: value for name, value in (env | variables).items() if value is not None}
    done = await asyncio.to_thread(launch.run, [EDGE, "doctor", *flags], env=env)
    return done.returncode, done.stdout + done.stderr


async def doctor(*flags, **variables):
    status, output = await run(*flags, "--format", "json", **variables)
    report = json.loads(output)
    assert status == (0 if report["ok"] else 1)
    found = {(each["hop"], each["check"]): each for each in report["findings"]}
    warned = {check for (_, check), each in found.items() if each["level"] == "warn"}
    assert len(found) == len(report["findings"])
    times = {each["hop"]: each["ms"] for each in report["hops"]}
    return SimpleNamespace(
        broken=report["broken"], found=found, warned=warned, slow=report["slow"], ms=times, output=output
    )


@asynccontextmanager
async def tunnel(port, *, proxy_header):
    """A TCP tunnel that connects to the edge from its own IP address, as frpc does."""

    async def pipe(reader, writer):
        with suppress(ConnectionError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    async def serve(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port, local_addr=("127.0.0.2", 0))
        if proxy_header:
            far_writer.write(b"PROXY TCP4 127.0.0.1 127.0.0.1 40000 19666\r\n")
        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"


@pytest.fixture
async def backend():
    async with Backend() as backend:
        backend.reply = raw_response(b"{}", 401)
        yield backend


@pytest.fixture
async def edge(backend):
    async with await start(Settings(upstream=backend.url, port=0)) as edge:
        yield edge


@pytest.fixture
def unreachable_url():
    return f"http://127.0.0.1:{free_port()}"


async def test_a_healthy_demo_passes_every_check(tmp_path):
    with Demo(tmp_path) as demo:
        key = demo.users[0].api_key
        status, output = await run("--public-origin", demo.url, HWLAB_API_KEY=key)
    assert status == 0
    assert "takes the key as a Bearer token" in output and "role admin" in output
    assert "The edge takes the key" in output
    assert output.endswith("No hop is broken. Warnings: 0.\n")
    assert key[12:] not in output


async def test_it_reads_the_variables_of_serve_and_sends_only_get_requests(backend, edge):
    report = await doctor(
        HWLAB_EDGE_PUBLIC_ORIGIN=edge.url,
        HWLAB_EDGE_UPSTREAM=backend.url,
        HWLAB_API_KEY="root\n",
        HWLAB_SESSION_COOKIE="hwlab_session=ada",
    )
    # This backend sends no Date, and has none of cloud-api's features.
    not_ok = [place for place, each in report.found.items() if each["level"] != "ok"]
    assert [check for hop, check in not_ok if hop != "features"] == ["clock"]
    assert {("cloud-api", "direct"), ("login check", "edge-cookie")} <= set(report.found)
    assert {request.line.split()[0] for request in backend.seen + backend.checks} == {"GET"}


async def test_a_tunnel_that_is_down(edge, unreachable_url):
    report = await doctor("--public-origin", unreachable_url, "--url", edge.url)
    assert report.broken == "public address"
    assert "Connection refused" in report.found["public address", "reach"]["message"]


async def test_no_credential_is_sent_to_a_public_url_that_is_not_the_edge(backend, edge):
    async with Backend() as frps:
        frps.reply = raw_response(b"<html>", 404, [("Content-Type", "text/html")])
        report = await doctor("--public-origin", frps.url, HWLAB_API_KEY="ada")
    assert report.broken == "public address"
    assert "404 (text/html), which is not the edge" in report.found["public address", "reach"]["message"]
    assert [request.get("authorization") for request in frps.seen + frps.checks] == [None]


async def test_a_stopped_edge_is_the_broken_hop_and_its_tunnel_is_not(backend, unreachable_url):
    status, output = await run(
        "--public-origin", unreachable_url, "--url", unreachable_url, "--upstream", backend.url
    )
    assert status == 1
    assert output.endswith("The broken hop: edge.\n")


async def test_an_edge_that_cannot_reach_a_running_cloud_api(backend, unreachable_url):
    async with await start(Settings(upstream=unreachable_url, port=0)) as edge:
        report = await doctor("--url", edge.url, "--upstream", backend.url)
    assert report.broken == "cloud-api"
    assert "upstream_unavailable" in report.found["cloud-api", "edge"]["message"]
    assert report.found["cloud-api", "direct"]["level"] == "ok"


async def test_a_cloud_api_that_does_not_respond(backend, edge):
    backend.check_reply = lambda request, writer: asyncio.sleep(60)
    report = await doctor("--url", edge.url, "--timeout", "2")
    assert report.broken == "cloud-api"
    assert "no answer in 2 s" in report.found["cloud-api", "edge"]["message"]


WRONG_SHAPES = {
    "no such route": raw_response(b"{}", 404),
    "a page": raw_response(b"<html>"),
    "a redirect": raw_response(b"", 302, [("Location", "/login")]),
    "an actor with no id": raw_response(b'{"actor": {"name": "x"}}'),
    "everyone is signed in": raw_response(b'{"actor": {"id": "x"}}'),
}


@pytest.mark.parametrize("reply", WRONG_SHAPES.values(), ids=WRONG_SHAPES)
async def test_a_login_route_with_an_unexpected_response(backend, edge, reply):
    backend.check_reply = reply
    report = await doctor("--url", edge.url)
    assert report.broken == "login check"
    assert report.found["login check", "made-up-cookie"]["level"] == "fail"


async def test_a_login_route_that_does_not_accept_keys(backend, edge):
    backend.check_reply, backend.reply = raw_response(b'{"actor": null}'), raw_response(b"{}")
    report = await doctor("--url", edge.url, "--upstream", backend.url, HWLAB_API_KEY="ada")
    assert report.broken == "login check"
    assert "/v1 does take it, so set --key-path" in report.found["login check", "key"]["advice"]
    assert "judges" in report.warned


async def test_an_edge_that_checks_logins_at_the_wrong_path(backend):
    backend.reply = raw_response(b"{}", 404)
    async with await start(Settings(upstream=backend.url, port=0, key_path="/whoami")) as edge:
        report = await doctor("--url", edge.url)
    assert report.broken == "login check"
    assert [key for key, each in report.found.items() if each["level"] == "fail"] == [("login check", "edge")]


async def test_a_skewed_clock_is_a_warning(backend, edge):
    backend.check_reply = raw_response(b"{}", 401, [("Date", formatdate(time.time() - 3600, usegmt=True))])
    report = await doctor("--url", edge.url)
    assert (report.broken, report.warned) == (None, {"clock"})
    assert "s behind the edge's" in report.found["cloud-api", "clock"]["message"]


@pytest.mark.parametrize("proxy_header,warned", [(False, {"client-address"}), (True, set())])
async def test_visitors_who_share_the_tunnels_address(backend, proxy_header, warned):
    settings = Settings(upstream=backend.url, port=0, proxy_protocol=True, trusted_proxy=["127.0.0.2"])
    async with await start(settings) as edge, tunnel(edge.port, proxy_header=proxy_header) as public:
        report = await doctor("--public-origin", public)
    assert (report.broken, report.warned) == (None, warned)


async def test_a_tunnel_to_another_deployment_is_reported_without_control_characters(backend, edge):
    async with await start(Settings(upstream=backend.url, port=0, environment="old\x1b[2J")) as other:
        report = await doctor("--public-origin", other.url, "--url", edge.url)
    assert report.warned == {"same"}
    assert "environment old?[2J" in report.found["edge", "same"]["message"]


@pytest.mark.parametrize("origin,warned", [("http://lab.test:19666", True), ("https://lab.test", False)])
async def test_a_public_url_on_plain_http_is_a_warning(monkeypatch, edge, origin, warned):
    from edge.cli.doctor import hops
    from edge.cli.doctor.settings import DoctorSettings

    real_get = hops.get
    monkeypatch.setattr(hops, "get", lambda url, *more: real_get(url.replace(origin, edge.url), *more))
    report = await hops.check_hops(DoctorSettings(public_origin=origin, url=edge.url, slow_after=60))
    assert [each.check for each in report.findings if each.level == "warn"] == ["https"] * warned


async def test_a_bad_url_is_a_usage_error():
    status, output = await run("--url", "lab.test:8080")
    assert status == 2
    assert "--url: must be an address" in output


async def test_the_login_flags_are_followed(backend):
    async def reply(request, writer):
        known = request.get("cookie") == "sid=good" or request.get("authorization") == "token good"
        redirect = raw_response(b"", 303, [("Location", "/sign-in")])
        writer.write(raw_response(b'{"id": 7, "groups": ["a", "b"]}') if known else redirect)

    async with Backend() as service:
        service.reply = reply
        backend.reply = raw_response(b'{"serviceId": "hwlab-cloud-web"}')
        report = await doctor(
            *("--url", backend.url, "--pages-prefix", "/_edge/", "--session-path", f"{service.url}/me"),
            *("--cookie-name", "sid", "--key-scheme", "Basic", "--key-scheme", "token"),
            *("--id-from", "id", "--roles-from", "groups"),
            HWLAB_API_KEY="good",
            HWLAB_SESSION_COOKIE="sid=good",
        )
    assert (report.broken, backend.seen[0].target) == (None, "/_edge/health")
    for check in ("key", "cookie"):
        assert report.found["login check", check]["message"].endswith("7, role a, b.")
        assert report.found["login check", f"made-up-{check}"]["level"] == "ok"
