"""Behaviour that is the same under `hwlab-edge mitm` and in a user's own mitmdump."""

import asyncio
import gzip
import signal
from types import SimpleNamespace

import psutil
import pytest
import pytest_asyncio
from mitmproxy.io import read_flows_from_paths

from tests.mitm.carriers import Command, Mitmdump
from tests.rig import free_port
from tests.wire import SIGNED_IN, STREAM_HEAD, Backend, Client, ask, ask_raw, chunk, raw_response, until

POLICY = """\
version: 1
routes:
  - {id: open, methods: [GET, POST], path: "/v1/open/{rest...}", access: public, max_body: 1KiB}
  - {id: closed, methods: [GET, POST], path: "/v1/closed/{rest...}", access: authenticated}
  - {id: hasty, methods: [GET], path: /v1/hasty, access: public, idle_timeout: 1s}
  - {id: rare, methods: [GET], path: /v1/rare, access: public, rate_limit: 2/minute}
"""

# Starting mitmproxy is slow, so the tests share one process, and the event loop that runs its backend.
pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest.fixture(scope="module", params=[Command, Mitmdump])
def carrier(request):
    return request.param


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def shared(carrier, tmp_path_factory):
    folder = tmp_path_factory.mktemp("addon")
    (policy := folder / "policy.yaml").write_text(POLICY)
    async with Backend() as backend:
        with carrier(backend.url, folder, policy=policy, revision="r1") as proxy:
            yield SimpleNamespace(backend=backend, proxy=proxy)


@pytest.fixture
def proxy(shared):
    return shared.proxy


@pytest.fixture
def backend(shared):
    shared.backend.reply = raw_response()
    shared.backend.seen.clear()
    return shared.backend


def streaming(backend):
    """Make the backend respond with a stream's head. Returns a future of the backend's reader and writer."""
    stream_started = asyncio.get_running_loop().create_future()

    async def reply(request, writer):
        writer.write(STREAM_HEAD)
        stream_started.set_result(SimpleNamespace(reader=request.reader, writer=writer))
        await asyncio.sleep(60)

    backend.reply = reply
    return stream_started


async def test_the_proxy_listens_only_on_loopback(proxy):
    sockets = psutil.Process(proxy.process.pid).net_connections()
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


async def test_a_request_is_forwarded_with_the_headers_that_the_gate_allows(proxy, backend):
    headers = [
        ("Cookie", "theme=dark; hwlab_session=stale; hwlab_session=ada"),
        ("Origin", "http://lab.test:19666"),
        ("X_Forwarded_For", "203.0.113.9"),
        ("Upgrade", "websocket"),
        ("Content-Encoding", "gzip"),
    ]
    body = gzip.compress(b"{}")
    response = await ask(proxy, "POST", "/v1/closed/a%20b/?state=x%2Fy", headers, body)
    (seen,) = backend.seen
    assert (response.status, seen.line, seen.body) == (
        200,
        "POST /v1/closed/a%20b/?state=x%2Fy HTTP/1.1",
        body,
    )
    assert dict(seen.headers) == {
        "Host": f"localhost:{backend.port}",
        "Cookie": "theme=dark; hwlab_session=ada",
        "Origin": "http://lab.test:19666",
        "Content-Encoding": "gzip",
        "Content-Length": str(len(body)),
        "X-Forwarded-For": "127.0.0.1",
        "X-Forwarded-Proto": "http",
        "X-Forwarded-Host": "lab.test:19666",
        "X-Request-Id": response.get("x-request-id"),
    }


async def test_a_response_keeps_its_cookies_and_gets_the_public_location(proxy, backend):
    headers = [
        ("Set-Cookie", "a=1"),
        ("Set-Cookie", "b=2"),
        ("Location", f"{backend.url}/x"),
        ("Keep-Alive", "5"),
    ]
    backend.reply = raw_response(b"", 302, headers)
    response = await ask(proxy, "GET", "/v1/open")
    assert (response.status, response.all("set-cookie"), response.get("keep-alive")) == (
        302,
        ["a=1", "b=2"],
        None,
    )
    assert response.get("location") == "http://lab.test:19666/x"


