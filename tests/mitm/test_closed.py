"""The addon fails closed, even with a user's own scripts and options.

mitmproxy itself fails open: it still forwards a request after an addon raises an exception.
"""

import os
import shutil
import time

import pytest

from edge.mitm import SCRIPT
from tests import launch
from tests.mitm.carriers import Mitmdump
from tests.wire import SIGNED_IN, Backend, ask, ask_raw, chunk, until


@pytest.fixture
async def backend():
    async with Backend() as backend:
        yield backend


def script(folder, text):
    (path := folder / "mine.py").write_text(text)
    return "-s", path


BREAK_EACH_STEP = """
from edge.gate.admit import Gate
from edge.mitm import addon, flows

STEPS = {"read": (flows, "read_request"), "admit": (Gate, "admit"), "mark": (flows, "mark"),
         "aim": (flows, "rewrite_for_upstream"), "watch": (addon, "ForwardedFlow")}
WHOLE = {step: getattr(*place) for step, place in STEPS.items()}

def broken(*_):
    raise RuntimeError("forced")

def requestheaders(flow):
    for step, place in STEPS.items():
        setattr(*place, broken if flow.request.headers["Break"] == step else WHOLE[step])
"""


async def test_an_exception_inside_the_addon_forwards_nothing(backend, tmp_path):
    with Mitmdump(backend.url, tmp_path, *script(tmp_path, BREAK_EACH_STEP)) as proxy:
        for step in ("read", "admit", "mark", "aim", "watch"):
            response = await ask(proxy, "GET", "/v1", [*SIGNED_IN, ("Break", step)])
            assert response.error == (500, "gate_failed")
        assert backend.seen == []
        assert "forced" in proxy.stdout
        assert (await ask(proxy, "GET", "/v1", [*SIGNED_IN, ("Break", "nothing")])).status == 200


async def test_the_gate_keeps_working_when_its_script_is_reloaded_broken_or_deleted(backend, tmp_path):
    copy = tmp_path / "gate.py"
    shutil.copy(SCRIPT, copy)
    with Mitmdump(backend.url, tmp_path, script=copy) as proxy:
        os.utime(copy, (time.time() + 5,) * 2)
        await until(lambda: proxy.stdout.count("Loading script") == 2)
        copy.write_text("this is not Python")
        os.utime(copy, (time.time() + 10,) * 2)
        await until(lambda: "error in script" in proxy.stdout)
        assert (await ask(proxy, "GET", "/v1")).status == 401
        copy.unlink()
        await until(lambda: "Un-loading script" in proxy.stdout)
        assert (await ask(proxy, "GET", "/v1")).status == 401
        assert (await ask(proxy, "GET", "/v1", SIGNED_IN)).status == 200
    assert len(backend.seen) == 1


async def test_options_and_scripts_cannot_bypass_the_gate(backend, tmp_path):
    user_script = script(tmp_path, "def requestheaders(flow):\n    flow.request.stream = True\n")
    options = ("--set=stream_large_bodies=1", "--ignore-hosts=.*")
    with Mitmdump(backend.url, tmp_path, *user_script, *options) as proxy:
        assert (await ask(proxy, "POST", "/json-rpc", body=b"{ }")).status == 401
        head = b"POST /json-rpc HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n"
        assert (await ask_raw(proxy, head + chunk(b"{ }") + chunk(b""))).status == 401
        assert "resets the option ignore_hosts" in proxy.stdout
    assert backend.seen == []


async def test_map_remote_and_map_local_are_subject_to_the_policy(backend, tmp_path):
    (local := tmp_path / "local.json").write_text('{"local": true}')
    async with Backend() as other:
        options = (
            "--map-remote=|/v1/old|/v1/device-pods/p/leases",
            f"--map-remote=|.*/v1/away|{other.url}/v1/away",
            f"--map-local=|/v1/mine|{local}",
        )
        with Mitmdump(backend.url, tmp_path, *options) as proxy:
            assert (await ask(proxy, "GET", "/v1/old", SIGNED_IN)).error == (403, "route_denied")
            assert (await ask(proxy, "GET", "/v1/mine")).status == 401
            assert (await ask(proxy, "GET", "/v1/mine", SIGNED_IN)).json == {"local": True}
            assert (await ask(proxy, "GET", "/v1/away", SIGNED_IN)).status == 200
    assert [seen.target for seen in backend.seen] == ["/v1/away"]
    assert other.seen == []


LATE_ADDON = """
from mitmproxy import ctx

class Late:
    def request(self, flow):
        flow.request.port = %d

def running():
    ctx.master.addons.add(Late())
"""


async def test_a_request_that_is_rerouted_after_its_verdict_reaches_no_other_host(backend, tmp_path):
    async with Backend() as other:
        with Mitmdump(backend.url, tmp_path, *script(tmp_path, LATE_ADDON % other.port)) as proxy:
            response = await ask(proxy, "GET", "/v1", SIGNED_IN)
    assert (response.status, other.seen) == (502, [])
    assert b"its upstream alone" in response.body


STARTUP_ERRORS = {
    "a missing policy": ("--set=hwlab_policy=missing.yaml", "the policy does not load"),
    "a bad setting": ("--set=hwlab_public_origin=lab", "hwlab_public_origin: must be an address"),
    "a forward proxy": ("--mode=regular@127.0.0.2:0", "give --mode reverse:"),
}


@pytest.mark.parametrize("option,message", STARTUP_ERRORS.values(), ids=STARTUP_ERRORS)
def test_mitmdump_does_not_start_without_a_gate(backend, tmp_path, option, message):
    arguments = Mitmdump(backend.url, tmp_path, option).arguments
    done = launch.run(arguments, timeout=60)
    assert done.returncode == 1
    assert message in done.stdout + done.stderr


SET_OPTION = """
from mitmproxy import ctx

def response(flow):
    if spec := flow.request.headers.get("Set-Option"):
        try:
            ctx.options.set(spec)
        except Exception as error:
            flow.response.text = str(error)
"""


async def test_changing_options_at_run_time_cannot_bypass_the_gate(backend, tmp_path):
    (policy := tmp_path / "open.yaml").write_text(
        "version: 1\nroutes: [{id: all, methods: GET, path: /v1, access: public}]"
    )
    with Mitmdump(backend.url, tmp_path, *script(tmp_path, SET_OPTION)) as proxy:
        for spec, message, status in [
            ("ignore_hosts=.*", b"does not allow this value of ignore_hosts", 401),
            ("hwlab_policy=missing.yaml", b"", 500),
            (f"hwlab_policy={policy}", b"", 200),
        ]:
            assert message in (await ask(proxy, "GET", "/health", [("Set-Option", spec)])).body
            assert (await ask(proxy, "GET", "/v1")).status == status
