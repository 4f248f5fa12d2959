"""The doctor tells a backend's response from the edge's own, and tests each named backend."""

import asyncio

import pytest

from tests.cli.test_doctor import doctor, run
from tests.rig import free_port
from tests.wire import STREAM_HEAD, Backend, raw_response

LOGIN, GRAPHS = "login check", "backend graphs"
API = '{id: api, methods: GET, path: "/api/{rest...}", access: authenticated}'


def graphs(more="access: authenticated"):
    return f'{{id: graphs, methods: GET, path: "/graphs/{{rest...}}", backend: graphs, {more}}}'


@pytest.fixture
def write_policy(policy_file):
    def write(*routes, pages="{}"):
        policy_file.write_text(f"version: 1\npages: {pages}\nroutes: [{', '.join(routes)}]\n")
        return policy_file

    return write


@pytest.fixture
def dead_url():
    return f"http://127.0.0.1:{free_port()}"


@pytest.fixture
async def named():
    async with Backend() as running:
        yield running


@pytest.mark.parametrize("path", ["/v1", "/assets/main-K3QZ7ABD.js", "/docs", "/help", "/missing.js"])
async def test_the_edges_own_response_is_not_the_backends(start_edge, write_policy, bundle, dead_url, path):
    write_policy(API)
    (bundle / "docs").mkdir()
    (bundle / "docs" / "index.html").write_text("docs")
    edge = await start_edge(upstream=dead_url)
    status, output = await run("--url", edge.url, "--protected-path", path)
    last_line = "No hop is broken. Not tested: upstream, named backends (give --policy). Warnings: 0."
    assert (status, output.splitlines()[-1]) == (0, last_line)
    assert output.count("  ok  ") == 1


async def test_an_edge_given_as_the_upstream_is_not_a_backend(start_edge, write_policy):
    write_policy(API)
    edge = await start_edge()
    report = await doctor("--url", edge.url, "--upstream", edge.url)
    assert (report.broken, report.found["cloud-api", "direct"]["level"]) == (None, "skip")


async def test_the_policy_gives_the_prefix_and_a_harmless_protected_path(start_edge, write_policy, backend):
    policy = write_policy(
        "{id: out, methods: GET, path: /user/sign-out, access: authenticated}",
        "{id: bye, methods: GET, path: /bye, access: authenticated}",
        '{id: admin, methods: GET, path: "/admin/{rest...}", access: authenticated, roles: [admin]}',
        "{id: me, methods: GET, path: /me, access: authenticated}",
        pages="{prefix: /_edge}",
    )
    edge = await start_edge()
    report = await doctor("--url", edge.url, "--policy", policy, "--logout-path", "/bye", HWLAB_API_KEY="ada")
    assert (report.broken, report.warned) == (None, set())
    assert {line["path"] for line in edge.log} == {"/_edge/health", "/me"}
    assert report.found["cloud-api", "edge"]["level"] == "ok"
    assert [check for hop, check in report.found if hop == "features"] == ["key"]


async def test_a_moved_health_page_is_only_a_warning(start_edge, write_policy):
    write_policy(API, pages="{prefix: /_edge, bundle: false}")
    report = await doctor("--url", (await start_edge()).url)
    assert (report.broken, report.warned) == (None, {"reach"})


@pytest.mark.parametrize("text", ["routes: [", f"version: 1\nroutes: [{graphs()}]"], ids=["broken", "other"])
async def test_a_policy_that_the_edge_does_not_run_is_not_used(edge, tmp_path, text):
    (other := tmp_path / "other.yaml").write_text(text)
    report = await doctor("--url", edge.url, "--policy", other)
    assert (report.broken, report.warned, GRAPHS in report.ms) == (None, {"policy-file"}, False)


DEAD = {
    "by its URL": ("access: authenticated", True, None, "direct"),
    "by a public route": ("access: public", False, None, "edge"),
    "by a protected route": ("access: authenticated", False, "ada", "edge"),
}


