"""`hwlab-edge serve` as an operator runs it."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress

import pytest

from edge.cli.flags import FLAGS
from edge.cli.output import BackgroundWriter
from edge.server import Settings
from tests import launch
from tests.edges import POLICY
from tests.rig import EDGE, Process, Serve, wait_for
from tests.wire import SIGNED_IN, Client, ask, raw_response, until

UNREACHABLE_UPSTREAM = "http://127.0.0.1:9"


def run(*arguments, cwd=None):
    return launch.run([EDGE, *arguments], timeout=120, cwd=cwd)


def test_no_command_is_exit_1_with_usage():
    done = run()
    assert (done.returncode, done.stderr.startswith("Usage:")) == (1, True)


def test_every_setting_is_a_flag():
    assert set(FLAGS) == set(Settings.model_fields)


STARTUP_ERRORS = {
    "--port 70000": "'70000' is not a port",
    "--port=-1": "'-1' is not a port",
    "--port eighty": "'eighty' is not a port",
    "--port {taken}": "Address already in use",
    "--direct-port {taken}": "Address already in use",
    "--admin-port {taken}": "Address already in use",
    "--upstream cloud-api:6667": "--upstream: must be an address such as http://",
    "--upstream http://user:hunter2@host/api": "with no path, query or password",
    "--redis-url http://:hunter2@host": "redis://host:6379",
    "--trusted-proxy frp": "'frp' is not an address or a network",
    "--proxy-protocol": "needs --trusted-proxy",
    "--grace soon": "--grace: ",
    "--policy missing.yaml": "missing.yaml",
    "--policy bad.yaml": "bad.yaml:4:",
    "--shadow-policy bad.yaml": "bad.yaml:4:",
    "--static missing": "python -m frontend_build build",
    "--jwt-secret-file missing": "cannot read the JWT secret file missing",
    "--jwt-secret-file empty": "is empty",
    "--jwt-secret-file short": "too short",
    "--jwt-secret-file public.pem": "holds a key, not an HS256 secret",
    "--jwt-secret-file wide": "is UTF-16",
    "--jwt-secret-file short --jwks-url http://127.0.0.1:9": "not both",
    "--jwt-issuer lab": "need --jwt-secret-file or --jwks-url",
    "--tls-cert public.pem": "must be a PEM certificate",
}


@pytest.mark.parametrize("flags,cause", STARTUP_ERRORS.items(), ids=list(STARTUP_ERRORS))
def test_a_startup_error_is_exit_1_with_one_message_that_names_the_cause(tmp_path, bundle, flags, cause):
    (tmp_path / "bad.yaml").write_text(POLICY.replace("access: public", "access: off", 1))
    (tmp_path / "empty").write_text("\n")
    (tmp_path / "short").write_text("hunter2\n")
    (tmp_path / "wide").write_text("hunter2" * 8, "utf-16")
    (tmp_path / "public.pem").write_text("-----BEGIN PUBLIC KEY-----\n" + "A" * 64)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        flags = flags.format(taken=taken.getsockname()[1]).split()
        done = run(
            "serve",
            "--upstream",
            UNREACHABLE_UPSTREAM,
            "--port",
            "0",
            "--static",
            bundle,
            *flags,
            cwd=tmp_path,
        )
    assert (done.returncode, done.stdout, done.stderr.count("Error: ")) == (1, "", 1)
    assert cause in done.stderr
    assert "Traceback" not in done.stderr
    assert "hunter2" not in done.stderr


@pytest.mark.parametrize("signal_number,status", [(signal.SIGTERM, 0), (signal.SIGINT, 130)])
def test_a_signal_sets_the_exit_status_and_an_idle_client_does_not_delay_the_exit(
    bundle, signal_number, status
):
    # Not a fork, so that all of Python's shutdown is included.
    fresh = (sys.executable, EDGE)
    with Serve(UNREACHABLE_UPSTREAM, "--static", bundle, "--grace", 600, command=fresh) as edge:
        with socket.create_connection(("127.0.0.1", edge.port)):
            assert edge.stop(signal_number) == status
        assert f"listening on {edge.url}" in edge.stderr
        assert "Traceback" not in edge.stderr


async def test_sigterm_finishes_the_request_in_flight(backend, policy_file, bundle):
    async def after_the_signal(request, writer):
        edge.process.terminate()
        await until(lambda: "stopping" in edge.stderr)
        writer.write(raw_response(b"finished"))

    backend.reply = after_the_signal
    with Serve(backend.url, "--policy", policy_file, "--static", bundle) as edge:
        assert (await ask(edge, "GET", "/open")).body == b"finished"
        assert edge.process.wait(30) == 0


def test_sighup_reads_the_file_again(policy_file, bundle):
    with Serve(UNREACHABLE_UPSTREAM, "--policy", policy_file, "--static", bundle) as edge:
        policy_file.write_text("version: 99")
        wait_for(lambda: "keeping the last good" in edge.stderr)
        edge.process.send_signal(signal.SIGHUP)
        wait_for(lambda: edge.stderr.count("keeping the last good") == 2)


async def test_settings_come_from_the_environment_and_each_request_logs_one_line(
    backend, policy_file, bundle
):
    settings = {"UPSTREAM": backend.url, "POLICY": policy_file, "STATIC": bundle, "PROXY_PROTOCOL": "false"}
    settings |= {"TRUSTED_PROXY": "10.0.0.0/8, 127.0.0.1", "JWKS_URL": ""}
    with Process("serve", env=os.environ | {f"HWLAB_EDGE_{k}": str(v) for k, v in settings.items()}) as edge:
        headers = [*SIGNED_IN, ("X-Forwarded-For", "198.51.100.7")]
        response = await ask(edge, "GET", "/v1/keys/hwl_live_hunter2?code=hunter2", headers)
        await ask(edge, "GET", '/v1/"\udcff', [("X-Api-Key", "hunter2")])
        edge.stop()
        assert "hunter2" not in edge.stdout + edge.stderr
        _, first, second = map(json.loads, edge.stdout.splitlines())
    assert first["durationMs"] >= first.pop("loginMs") > 0
    assert first.pop("durationMs") >= first.pop("upstreamMs") > 0
    assert first.pop("time").endswith("Z")
    assert first == {
        "requestId": response.get("x-request-id"),
        "method": "GET",
        "path": "/v1/keys/hwl_live_...",
        "status": 200,
        "route": "api",
        "verdict": "forward",
        "code": None,
        "reason": None,
        "actorId": "usr_a",
        "roles": ["user"],
        "client": "198.51.100.7",
        "bytes": 2,
        "whole": True,
    }
    assert (second["status"], second["verdict"]) == (400, "refuse")


async def test_an_unread_access_log_blocks_no_request(bundle):
    command = [EDGE, "serve", "--upstream", UNREACHABLE_UPSTREAM, "--port", "0", "--static", bundle]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            port = int(json.loads(process.stdout.readline())["url"].rpartition(":")[2])
            async with Client(port) as client:
                for _ in range(3):
                    assert {(await client.ask("GET", "/" + "a" * 400)).status for _ in range(300)} == {200}
                    await asyncio.sleep(0.2)
        finally:
            process.terminate()
    assert process.returncode == 0


@pytest.mark.parametrize("read_again", [False, True], ids=["never read", "read later"])
async def test_a_full_stderr_pipe_blocks_neither_requests_nor_shutdown(bundle, policy_file, read_again):
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with suppress(BlockingIOError):
        while True:
            os.write(writer, b"\n" * 4096)
    os.set_blocking(writer, True)
    flags = ["--upstream", UNREACHABLE_UPSTREAM, "--port", "0", "--static", bundle, "--policy", policy_file]
    with (
        os.fdopen(reader, "rb") as log,
        subprocess.Popen([EDGE, "serve", *flags], stdout=subprocess.PIPE, stderr=writer) as process,
    ):
        os.close(writer)
        try:
            port = int(json.loads(process.stdout.readline())["url"].rpartition(":")[2])
            async with Client(port) as client:
                assert [(await client.ask("GET", path)).status for path in ("/open", "/health")] == [502, 200]
            if read_again:
                assert any(b"upstream_unavailable" in line for line in log)
            process.terminate()
            assert process.wait(30) == 0
        finally:
            process.kill()


def test_the_number_of_dropped_lines_is_logged_when_the_reader_resumes(caplog):
    reader, writer = os.pipe()
    with BackgroundWriter(writer, 3, "dropped %d") as output, os.fdopen(reader, "rb") as lines:
        output.write(b"x" * 1_000_000 + b"\n")
        lines.read(1)
        for number in range(10):
            output.write(b"%d\n" % number)
        assert [lines.readline() for _ in range(4)][1:] == [b"0\n", b"1\n", b"2\n"]
        wait_for(lambda: caplog.messages)
    os.close(writer)
    assert caplog.messages == ["dropped 7"]


def test_serve_never_loads_the_built_in_backend():
    code = "import sys, edge.cli.serve; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "edge.server" in loaded
    assert not {"edge.devapi", "edge.client", "edge.traffic", "mitmproxy", "sqlite3"} & set(loaded)