async def test_connection_close_closes_the_connection(proxy, backend):
    async with Client(proxy.port) as client:
        assert (await client.ask("GET", "/v1/open", [("Connection", "close")])).body == b"ok"
        assert await client.closed() == b""


async def test_only_the_upstream_is_contacted_whatever_the_request_names(proxy, backend):
    async with Backend() as other:
        host = f"127.0.0.1:{other.port}"
        assert (await ask(proxy, "GET", f"http://{host}/v1/open/a", [("Host", host)])).status == 200
        assert (await ask(proxy, "GET", "/v1/open/b", [("Host", host)])).status == 200
        assert (await ask(proxy, "CONNECT", host, [("Host", host)])).status == 400
    assert [seen.target for seen in backend.seen] == ["/v1/open/a", "/v1/open/b"]
    assert other.seen == []


async def test_the_addon_serves_the_bundle_and_the_built_in_pages(proxy, backend):
    async with Client(proxy.port) as client:
        page = await client.ask("GET", "/some/page", [("Accept-Encoding", "gzip")])
        assert b"<script" in gzip.decompress(page.body)
        known = [("Accept-Encoding", "gzip"), ("If-None-Match", page.get("etag"))]
        assert (await client.ask("GET", "/", known)).status == 304
        part = await client.ask("GET", "/", [("Range", "bytes=2-8")])
        assert (part.status, part.body) == (206, b"doctype")
        assert int((await client.ask("HEAD", "/")).get("content-length")) > 0
        assert (await client.ask("GET", "/health")).json["revision"] == "r1"
        assert (await client.ask("GET", "/help")).json["routes"][0]["id"] == "open"
        assert (await client.ask("GET", "/assets/gone.js")).error == (404, "route_not_found")
    assert backend.seen == []


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize("size,status", [(1024, 200), (1025, 413)])
async def test_max_body_is_enforced_however_the_body_is_framed(proxy, backend, chunked, size, status):
    body = b"x" * size
    framed = b"Content-Length: %d\r\n\r\n%b" % (size, body)
    if chunked:
        framed = b"Transfer-Encoding: chunked\r\n\r\n" + chunk(body[:1000]) + chunk(body[1000:]) + chunk(b"")
    assert (await ask_raw(proxy, b"POST /v1/open HTTP/1.1\r\nHost: a\r\n" + framed)).status == status
    assert [seen.body for seen in backend.seen] == [body] * (status == 200)


MALFORMED = {
    "a method in lower case": (b"get /v1/open HTTP/1.1\r\nHost: a\r\n\r\n", 400),
    "a folded header": (b"GET /v1/open HTTP/1.1\r\nHost: a\r\nX: 1\r\n X-Real-Ip: 2\r\n\r\n", 400),
    "a huge header": (b"GET /v1/open HTTP/1.1\r\nHost: a\r\nX: %b\r\n\r\n" % (b"x" * 40_000), 431),
    "another transfer coding": (
        b"POST /v1/open HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n",
        400,
    ),
}


@pytest.mark.parametrize("data,status", MALFORMED.values(), ids=MALFORMED)
async def test_a_request_that_the_server_would_not_parse_is_refused(proxy, backend, data, status):
    assert (await ask_raw(proxy, data)).status == status
    assert backend.seen == []


async def test_origin_checks_and_rate_limits_are_enforced(proxy, backend):
    foreign = [*SIGNED_IN, ("Origin", "http://other.test")]
    assert (await ask(proxy, "POST", "/v1/closed", foreign, b"")).error == (403, "cross_origin")
    assert [(await ask(proxy, "GET", "/v1/rare")).status for _ in range(3)] == [200, 200, 429]


