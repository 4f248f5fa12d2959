"""OpenTelemetry tracing, through the real commands and a receiver that decodes OTLP."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from importlib.util import find_spec

import pytest

from tests.collector import Collector
from tests.edges import POLICY
from tests.rig import Demo, Process, Serve, free_port
from tests.tunnels import SWITCH, UPGRADE
from tests.wire import SIGNED_IN, STREAM_HEAD, Client, ask, chunk, raw_response, until

TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
TRACEPARENT = f"00-{TRACE}-{PARENT}-01"
TRACED = [("traceparent", TRACEPARENT)]
SOCKET_ROUTE = "  - {id: socket, methods: [GET], path: /socket, access: public, websocket: true}\n"


def environment(**variables):
    """This process's environment, with no `OTEL_*` variable but these, and no HTTP proxy."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}
    return kept | {"no_proxy": "*"} | {f"OTEL_{name}": value for name, value in variables.items()}


def command_after(code):
    """`hwlab-edge`, with `code` run first."""
    return [sys.executable, "-c", f"import sys\n{code}\nfrom edge.cli.main import main\nmain()"]


@pytest.fixture
def collector():
    with Collector() as running:
        yield running


@pytest.fixture
def serve(backend, collector, policy_file, bundle):
    """Starts `serve` with the collector as its endpoint. Keywords are variables, without `OTEL_`."""
    policy_file.write_text(POLICY + SOCKET_ROUTE)
    with ExitStack() as stack:

        def start(before="", **variables):
            defaults = {"EXPORTER_OTLP_ENDPOINT": collector.url, "BSP_SCHEDULE_DELAY": "20"}
            options = {"env": environment(**defaults | variables)}
            options |= {"command": command_after(before)} if before else {}
            flags = ["--policy", policy_file, "--static", bundle]
            return stack.enter_context(Serve(backend.url, *flags, **options))

        yield start


async def stop(edge, how=signal.SIGTERM):
    """Returns the access lines. Every line of standard output must be JSON."""
    assert await asyncio.to_thread(edge.stop, how) == (0 if how == signal.SIGTERM else 130)
    assert "Traceback" not in edge.stderr
    return [json.loads(line) for line in edge.stdout.splitlines()][1:]


def log_lines(edge):
    return edge.stderr.splitlines()


async def trace_of(collector, path):
    """The spans of the request for `path`, by kind. The server's span is exported last."""
    (server,) = await until(lambda: [s for s in collector.spans if s.attributes.get("url.path") == path])
    return {"SERVER": server} | {span.kind: span for span in collector.spans if span.parent == server.id}


def outcome(span):
    assert span.failed == ("error.type" in span.attributes)
    return span.attributes.get("http.response.status_code"), span.attributes.get("error.type")


async def test_a_request_joins_the_clients_trace_with_children_for_the_login_and_the_backend(
    serve, backend, collector
):
    edge, before = serve(), time.time_ns()
    sent = [*SIGNED_IN, ("TraceParent", TRACEPARENT), ("tracestate", "a=1"), ("tracestate", "b=2")]
    response = await ask(edge, "GET", "/v1/pods/7?q=1", [*sent, ("baggage", "k=a b;p")])
    (line,) = await stop(edge)
    login, call, server = collector.spans

    assert [(span.name, span.kind, span.parent, span.trace_id) for span in collector.spans] == [
        ("login check", "INTERNAL", server.id, TRACE),
        ("GET", "CLIENT", server.id, TRACE),
        ("GET /v1/{rest...}", "SERVER", PARENT, TRACE),
    ]
    assert before < server.start < login.start < login.end < call.start < call.end <= server.end
    assert server.end < time.time_ns()
    assert server.attributes == {
        "http.request.method": "GET",
        "url.path": "/v1/pods/7",
        "url.scheme": "http",
        "http.route": "/v1/{rest...}",
        "http.response.status_code": 200,
        "http.response.body.size": 2,
        "client.address": "127.0.0.1",
        "hwlab.request_id": response.get("x-request-id"),
        "hwlab.route": "api",
        "hwlab.verdict": "forward",
        "hwlab.whole": True,
    }
    assert login.attributes == {"hwlab.signed_in": True}
    assert call.attributes == {
        "http.request.method": "GET",
        "url.full": f"{backend.url}/v1/pods/7",
        "server.address": "localhost",
        "server.port": backend.port,
        "http.response.status_code": 200,
        "hwlab.backend": "upstream",
        "hwlab.upstream_ms": pytest.approx(line["upstreamMs"], abs=0.002),
    }
    (seen,) = backend.seen
    assert seen.all("traceparent") == [f"00-{TRACE}-{call.id}-01"]
    assert (seen.all("tracestate"), seen.all("baggage")) == (["a=1,b=2"], ["k=a b;p"])
    assert (line["traceId"], server.resource["service.name"]) == (TRACE, "hwlab-edge")