@pytest.mark.parametrize("access,has_url,key,check", DEAD.values(), ids=DEAD)
async def test_a_dead_backend_is_named(start_edge, write_policy, dead_url, access, has_url, key, check):
    policy = write_policy(API, graphs(access))
    edge = await start_edge(backend={"graphs": dead_url})
    url = f"graphs={dead_url}" if has_url else None
    report = await doctor("--url", edge.url, "--policy", policy, HWLAB_EDGE_BACKEND=url, HWLAB_API_KEY=key)
    assert report.broken == GRAPHS
    assert [place for place, each in report.found.items() if each["level"] == "fail"] == [(GRAPHS, check)]


async def test_the_last_line_names_every_dead_backend(edge, dead_url):
    status, output = await run("--url", edge.url, "--backend", f"a={dead_url}", "--backend", f"b={dead_url}")
    assert (status, output.splitlines()[-1]) == (1, "The broken hop: backend a. Also broken: backend b.")


@pytest.mark.parametrize("pass_login,level", [("false", "ok"), ("true", "skip")])
async def test_a_named_backend_gets_no_credential(
    start_edge, write_policy, named, backend, pass_login, level
):
    keys = f"access: authenticated, pass_login: {pass_login}"
    policy = write_policy(
        graphs(keys),
        '{id: v1, methods: GET, path: "/v1/{rest...}", access: authenticated}',
        f"{{id: pods, methods: GET, path: /v1/device-pods, backend: graphs, {keys}}}",
    )
    edge = await start_edge(backend={"graphs": named.url})
    flags = (
        "--url",
        edge.url,
        "--policy",
        policy,
        "--upstream",
        backend.url,
        "--backend",
        f"graphs={named.url}",
    )
    for more in ((), ("--protected-path", "/graphs/cpu")):
        report = await doctor(*flags, *more, HWLAB_API_KEY="ada", HWLAB_SESSION_COOKIE="bob")
        assert (report.broken, report.found[GRAPHS, "direct"]["level"]) == (None, "ok")
        assert ("features", "pods") in report.found
        assert report.found[GRAPHS, "edge"]["level"] == level
    assert not any(each.names & {"cookie", "authorization", "x-api-key"} for each in named.seen)


async def test_a_slow_backend_is_a_warning(start_edge, write_policy, named):
    async def slowly(request, writer):
        await asyncio.sleep(0.35)
        writer.write(raw_response())

    named.reply = slowly
    policy = write_policy(API, graphs("access: public"))
    edge = await start_edge(backend={"graphs": named.url})
    flags = "--url", edge.url, "--policy", policy, "--backend", f"graphs={named.url}"
    report = await doctor(*flags, "--slow-after", "0.3")
    assert (report.broken, report.found[GRAPHS, "slow"]["level"]) == (None, "warn")
    assert GRAPHS in report.slow and report.ms[GRAPHS] > 300 and report.ms["public address"] is None


async def test_a_stream_is_a_response(start_edge, write_policy, named):
    named.reply = STREAM_HEAD
    policy = write_policy(API, graphs("access: public"))
    edge = await start_edge(backend={"graphs": named.url})
    report = await doctor("--url", edge.url, "--policy", policy)
    assert report.found[GRAPHS, "edge"]["message"].endswith("answered 200 (a stream).")


async def test_with_no_policy_a_dead_path_is_not_the_upstreams(start_edge, write_policy, backend, dead_url):
    write_policy(API, graphs())
    edge = await start_edge(backend={"graphs": dead_url})
    flags = "--url", edge.url, "--upstream", backend.url
    status, output = await run(*flags)
    assert status == 0 and "Not tested: named backends (give --policy)." in output.splitlines()[-1]
    report = await doctor(*flags, "--protected-path", "/graphs/x", HWLAB_API_KEY="ada")
    assert report.broken == "backend of /graphs/x"
    assert "--policy" in report.found[report.broken, "edge"]["advice"]
    assert "fail" not in [each["level"] for (hop, _), each in report.found.items() if hop == "cloud-api"]


async def test_a_dead_upstream_skips_the_edges_login_check(start_edge, dead_url):
    report = await doctor("--url", (await start_edge(upstream=dead_url)).url, "--upstream", dead_url)
    assert (report.broken, report.found[LOGIN, "edge"]["level"]) == ("cloud-api", "skip")