async def test_a_stream_is_forwarded_without_buffering(proxy, backend):
    stream_started = streaming(backend)
    async with Client(proxy.port) as client:
        client.send("GET", "/v1/open/stream")
        pieces = (await client.head()).pieces()
        for event in (b"data: 1\n\n", b"data: 2\n\n"):
            (await stream_started).writer.write(chunk(event))
            assert await anext(pieces) == event
        (await stream_started).writer.write(chunk(b""))
        assert await anext(pieces, None) is None


async def test_a_client_disconnect_closes_the_upstream_stream(proxy, backend):
    stream_started = streaming(backend)
    async with Client(proxy.port) as client:
        client.send("GET", "/v1/open")
        await client.head()
    assert await asyncio.wait_for((await stream_started).reader.read(), 30) == b""


async def test_the_idle_timeout_limits_the_gap_between_chunks_not_the_total_time(proxy, backend):
    stream_started = streaming(backend)
    async with Client(proxy.port) as client:
        client.send("GET", "/v1/hasty")
        pieces = (await client.head()).pieces()
        for _ in range(15):
            (await stream_started).writer.write(chunk(b":\n\n"))
            assert await anext(pieces) == b":\n\n"
            await asyncio.sleep(0.1)
        assert await client.closed() == b""


async def test_flows_are_marked_with_route_and_verdict_and_keep_their_stream(carrier, tmp_path):
    (policy := tmp_path / "policy.yaml").write_text(POLICY)
    async with Backend() as backend:
        backend.reply = STREAM_HEAD + chunk(b"data: 1\n\n") + chunk(b"data: 2\n\n") + chunk(b"")
        with carrier(backend.url, tmp_path, policy=policy) as proxy:
            await ask(proxy, "GET", "/v1/closed/no")
            response = await ask(proxy, "GET", "/v1/closed/yes", SIGNED_IN)
            assert "GET /v1/closed/no: refuse unauthenticated route=closed" in await until(
                lambda: "/v1/closed/yes" in proxy.stderr and proxy.stderr
            )
    refused, forwarded = read_flows_from_paths([proxy.flows])
    assert forwarded.response.content == b"data: 1\n\ndata: 2\n\n"
    assert (refused.comment, refused.marked) == ("refuse unauthenticated route=closed", ":no_entry:")
    assert (forwarded.comment, forwarded.marked) == ("forward route=closed", "")
    assert forwarded.metadata["hwlab"] == {
        "verdict": "forward",
        "route": "closed",
        "code": None,
        "role": "user",
        "roles": ["user"],
        "shadow": None,
        "reason": None,
        "requestId": response.get("x-request-id"),
    }


async def test_a_changed_policy_file_is_reloaded(carrier, tmp_path):
    (policy := tmp_path / "policy.yaml").write_text(POLICY)
    async with Backend() as backend:
        streaming(backend)
        with carrier(backend.url, tmp_path, policy=policy) as proxy:
            async with Client(proxy.port) as client:
                client.send("GET", "/v1/open")
                await client.head()
                policy.write_text("routes: [")
                await until(lambda: "keeping the last good policy" in proxy.stderr)
                assert (await ask(proxy, "GET", "/health")).json["policy"]["reloadError"]
                policy.write_text(POLICY.replace("public", "authenticated"))
                assert await client.closed() == b""
            assert (await ask(proxy, "GET", "/v1/open")).status == 401


async def test_the_proxy_responds_while_the_upstream_is_down_and_stops_cleanly(carrier, tmp_path):
    with carrier(f"http://127.0.0.1:{free_port()}", tmp_path) as proxy:
        assert (await ask(proxy, "GET", "/health")).status == 200
        assert (await ask(proxy, "GET", "/v1", SIGNED_IN)).error == (503, "auth_unavailable")
        assert (await ask(proxy, "GET", "/auth/session")).status == 502
        assert proxy.stop(signal.SIGTERM) == 0
        assert "Traceback" not in proxy.stderr
