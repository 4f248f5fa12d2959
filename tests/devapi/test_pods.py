import pytest

from edge.devapi import pods
from edge.devapi.wire import format_time, parse_time
from tests.devapi.api_client import ApiClient

READY = "/v1/device-pods/sim-f103-01"


async def test_every_pod_says_that_it_is_simulated_and_why_it_is_blocked(me):
    listed = (await me.get("/v1/device-pods"))["pods"]
    assert all(pod["simulated"] for pod in listed)
    assert [
        (p["status"], p["freshness"]["state"], p["blocker"] and p["blocker"]["code"]) for p in listed
    ] == [
        ("ready", "fresh", None),
        ("ready", "fresh", None),
        ("offline", "stale", "node_offline"),
        ("blocked", "fresh", "probe_disconnected"),
    ]
    assert [op["id"] for op in listed[0]["operations"] if op["writes"]] == ["flash", "reset", "erase"]
    assert (await me.get("/v1/hwpod/specs?probe=1"))["availableCount"] == 2


async def test_a_job_is_a_dry_run_unless_told_otherwise(me):
    job = (await me.post(f"{READY}/jobs", operation="flash"))["job"]
    assert (job["dryRun"], job["status"]) == (True, "succeeded")
    assert "nothing was sent" in job["output"]


async def test_a_job_progresses_holds_the_pod_and_starts_once(open_api, monkeypatch):
    me = ApiClient(open_api(pace=100), "engineer")
    body = {"operation": "flash", "dryRun": False, "jobId": "job_1", "params": {"image": "{app}.hex"}}
    start = parse_time((await me.post(f"{READY}/jobs", **body))["job"]["createdAt"])
    assert (await me.post(f"{READY}/jobs", **body))["duplicate"] is True
    assert (await me.post(f"{READY}/jobs", **body | {"dryRun": True})).status_and_code == (409, "id_conflict")
    assert (await me.post(f"{READY}/jobs", **body | {"jobId": "job_2"})).status_and_code == (
        409,
        "device_pod_busy",
    )

    async def after(seconds):
        monkeypatch.setattr(pods, "now", lambda plus=0: format_time(start + seconds + plus))
        job, pod = (await me.get(f"{READY}/jobs/job_1"))["job"], (await me.get(f"{READY}/status"))["pod"]
        return job["status"], job["progress"], job["output"].splitlines()[::4], pod["status"]

    assert await after(252) == ("running", 50, ["load    {app}.hex"], "busy")
    assert await after(502) == ("succeeded", 100, ["load    {app}.hex", "reset"], "ready")


async def test_a_self_test_can_fail(me):
    job = (await me.post("/v1/device-pods/sim-h743-02/jobs", operation="self-test", dryRun=False))["job"]
    assert (job["status"], job["exitCode"], job["error"]["code"]) == ("failed", 1, "job_failed")


@pytest.mark.parametrize(
    "pod,body,expected",
    [
        ("sim-nrf52-03", {"operation": "inspect"}, (409, "device_pod_blocked")),
        ("no-such-pod", {"operation": "inspect"}, (404, "device_pod_not_found")),
        ("sim-f103-01", {"operation": "melt"}, (400, "unknown_operation")),
        ("sim-f103-01", {"operation": "flash", "params": {"imgae": "a"}}, (400, "invalid_params")),
        ("sim-f103-01", {"operation": "flash", "dryRun": "no"}, (400, "invalid_request")),
        ("sim-f103-01", {"operation": "erase"}, (403, "admin_required")),
    ],
)
async def test_even_a_dry_run_is_refused(me, pod, body, expected):
    assert (await me.post(f"/v1/device-pods/{pod}/jobs", **body)).status_and_code == expected
    assert (await me.get(f"{READY}/jobs"))["jobs"] == []


async def test_an_admin_may_erase(api, me):
    admin = ApiClient(api, "admin")
    assert [(await who.get(READY))["pod"]["operations"][-1]["allowed"] for who in (me, admin)] == [
        False,
        True,
    ]
    assert (await admin.post(f"{READY}/jobs", operation="erase", dryRun=False)).status == 202


async def test_an_output_is_wired_to_its_input_over_rest_and_json_rpc(me):
    pin = {"podId": "sim-f103-01", "channel": "DI1", "action": "read"}
    assert (await me.post("/v1/m3/io", **pin))["value"] is False
    await me.post("/v1/m3/io", **pin | {"channel": "DO1", "action": "write", "value": True})
    response = await me.post("/json-rpc", jsonrpc="2.0", id=7, method="m3.io", params=pin)
    assert (response["id"], response["result"]["value"]) == (7, True)
    assert (await me.post("/v1/m3/io", **pin | {"action": "write", "value": True})).status == 400


@pytest.mark.parametrize(
    "method,params,code",
    [("nothing", None, -32601), ("devicePods.get", [], -32602), ("devicePods.get", {"podId": "x"}, -32000)],
)
async def test_json_rpc_errors(me, method, params, code):
    response = await me.post("/json-rpc", jsonrpc="2.0", id="a", method=method, params=params)
    assert (response.status, response["error"]["code"]) == (200, code)


async def test_a_json_rpc_notification_gets_no_body(me):
    response = await me.post("/json-rpc", jsonrpc="2.0", method="system.health")
    assert (response.status, response.json) == (204, None)
