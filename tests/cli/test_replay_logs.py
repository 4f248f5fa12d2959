"""`hwlab-edge replay` on an access log: its reports, and the commands that a log is not enough for."""

import gzip
import json
import os
import pty
import subprocess
import tracemalloc
from contextlib import suppress
from xml.etree.ElementTree import fromstring

import pytest

from edge.policies import load_policy
from edge.traffic.replay import log_gate, log_rates, render
from edge.traffic.replay.offline import replay_traffic
from edge.traffic.replay.traffic import open_traffic
from tests import launch
from tests.rig import EDGE, free_port
from tests.traffic.logs import caddy, combined, save_log, traefik


def run(*arguments, **options):
    return launch.run([EDGE, *arguments], text=False, timeout=60, **options)


def test_a_gzipped_log_on_standard_input(policy_file):
    lines = [combined(), "junk", *[combined("GET /v1/admin/a")] * 2, combined("GET /v1/leases/a", 404)]
    data = gzip.compress("\n".join(lines).encode())
    done = run("replay", "/dev/stdin", "--policy", policy_file, "--as", "user", input=data)
    assert (done.returncode, done.stderr) == (1, b"")
    report = done.stdout.decode()
    assert "Route admin: 2 different\n  GET /v1/admin/a as user (line 3 and 1 more)\n" in report
    assert report.endswith("5 lines: 2 same, 2 different, 1 skipped\n")


def test_a_terminal_shows_a_bar_and_the_report_stays_on_standard_output(tmp_path, policy_file):
    command = [EDGE, "replay", save_log(tmp_path, combined()), "--policy", policy_file, "--format", "json"]
    ours, theirs = pty.openpty()
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=theirs, env=os.environ | {"TERM": "xterm"})
    os.close(theirs)
    shown = b""
    with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
        while data := terminal.read(4096):
            shown += data
    size = len(combined()) + 1
    assert json.loads(done.stdout)["same"] == 1 and f"{size}/{size} bytes".encode() in shown


def test_what_needs_bodies_says_why_a_log_will_not_do(tmp_path):
    log = save_log(tmp_path, combined())
    for arguments in (
        ["replay", log, "--target", f"http://127.0.0.1:{free_port()}"],
        ["redact", log],
        ["serve", "--port", "0", "--upstream-capture", log],
    ):
        done = run(*arguments)
        assert done.returncode > 0 and b"it is an access log, which holds no bodies" in done.stderr
    assert list(tmp_path.iterdir()) == [log]


def test_the_fixture_takes_a_log(replay_capture, tmp_path, policy_file):
    log = save_log(tmp_path, combined("GET /v1/admin/a"))
    assert replay_capture(log, policy_file, role="admin").same == 1
    with pytest.raises(pytest.fail.Exception, match="give --as ROLE"):
        replay_capture(log, policy_file)


@pytest.mark.parametrize("write", [render.as_text, render.as_json, render.as_junit])
def test_no_secret_reaches_a_report(replay_capture, tmp_path, policy_file, write):
    request = "GET /v1/leases/hwl_live_hunter2?token=hunter2"
    log = save_log(
        tmp_path,
        combined(request, user="hunter2", tail=' "https://a/?hunter2" "hunter2"'),
        combined("GET http://me:hunter2@lab.test/v1/leases/a#hunter2"),
        caddy(request, headers={"X-Token": "hunter2", "Origin": "hunter2"}),
        traefik(request, request_Authorization="hunter2"),
        "hunter2",
    )
    report = replay_capture(log, policy_file, role="user", check=False)
    assert report.different == 4 and "hunter2" not in write(report)


def test_a_long_log_lists_some_results_and_counts_all(replay_capture, tmp_path, policy_file):
    lines = [*[combined()] * 1100, *["junk"] * 1200, *(combined(f"GET /v1/leases/{n}") for n in range(1300))]
    log = save_log(tmp_path, *lines, *[combined("GET /v1/admin/a")] * 3)
    report = replay_capture(log, policy_file, role="user", check=False)

    text = render.as_text(report)
    assert "Route leases: 1,300 different" in text and "  ... and 1,290 more\n" in text
    assert "Route admin: 3 different\n  GET /v1/admin/a as user (line 3601 and 2 more)" in text

    found = json.loads(render.as_json(report))
    counts = [found[name] for name in ("entries", "same", "different", "skipped", "unlisted")]
    assert counts == [3603, 1100, 1303, 1200, 602]
    assert found["differentByRoute"] == [
        {"route": "leases", "different": 1300},
        {"route": "admin", "different": 3},
    ]
    assert found["skippedByReason"] == {"a line that is no request": 1200}
    listed = [result["outcome"] for result in found["results"]]
    assert listed == ["different"] * 1001 + ["skipped"] * 1000 + ["same"] * 1000

    (suite,) = fromstring(render.as_junit(report))
    assert [case[0].get("message") for case in suite[:2]] == [
        "Route leases: 1,300 different, of which 300 are not listed",
        "Route admin: 3 different, of which 2 are not listed",
    ]
    assert suite.get("tests") == "3003" and "602 are not listed" in suite.findtext("system-out")


def test_memory_does_not_grow_with_a_log_in_which_everything_is_distinct(tmp_path, policy_file, monkeypatch):
    def line(n):
        request = ("GET /v1/scarce", f"GET /v1/leases/{n}")[n % 2]
        more = {"host": f"h{n}.test", "user_id": f"user{n}", "client": f"10.0.{n // 256}.{n % 256}"}
        return caddy(request, at=n, headers={"Cookie": "REDACTED", "Origin": f"http://{n}"}, **more)

    def peak(count):
        traffic = open_traffic(save_log(tmp_path, *map(line, range(count))))
        policy = load_policy(policy_file)
        tracemalloc.start()
        try:
            assert replay_traffic(traffic, policy, "user").entries == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    monkeypatch.setattr(log_rates, "MAX_WINDOWS", 100)
    monkeypatch.setattr(log_gate, "_MAX_REMEMBERED", 100)
    assert peak(6000) + 100_000 > peak(12_000)