async def test_no_span_holds_a_credential_or_a_query(serve, backend, collector):
    edge = serve()
    backend.logins["SECRET-good"] = ("usr_a", "user")
    credentials = [
        *(("Cookie", f"hwlab_session=SECRET-{which}; other=SECRET") for which in ("good", "bad")),
        ("Authorization", "Bearer SECRET-good"),
        ("X-Api-Key", "SECRET-good"),
    ]
    targets = ["/v1/a?SECRET=1", "/open/hwl_live_SECRET/a", "/no?SECRET", "http://u:SECRET@a/v1/a?SECRET"]
    others = [("Referer", "http://a/?SECRET"), ("User-Agent", "SECRET"), ("baggage", "a=SECRET"), *TRACED]
    for backend.reply in (raw_response(b"SECRET", headers=[("Set-Cookie", "a=SECRET")]), b"SECRET\r\n\r\n"):
        for credential in credentials:
            for target in targets:
                await ask(edge, "GET", target, [credential, *others])
    lines = await stop(edge)
    assert {line["status"] for line in lines} >= {200, 401, 502}
    assert sum(span.kind == "SERVER" for span in collector.spans) == len(lines) == 32
    assert b"SECRET" not in b"".join(collector.bodies)


async def test_refusals_and_failures_are_errors_by_the_conventions(serve, backend, collector):
    edge = serve()

    async def cut_short(_, writer):
        writer.write(raw_response(b"0123456789")[:-5])
        await asyncio.sleep(0.05)
        writer.close()

    await ask(edge, "GET", "/v1/anonymous")
    await ask(edge, "GET", "/v1/admin/role", SIGNED_IN)
    await ask(edge, "PROPFIND", "/v1/leases/method")
    await ask(edge, "GET", "/")
    for name, backend.reply in {s: raw_response(status=s) for s in (404, 500)}.items():
        await ask(edge, "GET", f"/open/{name}")
    backend.reply = cut_short
    with pytest.raises((ConnectionError, asyncio.IncompleteReadError)):
        await ask(edge, "GET", "/open/cut")
    backend.check_reply = raw_response(status=500)
    await ask(edge, "GET", "/v1/unchecked", [("Cookie", "hwlab_session=bob")])
    await backend.__aexit__()
    await ask(edge, "GET", "/open/dead")

    dead, fine = "upstream_unavailable", (None, None)
    expected = {
        "/v1/anonymous": {"SERVER": (401, None), "INTERNAL": fine},
        "/v1/admin/role": {"SERVER": (403, None), "INTERNAL": fine},
        "/v1/leases/method": {"SERVER": (403, None)},
        "/": {"SERVER": (200, None)},
        "/open/404": {"SERVER": (404, None), "CLIENT": (404, "404")},
        "/open/500": {"SERVER": (500, "500"), "CLIENT": (500, "500")},
        "/open/cut": {"SERVER": (200, dead), "CLIENT": (200, dead)},
        "/v1/unchecked": {"SERVER": (503, "auth_unavailable"), "INTERNAL": (None, "check_bad_response")},
        "/open/dead": {"SERVER": (502, dead), "CLIENT": (None, dead)},
    }
    traces = {path: await trace_of(collector, path) for path in expected}
    assert {path: {kind: outcome(s) for kind, s in t.items()} for path, t in traces.items()} == expected
    anonymous, role, method, page, *_ = traces.values()
    assert anonymous["INTERNAL"].attributes == {"hwlab.signed_in": False, "hwlab.reason": "no_credential"}
    assert role["INTERNAL"].attributes == {"hwlab.signed_in": True}
    why = [role["SERVER"].attributes[f"hwlab.{name}"] for name in ("verdict", "code", "reason")]
    assert why == ["refuse", "role_required", "wrong_role"]
    assert (page["SERVER"].name, method["SERVER"].name) == ("GET", "HTTP /v1/leases/{rest...}")
    assert method["SERVER"].attributes["http.request.method"] == "_OTHER"
    assert method["SERVER"].attributes["http.request.method_original"] == "PROPFIND"


