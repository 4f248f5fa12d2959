"""Tests of `replay`, `redact`, `--record` and `--upstream-capture` that run the real commands."""

import json
import os
import pty
import resource
import signal
import subprocess
import sys
from contextlib import suppress
from http.client import HTTPConnection
from xml.etree import ElementTree

import psutil
import pytest

from edge.traffic.replay.capture import read_capture
from tests import launch
from tests.rig import EDGE, Demo, Process, Serve, free_port, wait_for
from tests.traffic.captures import entry, gate_info, leaks, save, save_policy, saved_entries

KEY = "hwl_live_Zq8Xw3Kp7Lm2Vn9Rt4Yb6Hd1"
MIXED = [
    entry(**gate_info()),
    *[entry(url="/v1/admin/users?q=1", **gate_info(role="user"))] * 2,
    entry(url="/v1/leases/\x1b[2J<a>", **gate_info(role="\x1b")),
    entry(status=0, **gate_info()),
]
TEXT_REPORT = """\
Replayed capture.har against candidate.yaml

Route admin: 2 different
  GET /v1/admin/users as user (entry 2 and 1 more)
    forwarded -> 403 role_required

No route: 1 different
  GET /v1/leases/%1B%5B2J%3Ca%3E as \\x1b (entry 4)
    forwarded -> 403 path_traversal

Skipped:
  1 × no answer was recorded

Routes that the traffic never touched (9): api, leases, logout, small, large, impatient, packed, scarce, \
scarce-api

5 entries: 1 same, 3 different, 1 skipped
"""


@pytest.fixture
def run(tmp_path):
    save_policy(tmp_path)
    return lambda *given: launch.run([EDGE, *given], cwd=tmp_path)


def request_json(process, method, target, body=None, key=None):
    connection = HTTPConnection("127.0.0.1", process.port, timeout=30)
    headers = {"Content-Type": "application/json"} | ({"X-Api-Key": key} if key else {})
    connection.request(method, target, body and json.dumps(body), headers)
    with connection.getresponse() as response:
        result = response.status, json.load(response)
    connection.close()
    return result


def test_the_three_reports_agree(run, tmp_path):
    save(tmp_path, *MIXED)
    text, as_json, junit = (
        run("replay", "capture.har", "--policy", "candidate.yaml", "--format", form)
        for form in ("text", "json", "junit")
    )
    assert (text.stdout, text.returncode, as_json.returncode, junit.returncode) == (TEXT_REPORT, 1, 1, 1)
    report = json.loads(as_json.stdout)
    assert [report[name] for name in ("entries", "same", "different", "skipped")] == [5, 1, 3, 1]
    assert report["results"][1]["after"] == {
        "verdict": "refuse",
        "status": 403,
        "code": "role_required",
        "route": "admin",
    }
    suite = ElementTree.fromstring(junit.stdout)
    assert [len(suite.findall(f".//{tag}")) for tag in ("testcase", "failure", "skipped")] == [5, 3, 1]


@pytest.mark.parametrize(("entries", "status"), [(MIXED[:3], 0), (MIXED[4:], 2), ([], 2)])
def test_a_replay_passes_only_if_something_was_compared(run, tmp_path, entries, status):
    save(tmp_path, *entries)
    assert run("replay", "capture.har", "--policy", "candidate.yaml", "--as", "admin").returncode == status


MISTAKES = {
    "Give either": "capture.har",
    "--allow-writes goes with --target": "capture.har --policy candidate.yaml --allow-writes",
    "needs --allow-writes": "capture.har --target http://127.0.0.1:1 --password-file candidate.yaml",
    "--as goes with --policy": "capture.har --target http://127.0.0.1:1 --as user",
    "cannot read nothing.har: No such file": "nothing.har --policy candidate.yaml",
    "capture.har:": "capture.har --policy capture.har",
    "must hold the secret alone": "capture.har --target http://127.0.0.1:1 --api-key-file candidate.yaml",
}


