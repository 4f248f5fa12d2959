"""With an API key, the doctor reports which features a cloud-api has."""

import pytest

from tests.cli.test_doctor import doctor, run
from tests.client.cli_and_tunnel import Cli, Tunnel, respond
from tests.rig import Demo, dialect_flags

SPARSE = {"sessions", "profiles", "keys", "messages", "jobs"}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    home = tmp_path_factory.mktemp("demo")
    with Demo(home, "--pace", "0") as running:
        Cli(home, running.url, running.users[1].api_key).run("-p", "say: private words")
        yield running


@pytest.mark.parametrize("dialect,lacking", [(None, set()), ("june", SPARSE), ("july", SPARSE)])
async def test_it_reports_what_each_dialect_lacks_with_only_get_requests(tmp_path, dialect, lacking):
    with Demo(tmp_path, "--pace", "0", *dialect_flags(dialect)) as demo, Tunnel(demo.port) as tunnel:
        key = demo.users[1].api_key
        fresh = await doctor("--url", tunnel.url, HWLAB_API_KEY=key)
        assert fresh.found["features", "trace"]["level"] == "skip"
        Cli(tmp_path, demo.url, key).run("-p", "say: private words")
        report = await doctor("--url", tunnel.url, HWLAB_API_KEY=key)
        _, text = await run("--url", tunnel.url, HWLAB_API_KEY=key)
    assert (report.broken, report.warned) == (None, lacking)
    assert {report.found["features", check]["level"] for check in ("result", "reply", "pods")} == {"ok"}
    assert ("/v1/agent/traces/" in report.found["features", "trace"]["message"]) == (dialect == "july")
    assert {request.line.split()[0] for request in tunnel.seen} == {"GET"}
    assert key[9:] not in text
    assert "private words" not in text


EDGE_REFUSAL = {"serviceId": "hwlab-cloud-web", "error": {"code": "route_not_found"}}
FAULTS = {
    "another envelope": ("GET /v1/api-keys", respond(200, {"items": []}), "keys", "lacks keys[].id"),
    "another field": (
        "GET /v1/device-pods",
        respond(200, {"pods": [{"podId": "a"}]}),
        "pods",
        "pods[].status",
    ),
    "a failure": ("GET /v1/api-keys", respond(500, {"error": {"code": "oops"}}), "keys", "answered 500"),
    "a page": ("GET /v1/workbench", respond(200, b"<html>"), "workspace", "answered 200"),
    "the policy": ("GET /v1/api-keys", respond(404, EDGE_REFUSAL), "keys", "the edge refuses"),
    "a new label": (
        "GET /v1/agent/chat/trace",
        respond(200, {"events": [{"seq": 1, "label": "agentrun:tool2\x1b"}]}),
        "labels",
        "agentrun:tool2?",
    ),
}


@pytest.mark.parametrize("start,fault,check,words", FAULTS.values(), ids=FAULTS)
async def test_a_response_that_the_clients_cannot_read_is_reported(demo, start, fault, check, words):
    with Tunnel(demo.port) as tunnel:
        tunnel.faults[start] = [fault]
        report = await doctor("--url", tunnel.url, HWLAB_API_KEY=demo.users[1].api_key)
    assert (report.broken, report.warned) == (None, {check})
    assert words in report.found["features", check]["message"]


async def test_an_invalid_key_skips_the_feature_checks(demo):
    report = await doctor("--url", demo.url, HWLAB_API_KEY="hwl_live_not-a-key")
    assert (report.broken, [check for hop, check in report.found if hop == "features"]) == ("login check", [])


async def test_a_workspace_with_no_last_turn_skips_the_turn_checks(demo, tmp_path):
    key = demo.users[1].api_key
    last = Cli(tmp_path, demo.url, key).ok("agent result")
    inner = {"lastTraceId": "trc_of_long_ago"}
    workspace = {
        "workspaceId": "w",
        "revision": 1,
        "selectedAgentSessionId": last["sessionId"],
        "workspace": inner,
    }
    with Tunnel(demo.port) as tunnel:
        tunnel.faults["GET /v1/workbench"] = [respond(200, workspace)] * 2
        tunnel.faults["GET /v1/agent/sessions"] = [respond(200, {"sessions": []})] * 4
        without_id = await doctor("--url", tunnel.url, HWLAB_API_KEY=key)
        with_id = await doctor("--url", tunnel.url, "--trace-id", last["traceId"], HWLAB_API_KEY=key)
    assert [each.found["features", "result"]["level"] for each in (without_id, with_id)] == ["skip", "ok"]
    assert "not checked" in without_id.found["features", "sessions"]["message"]
    assert with_id.warned - without_id.warned == {"last-turn"}