async def test_a_stream_a_websocket_and_a_client_that_leaves_end_their_spans(serve, backend, collector):
    edge = serve()
    cases = {
        "/open/stream": ([], STREAM_HEAD + chunk(b"data: 1\n\n"), 200),
        "/socket": (UPGRADE, SWITCH, 101),
        "/open/silent": ([], b"", None),
    }
    for path, (headers, backend.reply, status) in cases.items():
        backend.seen.clear()
        async with Client(edge.port) as client:
            client.send("GET", path, headers)
            await (client.head() if status else until(lambda: backend.seen))
            left = time.time_ns()
        trace = await trace_of(collector, path)
        assert [(outcome(span), span.end > left) for span in trace.values()] == [((status, None), True)] * 2
        assert trace["CLIENT"].id in backend.seen[0].get("traceparent")
        assert status == 101 or trace["SERVER"].attributes["hwlab.whole"] is False

    backend.check_reply = b"HTTP/1.1 2"
    async with Client(edge.port) as client:
        client.send("GET", "/v1/impatient", SIGNED_IN)
        await until(lambda: backend.checks)
    assert set(await trace_of(collector, "/v1/impatient")) == {"SERVER", "INTERNAL"}


async def test_bad_trace_headers_fail_no_request_and_do_not_flood_the_log(serve, backend, collector):
    edge = serve()
    bad_parents = ["00-ab-cd-01", "", "\udcff", f"00-{'0' * 32}-{PARENT}-01", f"01{TRACEPARENT[2:]}-" * 100]
    new_trace = [*([("traceparent", value)] for value in bad_parents), TRACED * 2]
    bad_states = ["SECRET", "\udcff=1", "a=1,a=2", ",".join(f"k{n}={'v' * 200}" for n in range(30))]
    for _ in range(5):
        for headers in new_trace:
            assert (await ask(edge, "GET", "/open/new", [*headers, ("tracestate", "a=1")])).status == 200
        for value in bad_states:
            assert (await ask(edge, "GET", "/open/joined", [*TRACED, ("tracestate", value)])).status == 200
    lines = await stop(edge)
    servers = [span for span in collector.spans if span.kind == "SERVER"]
    for seen, server, line in zip(backend.seen, servers, lines, strict=True):
        (traceparent,) = seen.all("traceparent")
        assert traceparent.split("-")[1] == server.trace_id == line["traceId"]
        assert (server.trace_id == TRACE) == bool(server.parent) == (seen.target == "/open/joined")
        assert not seen.all("tracestate") and not server.state
    assert edge.stderr.count("OpenTelemetry:") < 5 and "SECRET" not in edge.stderr


@pytest.mark.parametrize(
    "sampler,flag,sampled", [("", "00", 0), ("always_off", "01", 0), ("always_on", "00", 1)]
)
async def test_the_backend_is_told_what_the_sampler_decided(
    serve, backend, collector, sampler, flag, sampled
):
    edge = serve(**{"TRACES_SAMPLER": sampler} if sampler else {})
    await ask(edge, "GET", "/v1/a", [*SIGNED_IN, ("traceparent", TRACEPARENT[:-2] + flag)])
    (line,) = await stop(edge)
    _, trace, _, flags = backend.seen[0].get("traceparent").split("-")
    assert (trace, line["traceId"], int(flags), len(collector.spans)) == (TRACE, TRACE, sampled, 3 * sampled)


