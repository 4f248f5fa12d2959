"""frpc's readiness probe, run by BusyBox as in frp's Alpine image, against a mock of frpc's admin API.

The JSON fields are from frp's client/http/model/types.go, and the states from client/proxy/proxy_wrapper.go.
"""

import asyncio
import json
import shutil
import subprocess

import pytest

from tests.k8s.manifests import FRPC_NAME, container, frpc_config
from tests.rig import free_port
from tests.wire import Backend, raw_response

pytestmark = pytest.mark.system


def status(state, error=""):
    proxy = {"name": "frpc-running", "type": "tcp", "status": state, "err": error}
    addresses = {"local_addr": "edge:8080", "plugin": "", "remote_addr": "" if error else "frp.test:19666"}
    return json.dumps({"tcp": [proxy | addresses]}, separators=(",", ":")) + "\n"


@pytest.fixture
def probe(tmp_path):
    busybox = shutil.which("busybox")
    assert busybox, "install Debian's busybox"
    for name in ("sh", "wget", "awk"):
        (tmp_path / name).symlink_to(busybox)

    async def run(port, **env):
        admin = "{addr}:{port}".format(**frpc_config()["webServer"])
        *shell, script = container(FRPC_NAME)["readinessProbe"]["exec"]["command"]
        assert admin in script
        command = [*shell, script.replace(admin, f"127.0.0.1:{port}")]
        options = {"env": {"PATH": str(tmp_path), **env}, "capture_output": True, "text": True, "timeout": 30}
        return await asyncio.to_thread(subprocess.run, command, **options)

    return run


CASES = {
    "the proxy runs": (status("running"), True),
    "an older proxy holds the port": (status("start error", "port already used"), False),
    "the group has another key": (status("start error", "group auth failed"), False),
    "the server has not responded yet": (status("wait start"), False),
    "the server is unreachable or refuses the token": ("{}\n", False),
}


@pytest.mark.parametrize("body,ready", CASES.values(), ids=CASES)
async def test_a_pod_is_ready_only_while_its_proxy_runs_and_says_why(probe, body, ready):
    async with Backend() as frpc:
        frpc.reply = raw_response(body.encode())
        # An operator may set http_proxy for frpc's connection to its server. The probe must ignore it.
        done = await probe(frpc.port, http_proxy=f"http://127.0.0.1:{free_port()}")
    assert [request.target for request in frpc.seen] == ["/api/status"]
    assert (done.returncode == 0, done.stdout) == (ready, body)


async def test_a_pod_whose_admin_api_is_down_is_not_ready(probe):
    done = await probe(free_port())
    assert (done.returncode, "refused" in done.stderr) == (1, True)


def test_the_admin_api_is_on_loopback():
    assert frpc_config()["webServer"]["addr"] == "127.0.0.1"