@pytest.mark.parametrize(("cause", "given"), MISTAKES.items())
def test_a_usage_error_names_its_cause(run, tmp_path, cause, given):
    save(tmp_path, entry())
    done = run("replay", *given.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr and "Traceback" not in done.stderr


def test_redact_writes_a_copy_and_overwrites_only_with_force(run, tmp_path):
    source = save(tmp_path, entry(response_body=KEY), None)
    done = run("redact", "capture.har")
    assert "values masked: 1" in done.stdout and "Left out entry 2" in done.stderr
    assert leaks(source, [KEY]) and not leaks(tmp_path / "capture.redacted.har", [KEY])
    assert "give --force" in run("redact", "capture.har").stderr
    assert run("redact", "candidate.yaml", "-o", "capture.har", "--force").returncode == 2
    assert leaks(source, [KEY])
    assert run("redact", "capture.har", "-o", "capture.har", "--force").returncode == 0
    assert not leaks(source, [KEY])
    assert len(list(tmp_path.iterdir())) == 3


def test_redact_on_a_disk_that_refuses_writes_names_the_output_and_leaves_nothing(tmp_path):
    save(tmp_path, entry())
    done = subprocess.run(
        [EDGE, "redact", "capture.har"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
    )
    assert (done.returncode, done.stderr) == (2, "Error: cannot write capture.redacted.har: File too large\n")
    assert [path.name for path in tmp_path.iterdir()] == ["capture.har"]


def test_create_send_and_poll_all_replay_on_the_same_backend(run, tmp_path):
    capture = tmp_path / "turn.har"
    with Demo(tmp_path / "data", "--record", capture, "--pace", "0.05") as demo:
        key = demo.users[1].api_key
        session_id = request_json(demo, "POST", "/v1/agent/sessions", {"title": "Blink"}, key)[1]["session"][
            "sessionId"
        ]
        turn = {"sessionId": session_id, "message": "blink the LED", "traceId": "trc_0123456789abcdef"}
        accepted = request_json(demo, "POST", "/v1/agent/chat", turn, key)[1]
        wait_for(lambda: request_json(demo, "GET", accepted["resultUrl"], key=key)[0] == 200)
        request_json(demo, "GET", accepted["traceUrl"], key=key)
    assert not leaks(capture, [key])
    (tmp_path / "key").write_text(f"\ufeff{key}\r\n", "utf-8")
    with Demo(tmp_path / "data", "--pace", "0.1") as demo:
        flags = ["--allow-writes", "--api-key-file", "key", "--format", "json"]
        results = json.loads(run("replay", "turn.har", "--target", demo.url, *flags).stdout)["results"]
        sessions = request_json(demo, "GET", "/v1/agent/sessions", key=key)[1]["sessions"]
    assert [each["differences"] for each in results if each["differences"]] == []
    assert {each["outcome"] for each in results[:2] + results[-2:]} == {"same"}
    assert [session["messageCount"] for session in sessions] == [2, 2]


def test_a_terminal_gets_a_progress_bar(tmp_path):
    capture = save(tmp_path, *[entry(url="/v1/a")] * 3)
    ours, theirs = pty.openpty()
    with Process("serve", "--upstream-capture", capture) as edge:
        command = [EDGE, "replay", capture, "--target", edge.url]
        done = subprocess.run(
            command, stdout=subprocess.PIPE, stderr=theirs, env=os.environ | {"TERM": "xterm"}
        )
    os.close(theirs)
    shown = b""
    with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
        while piece := terminal.read(4096):
            shown += piece
    assert b"3/3" in shown
    assert done.stdout.endswith(b"3 entries: 3 same, 0 different, 0 skipped\n")


def test_a_killed_edge_leaves_a_valid_capture_and_continues_it(tmp_path):
    capture = tmp_path / "a.har"
    with Serve(
        f"http://127.0.0.1:{free_port()}", env=os.environ | {"HWLAB_EDGE_RECORD": str(capture)}
    ) as edge:
        request_json(edge, "GET", "/health")
        wait_for(lambda: b"/health" in capture.read_bytes() and capture.read_bytes().endswith(b"}}\n"))
        (redactor,) = psutil.Process(edge.process.pid).children()
        edge.stop(signal.SIGKILL)
        with suppress(psutil.NoSuchProcess):
            wait_for(lambda: redactor.status() == psutil.STATUS_ZOMBIE)
        assert len(saved_entries(capture)) == 1
        edge.start()
        request_json(edge, "GET", "/auth/session")
    assert [each["response"]["status"] for each in saved_entries(capture)] == [200, 502]


def test_a_disk_that_refuses_writes_does_not_hurt_traffic(tmp_path):
    capture = tmp_path / "a.har"
    with Serve(f"http://127.0.0.1:{free_port()}", "--record", capture, "--no-access-log") as edge:
        resource.prlimit(edge.process.pid, resource.RLIMIT_FSIZE, (6000, 6000))
        assert [request_json(edge, "GET", "/health")[0] for _ in range(20)] == [200] * 20
        assert edge.stop() == 0
        assert edge.stderr.count("the capture is missing") == 1
    assert 0 < len(saved_entries(capture)) == 20 - read_capture(capture).file_info.lost < 20


@pytest.mark.parametrize("flag", ["--record", "--upstream-capture"])
def test_serve_names_a_file_that_it_cannot_use(run, flag):
    done = run("serve", "--port", "0", "--upstream", "http://127.0.0.1:1", flag, "no/such.har")
    assert done.returncode == 1 and "no/such.har: No such file" in done.stderr


def test_serving_loads_no_capture_code():
    code = (
        "import sys, edge.cli.demo; print([name for name in sys.modules if name.startswith('edge.traffic')])"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"
