"""A bug in the edge is a 500 that the client, the access line and the metrics all show."""

import pytest

from edge.gate.admit import Gate
from edge.gate.checks import Checks
from edge.pages.responses import Pages
from edge.server import Settings, start
from edge.server.upstream.response import ResponseReader
from tests.wire import SIGNED_IN, STREAM_HEAD, Client, ask, until

# The class and method that raise, the request path, and the route and verdict that are logged.
FAILURE_POINTS = {
    "the gate": (Checks, "before_login", "/v1/x", None, "refuse"),
    "a page": (Pages, "respond", "/health", None, "local"),
    "forwarding": (Gate, "on_response", "/v1/x", "api", "forward"),
}


@pytest.fixture
async def edge(backend, policy_file):
    """Overrides the shared `edge` fixture, which fails a test that logs a traceback."""
    entries = []
    settings = Settings(upstream=backend.url, port=0, admin_port=0, policy=policy_file)
    async with await start(settings, on_access=entries.append) as edge:
        edge.log = entries
        yield edge


def failing(kind):
    def fail(*_):
        raise kind("hwlab_session=" + "ada")

    return fail


@pytest.mark.parametrize("kind", [KeyError, TimeoutError, ConnectionError])
@pytest.mark.parametrize("owner,name,path,route,verdict", FAILURE_POINTS.values(), ids=FAILURE_POINTS)
async def test_an_exception_is_a_500_in_the_response_the_access_log_and_the_metrics(
    edge, monkeypatch, caplog, kind, owner, name, path, route, verdict
):
    with monkeypatch.context() as patch:
        patch.setattr(owner, name, failing(kind))
        first, second = [await ask(edge, "GET", path, SIGNED_IN) for _ in range(2)]
    assert first.error == second.error == (500, "internal_error")
    entry = edge.log[0]
    assert (entry["status"], entry["code"], entry["path"]) == (500, "internal_error", path)
    assert (entry["requestId"], entry["route"], entry["verdict"]) == (
        first.get("x-request-id"),
        route,
        verdict,
    )
    (message,) = caplog.messages
    assert first.get("x-request-id") in message
    assert "in fail\n" in message
    assert message.endswith(kind.__name__)
    assert "=ada" not in message + first.body.decode()
    async with Client(edge.admin_port) as admin:
        labels = f'code="internal_error",route="{route or "none"}",status="500",verdict="{verdict}"'
        assert f"{{{labels}}} 2.0" in (await admin.ask("GET", "/metrics")).body.decode()
    assert (await ask(edge, "GET", path, SIGNED_IN)).status == 200


async def test_an_exception_after_the_head_resets_the_connection_and_is_logged_as_internal_error(
    edge, backend, monkeypatch
):
    backend.reply = STREAM_HEAD
    monkeypatch.setattr(ResponseReader, "read", failing(KeyError))
    with pytest.raises(ConnectionResetError):
        await ask(edge, "GET", "/open")
    (entry,) = await until(lambda: edge.log)
    assert (entry["status"], entry["code"], entry["whole"]) == (200, "internal_error", False)


async def test_an_exception_on_the_admin_port_is_a_500(edge, monkeypatch):
    monkeypatch.setattr("edge.server.admin.generate_latest", failing(KeyError))
    async with Client(edge.admin_port) as admin:
        assert (await admin.ask("GET", "/metrics")).error == (500, "internal_error")