async def test_the_standard_variables_apply(serve, backend, collector):
    edge = serve(
        EXPORTER_OTLP_TRACES_ENDPOINT=f"{collector.url}/own/path",
        EXPORTER_OTLP_HEADERS="authorization=Bearer%20abc",
        EXPORTER_OTLP_COMPRESSION="gzip",
        TRACES_EXPORTER="otlp,console",
        SERVICE_NAME="front-door",
        RESOURCE_ATTRIBUTES="deployment.environment.name=lab",
        PROPAGATORS="none",
    )
    await ask(edge, "GET", "/open/a", TRACED)
    assert len(await stop(edge)) == 1
    (path, headers), server = collector.heads[0], collector.spans[-1]
    assert (path, headers["Authorization"], headers["Content-Encoding"]) == (
        "/own/path",
        "Bearer abc",
        "gzip",
    )
    assert server.resource["service.name"] == "front-door"
    assert server.resource["deployment.environment.name"] == "lab"
    assert (server.parent, backend.seen[0].all("traceparent")) == ("", [TRACEPARENT])
    assert server.id in edge.stderr


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
async def test_a_shutdown_exports_the_last_spans_and_those_of_open_requests(serve, backend, collector, how):
    edge = serve(BSP_SCHEDULE_DELAY="3600000")
    await ask(edge, "GET", "/open/done")
    backend.reply = STREAM_HEAD
    async with Client(edge.port) as client:
        client.send("GET", "/open/stream")
        await client.head()
        assert not collector.bodies
        await stop(edge, how)
    assert [span.kind for span in collector.spans] == ["CLIENT", "SERVER"] * 2


SMALL_QUEUE = {"BSP_MAX_QUEUE_SIZE": "8", "BSP_MAX_EXPORT_BATCH_SIZE": "8", "EXPORTER_OTLP_TIMEOUT": "3600"}


async def ask_while_the_collector_hangs(edge, collector):
    collector.responding.clear()
    await ask(edge, "GET", "/open/first")
    await until(lambda: collector.bodies)
    async with Client(edge.port) as client:
        assert {(await client.ask("GET", "/open/more")).status for _ in range(200)} == {200}
    await until(lambda: edge.stdout.count("/open/more") == 200)
    assert len(collector.bodies) == 1


async def test_requests_complete_while_the_collector_hangs_and_the_queue_is_bounded(serve, collector):
    edge = serve(**SMALL_QUEUE)
    await ask_while_the_collector_hangs(edge, collector)
    first = len(collector.spans)
    collector.responding.set()
    await stop(edge)
    assert len(collector.spans) == first + 8
    assert 0 < edge.stderr.count("OpenTelemetry:") < 5


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
async def test_a_collector_that_hangs_does_not_hold_up_a_shutdown(serve, collector, how):
    edge = serve(**SMALL_QUEUE)
    await ask_while_the_collector_hangs(edge, collector)
    await stop(edge, how)
    assert "gave up on the last spans" in edge.stderr


FAULTS = {
    "dead": (None, "Connection refused"),
    "refusing": (b"HTTP/1.1 401 SECRET\r\nContent-Length: 6\r\n\r\nSECRET", "401"),
    "malformed": (b"HTTP/1.1 400 Bad\r\nContent-Length: 0\r\nno colon\r\n\r\n", "400"),
}


@pytest.mark.parametrize("reply,logged", FAULTS.values(), ids=FAULTS)
async def test_a_failing_collector_is_logged_without_its_secrets(serve, collector, reply, logged):
    collector.reply = reply
    # Bound but not listening, so that it refuses connections and no other process can take the port.
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        port = collector.server_port if reply else dead.getsockname()[1]
        edge = serve(
            EXPORTER_OTLP_TRACES_ENDPOINT=f"http://user:SECRET@127.0.0.1:{port}/SECRET?key=SECRET",
            EXPORTER_OTLP_HEADERS="key=SECRET,Authorization: Bearer SECRET",
            EXPORTER_OTLP_TIMEOUT="2",
        )
        assert {(await ask(edge, "GET", "/open/a")).status for _ in range(50)} == {200}
        await until(lambda: any(logged in line.partition("OpenTelemetry:")[2] for line in log_lines(edge)))
        await stop(edge)
    assert "secret" not in edge.stderr.lower() and len(log_lines(edge)) < 12


OFF = {
    "no endpoint": {"EXPORTER_OTLP_ENDPOINT": "", "SERVICE_NAME": "edge"},
    "disabled": {"SDK_DISABLED": "True", "TRACES_EXPORTER": "otlp"},
    "no exporter": {"TRACES_EXPORTER": "none"},
}
REPORT_IMPORT = (
    "import atexit; atexit.register(lambda: print('opentelemetry' in sys.modules, file=sys.stderr))"
)


