import json
import signal
import socket
import sys
from pathlib import Path

from tests import launch
from tests.mitm.carriers import Command
from tests.rig import EDGE, free_port
from tests.wire import Backend, ask


def run(*arguments, command=(EDGE,)):
    return launch.run([*command, "mitm", *arguments], timeout=60)


def test_without_the_mitm_extra_the_command_says_how_to_install_it():
    code = "import sys; sys.modules['mitmproxy'] = None; from edge.cli.main import main; main()"
    done = run(command=(sys.executable, "-c", code))
    assert done.returncode == 1
    assert "pip install '.[mitm]'" in done.stderr


def test_the_script_flag_prints_the_path_of_the_addon_script():
    assert "def load(" in Path(run("--script").stdout.strip()).read_text()


def test_the_command_does_not_start_with_a_bad_policy_or_a_port_in_use():
    upstream = f"--upstream=http://127.0.0.1:{free_port()}"
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for flags, message in [
            (["--port=0", "--policy=missing.yaml"], "the policy does not load"),
            ([f"--port={taken.getsockname()[1]}"], "already in use"),
        ]:
            done = run(upstream, *flags)
            assert (done.returncode, done.stdout) == (1, "")
            assert message in done.stderr and "Traceback" not in done.stderr


async def test_the_command_takes_the_flags_of_serve_and_logs_no_query_string(tmp_path):
    settings = {"trusted_proxy": "10.0.0.0/8,127.0.0.1", "public_origin": "https://lab.test"}
    async with Backend() as backend:
        with Command(backend.url, tmp_path, **settings) as proxy:
            await ask(proxy, "GET", "/auth/oidc/callback?code=SECRET", [("X-Forwarded-For", "203.0.113.9")])
            assert proxy.stop(signal.SIGINT) == 130
            assert "GET /auth/oidc/callback: forward route=oidc-callback" in proxy.stderr
            assert "SECRET" not in proxy.stdout + proxy.stderr
    (seen,) = backend.seen
    assert (seen.get("x-forwarded-for"), seen.get("x-forwarded-proto")) == ("203.0.113.9", "https")


async def test_the_command_records_a_redacted_capture(tmp_path):
    capture = tmp_path / "visit.har"
    async with Backend() as backend:
        backend.logins["a-long-secret-cookie"] = ("usr_a", "user")
        with Command(backend.url, tmp_path, record=capture) as proxy:
            await ask(proxy, "GET", "/v1")
            await ask(proxy, "POST", "/json-rpc", [("Cookie", "hwlab_session=a-long-secret-cookie")], b"{}")
    refused, forwarded = json.loads(capture.read_text())["log"]["entries"]
    assert (refused["response"]["status"], forwarded["response"]["content"]["text"]) == (401, "ok")
    assert forwarded["request"]["postData"]["text"] == "{}"
    assert "a-long-secret-cookie" not in capture.read_text()


def test_sigint_stops_the_command_when_a_script_started_it_in_the_background(tmp_path):
    proxy = Command("http://127.0.0.1:9", tmp_path)
    # A shell without job control makes its background commands ignore SIGINT.
    proxy.arguments[:0] = ["sh", "-c", "trap '' INT; exec \"$@\"", "sh"]
    with proxy:
        assert proxy.stop(signal.SIGINT) == 130