@pytest.mark.parametrize("variables", OFF.values(), ids=OFF)
async def test_off_nothing_is_imported_and_the_headers_pass_unchanged(serve, backend, collector, variables):
    edge = serve(REPORT_IMPORT, **variables)
    sent = [*TRACED, ("tracestate", "not valid")]
    await ask(edge, "GET", "/open/a", sent)
    (line,) = await stop(edge)
    assert [header for header in backend.seen[0].headers if header[0].startswith("trace")] == sent
    assert "traceId" not in line and not collector.bodies
    assert log_lines(edge)[-1] == "False" and "tracing" not in edge.stderr


# (the arguments of `serve`, the warning, whether spans are still exported)
UNUSABLE = {
    "no extra": ({"before": "sys.modules['opentelemetry'] = None"}, ".[otel]", False),
    "protocol": ({"EXPORTER_OTLP_PROTOCOL": "http/json"}, "not 'http/json'", False),
    "grpc": ({"EXPORTER_OTLP_PROTOCOL": "grpc"}, "opentelemetry-exporter-otlp-proto-grpc", False),
    "exporter": ({"TRACES_EXPORTER": "zipkin"}, "no spans go to 'zipkin'", False),
    "queue": ({"BSP_MAX_QUEUE_SIZE": "0"}, "max_queue_size must be", False),
    "propagator": ({"PROPAGATORS": "baggage,unheard"}, "unheard is not installed", True),
    "sampler": ({"TRACES_SAMPLER": "unheard"}, "recognize sampler", True),
}


@pytest.mark.parametrize("arguments,warning,traces", UNUSABLE.values(), ids=UNUSABLE)
async def test_what_cannot_be_honoured_is_a_warning(serve, collector, arguments, warning, traces):
    if "grpc" in warning and find_spec("opentelemetry.exporter.otlp.proto.grpc"):
        pytest.skip("the gRPC exporter is installed")
    edge = serve(**arguments)
    assert (await ask(edge, "GET", "/open/a", TRACED)).status == 200
    (line,) = await stop(edge)
    assert warning in edge.stderr
    assert (line.get("traceId"), len(collector.spans)) == ((TRACE, 2) if traces else (None, 0))


async def test_authz_traces_the_clients_request(backend, collector, policy_file):
    flags = ["--for", "caddy", "--upstream", backend.url, "--policy", policy_file]
    question = [("X-Forwarded-Method", "POST"), ("X-Forwarded-Uri", "/v1/runs?SECRET")]
    question += [("X-Forwarded-Host", "lab.test"), ("X-Forwarded-Proto", "http"), *SIGNED_IN, *TRACED]
    with Process("authz", *flags, env=environment(EXPORTER_OTLP_ENDPOINT=collector.url)) as edge:
        assert (await ask(edge, "GET", "/?SECRET", question)).status == 200
        await stop(edge)
    login, server = collector.spans
    assert (server.name, server.parent, login.parent) == ("POST /v1/{rest...}", PARENT, server.id)
    assert b"SECRET" not in b"".join(collector.bodies)


async def test_the_demo_traces(collector, tmp_path):
    with Demo(tmp_path, env=environment(EXPORTER_OTLP_ENDPOINT=collector.url)) as demo:
        assert (
            await ask(demo, "GET", "/v1/device-pods", [("X-Api-Key", demo.users[0].api_key)])
        ).status == 200
    assert [span.kind for span in collector.spans] == ["INTERNAL", "CLIENT", "SERVER"]


EMBEDDING = """
import asyncio, logging, sys, urllib.request
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from edge.server import Settings, start

async def main():
    before = trace.get_tracer_provider()
    with TracerProvider().get_tracer("program").start_as_current_span("main"):
        async with await start(Settings(upstream=sys.argv[1], port=0)) as edge:
            await asyncio.to_thread(urllib.request.urlopen, edge.url)
    assert trace.get_tracer_provider() is before
    assert logging.getLogger("opentelemetry").propagate

asyncio.run(main())
"""


def test_an_embedding_program_keeps_its_provider_and_its_span_is_no_parent(collector):
    command = [sys.executable, "-c", EMBEDDING, f"http://127.0.0.1:{free_port()}"]
    subprocess.run(command, env=environment(EXPORTER_OTLP_ENDPOINT=collector.url), check=True)
    assert [(span.name, span.parent) for span in collector.spans] == [("GET", "")]
